"""From the same centres, every strategy's step gives the reference's labels and centres."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from support import DTYPES, KINDS, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.lloyd.elkan import Elkan
from kmeanspp_fast._kernels.lloyd.filtering import Filtering
from kmeanspp_fast._kernels.lloyd.hamerly import Hamerly
from kmeanspp_fast._kernels.lloyd.hamerly_cached import CachedHamerly
from kmeanspp_fast._kernels.lloyd.packed import PackedRows
from kmeanspp_fast._kernels.lloyd.strategy import Strategy
from kmeanspp_fast._kernels.lloyd.yinyang import GROUP_UNIT, Yinyang
from kmeanspp_fast._kernels.search.box_search import BoxPass
from kmeanspp_fast._kernels.search.direct import DirectSearch
from kmeanspp_fast._kernels.search.tiled import TiledSearch
from kmeanspp_fast._ops.dispatch import choose_strategy, make_search, restart, search_bits
from kmeanspp_fast._refine.lloyd import Lloyd


def tiled_search(rows, centers, bits):
    """In a fixed precision, or for None in the adaptive one that a fit would use."""
    start = bits or search_bits(rows.n, *centers.shape)
    return TiledSearch(rows, centers, start, adaptive=bits is None)


def _tiled(strategy, bits, *options, **keywords):
    return lambda rows, centers, labels: strategy(
        tiled_search(rows, centers, bits), labels, *options, **keywords
    )


STRATEGIES = {
    "scratch": _tiled(Strategy, None),
    "boxes": _tiled(Filtering, None),
    "hamerly, direct": lambda rows, centers, out: Hamerly(DirectSearch(rows, centers), out),
    **{f"hamerly, {bits} bits": _tiled(Hamerly, bits) for bits in (8, 32)},
    **{
        f"yinyang, {bits} bits": _tiled(Yinyang, bits, GROUP_UNIT, *options, always_gather=True)
        for bits, *options in ((8, 3, 400), (16, 1, 100), (32, 16, 0))
    },
    "hamerly, rows cached": _tiled(CachedHamerly, None, 0),
    "elkan": lambda rows, centers, out: Elkan(DirectSearch(rows, centers), out),
    **{f"packed in {bits} bits": _tiled(PackedRows, None, bits) for bits in (16, 32)},
    "yinyang, large groups": _tiled(Yinyang, None, 3 * GROUP_UNIT, 4, 200),
}


# These have rows too far from the others to be scaled into floats, which boxes must refuse.
OUT_OF_RANGE_KINDS = {"heavy tails", "far rows"}


def make_strategy(name, data, centers):
    return STRATEGIES[name](data.rows(), centers.copy(), np.empty(data.n, np.int32))


def assume_strategy(name, data, centers):
    """Makes Hypothesis draw another problem, and not count this one, if boxes refuse the rows."""
    strategy = make_strategy(name, data, centers)
    assume(name != "boxes" or strategy.in_range)
    return strategy


def problems_for(name):
    return problems(8 if name == "boxes" else 150, 17 if name == "elkan" else 140)


def disturb(centers, X, rng):
    """Every way that centres move in a fit: a little, not at all, onto a row, onto each other."""
    k = len(centers)
    step = (X[rng.integers(len(X), size=k)] / 2 - centers / 2) * 10 ** rng.uniform(-7, -0.5)
    centers += (step * (rng.random((k, 1)) < 0.8)).astype(centers.dtype)
    if rng.random() < 0.3:
        centers[rng.integers(k)] = X[rng.integers(len(X))]
    if rng.random() < 0.3:
        centers[rng.integers(k)] = centers[rng.integers(k)]


def assert_labels_follow(strategy, X, rng, steps):
    centers = strategy.search.center_array
    restart(strategy)
    for _ in range(steps):
        strategy.relabel()
        np.testing.assert_array_equal(strategy.row_labels(), reference.assign(X, centers))
        disturb(centers, X, rng)


@pytest.mark.parametrize("name", STRATEGIES)
@given(st.data())
def test_labels_follow_any_movement(name, source):
    X, centers, rng = source.draw(problems_for(name))
    assert_labels_follow(assume_strategy(name, Data(X), centers), X, rng, steps=6)


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_on_several_threads(name, kind):
    """Enough rows for many tasks, crowded cells, and bounds that look only at near centres."""
    rng = np.random.default_rng(0)
    dtype = DTYPES[len(kind) % 2]
    data = Data(X := KINDS[kind](rng, 20_011, 3).astype(dtype))
    data.use_threads(3, 20)
    strategy = make_strategy(name, data, X[rng.integers(len(X), size=16)])
    if name == "boxes" and kind in OUT_OF_RANGE_KINDS:
        assert not strategy.in_range
    else:
        assert name != "boxes" or strategy.in_range
        assert_labels_follow(strategy, X, rng, steps=5)


@pytest.mark.parametrize("name", [name for name in STRATEGIES if "yinyang" not in name])
@pytest.mark.parametrize(("d", "k", "dtype"), [(1, 2, "f4"), (2, 7, "f8"), (8, 3, "f4")])
def test_bounds_last_through_a_long_fit(name, d, k, dtype):
    """Small steps are where bounds are tight, and where packed rows trade places."""
    X = np.random.default_rng(d).random((9001, d)).astype(dtype) ** 2
    data = Data(X)
    data.use_threads(2, k)
    lloyd = Lloyd(data, k, make_strategy(name, data, X[:k]))

    def check(step, inertia):
        expected = reference.assign(X, lloyd.centers)
        np.testing.assert_array_equal(lloyd.strategy.row_labels(), expected)

    assert lloyd.run(X[X.sum(axis=1).argsort()[:k]], 25, 0.0, watch=check).n_iter > 8


@pytest.mark.parametrize("kind", ["noise", "near ties", "two groups", "heavy tails", "far rows"])
@pytest.mark.parametrize(
    ("bits", "units", "n_epochs", "cache_bytes"),
    [(8, 1, 16, 400), (16, 2, 5, 400), (None, 1, 16, 70), (None, 40, 2, 400)],
)
def test_groups_last_through_rounds_of_epochs(kind, bits, units, n_epochs, cache_bytes):
    """Centres that swing to and fro move least since some earlier step, and a copy hides one.

    With 70 bytes, rows are cached only until their task turns to a finer precision.
    """
    rng = np.random.default_rng(0)
    data = Data(X := KINDS[kind](rng, 700, 33).astype(DTYPES[units % 2]))
    data.use_threads(2, 100)
    home = np.stack([X[rng.integers(len(X), size=5)].mean(axis=0) for _ in range(100)])
    search, labels = tiled_search(data.rows(), home.copy(), bits), np.empty(data.n, np.int32)
    strategy = Yinyang(
        search, labels, units * GROUP_UNIT, n_epochs, cache_bytes, always_gather=True
    )
    centers, swing = search.center_array, (X[:100] - home) / 30
    restart(strategy)
    for step in range(35):
        centers[...] = home + swing * np.sin(step * np.linspace(0.05, 3, 100))[:, None]
        if step % 7 == 3:
            centers[50 + step] = centers[step]
        strategy.relabel()
        np.testing.assert_array_equal(labels, reference.assign(X, centers))


def test_boxes_report_every_block_that_changes():
    rng = np.random.default_rng(0)
    X = rng.random((20_011, 2))
    strategy = make_strategy("boxes", Data(X), X[:9])
    strategy.relabel()
    for _ in range(5):
        before = strategy.label_array.copy()
        strategy.search.center_array[...] += rng.normal(0, 0.01, (9, 2))
        strategy.relabel()
        assert strategy.changed[np.flatnonzero(strategy.label_array != before) // 48].all()
        assert 0 < strategy.changed.mean() < 0.5


@pytest.mark.parametrize("name", ["boxes", "scratch"])
def test_sums_catch_up_after_a_refill_that_the_labels_undo(name):
    """A row given to an empty cluster goes back, in a block whose labels look unchanged."""
    X = np.random.default_rng(0).random((5000, 1))
    start = np.array([[5.0], [0.2], [0.7], [6.0]])
    lloyd = Lloyd(Data(X), 4, make_strategy(name, Data(X), start))
    lloyd.run(start, 0, 0.0)
    lloyd._relocate_empty()
    lloyd.centers[...] = start
    lloyd._relabel()
    assert lloyd.sums.weights() == np.bincount(reference.assign(X, start), minlength=4).tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "run_rows"), [(20_011, 2, 5000), (3073, 5, 3072), (47, 1, 100)])
def test_boxes_in_one_pass(kind, n, d, run_rows):
    rng = np.random.default_rng(0)
    data = Data(X := KINDS[kind](rng, n, d).astype(DTYPES[len(kind) % 2]))
    data.use_threads(3, 70)
    centers, labels = X[rng.integers(n, size=70)], np.empty(n, np.int32)
    in_range = BoxPass(make_search(data, centers), labels, run_rows).in_range
    too_few_for_outliers = kind == "heavy tails" and n < 100
    assert in_range == (kind not in OUT_OF_RANGE_KINDS or too_few_for_outliers)
    if in_range:
        np.testing.assert_array_equal(labels, reference.assign(X, centers))
    else:
        assert not Filtering(make_search(data, centers), labels).in_range


def refill_is_a_toss_up(X, centers, weights):
    """Whether a cluster is empty, and the last bits of the distances decide which row it gets."""
    labels, defined = reference.nearest(X, centers)
    present = slice(None) if weights is None else weights > 0
    measured = kf.assign(X, centers, return_distances=True)[1]
    ours, theirs = (np.argsort(-d[present], kind="stable") for d in (measured, defined))
    return len(set(labels[present])) < len(centers) and (ours != theirs)[: len(centers)].any()


@pytest.mark.parametrize("name", STRATEGIES)
@given(st.data(), st.booleans())
def test_steps_give_the_reference_centers(name, source, weighted):
    """Each step starts from our own centres, so rounding cannot send the two runs apart."""
    X, start, rng = source.draw(problems_for(name))
    weights = None
    if weighted:
        weights = 10 ** rng.uniform(-8, 8, len(X)) * (rng.random(len(X)) < 0.8)
        weights[rng.integers(len(X))] = 1
    data = Data(X, weights)
    lloyd, before = Lloyd(data, len(start), assume_strategy(name, data, start)), start
    for steps in (1, 2, 3):
        ours = lloyd.run(start, steps, 0.0)
        if ours.n_iter < steps:
            break
        expected = reference.lloyd(X, before, max_iter=1, sample_weight=weights).centers
        labels, distances = reference.nearest(X, ours.centers)
        np.testing.assert_array_equal(ours.labels, labels)
        cost = distances.sum() if weights is None else (weights * distances).sum()
        assert ours.inertia == pytest.approx(cost, 1e-10, 0)
        # The reference's own sums are good to a few units of its largest member.
        largest = np.abs(expected).astype(np.float64)
        np.maximum.at(largest, reference.assign(X, before), np.abs(X))
        allowed = 1e-13 * largest + 2 * np.spacing(np.abs(expected) / 2)
        allowed += 1e-27 * np.abs(X).max(axis=0)  # left in the sums by rows that moved away
        assert (np.abs(ours.centers.astype(np.float64) - expected) <= allowed).all() or (
            refill_is_a_toss_up(X, before, weights)
        )
        before = ours.centers.copy()


@given(problems(), st.booleans())
def test_sparse_steps_keep_the_inertia(problem, far_start):
    """Far starts leave clusters empty, and refilling moves centres outside a step."""
    X, start, _ = problem
    X, start = (np.pad(part, ((0, 0), (0, 9 * X.shape[1]))) for part in (X, start))
    if far_start:
        start[::2, -1] = min(3 * float(np.abs(X).max()), float(np.finfo(X.dtype).max))
    data = Data(scipy.sparse.csr_array(X))
    result = Lloyd(data, len(start)).run(start, 3, 0.0)
    assert data.is_sparse
    assert result.inertia == pytest.approx(reference.nearest(X, result.centers)[1].sum(), 1e-9, 0)


@pytest.mark.parametrize(("rank", "boxed"), [(2, True), (8, False)])
def test_eight_columns_get_boxes_if_the_rows_are_thin(rank, boxed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, rank)) @ np.linalg.qr(rng.normal(size=(8, 8))).Q[:rank]
    strategy = choose_strategy(Data(X), 64)
    assert isinstance(strategy, Filtering) == boxed
    strategy.search.center_array[...] = X[:64]
    assert_labels_follow(strategy, X, rng, steps=3)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_the_probe_for_thin_rows_leaves_faults_to_the_fit(value):
    X = np.random.default_rng(0).random((15_000, 8))
    start = X[:64].copy()
    X[7:, 3] = value
    with pytest.raises(ValueError, match="column 3"):
        Lloyd(Data(X), 64).run(start, 2, 0.0)

"""Progress is silent by default, changes no result, and can end a run early."""

import numpy as np
import pytest
from support import Sliced, assert_same_result, blobs, run_python, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

X = blobs(30_000, 6, 20, spread=4)
# Each call, and the stages that it goes through.
CALLS = {
    "standard": (lambda **o: kf.kmeans(X, 70, **o), "seeding lloyd"),
    "starts": (lambda **o: kf.kmeans(X, 9, n_init=2, init="k-means||", **o), "seeding lloyd"),
    "fast": (lambda **o: kf.kmeans(X, 9, effort="fast", **o), "seeding sample"),
    "best": (lambda **o: kf.kmeans(X, 9, effort="best", **o), "seeding lloyd restarts breathing"),
    "hartigan": (lambda **o: kf.kmeans(X, 9, algorithm="hartigan", **o), "seeding hartigan"),
    "in passes": (lambda **o: kf.kmeans(Sliced(X), 9, **o), "seeding sample lloyd"),
    "sweep": (lambda **o: kf.choose_k(X, range(1, 7), silhouette_rows=500, **o).best, "sweep"),
    "xmeans": (lambda **o: kf.xmeans(X, 12, **o), "split"),
}


@pytest.fixture(params=CALLS)
def call(request, monkeypatch):
    small_slabs(monkeypatch, 1 << 19)
    return CALLS[request.param]


@pytest.mark.filterwarnings("ignore::kmeanspp_fast.RangeEdgeWarning")
def test_watching_changes_nothing(call, capfd):
    run, stages = call
    expected, events = run(random_state=0), []
    assert_same_result(run(random_state=0, progress=events.append), expected)
    assert list(dict.fromkeys(event.stage for event in events)) == stages.split()
    assert capfd.readouterr() == ("", "")
    assert_same_result(run(random_state=0, progress=True), expected)
    printed = capfd.readouterr()
    assert not printed.out
    assert all(f"{stage}:" in printed.err for stage in stages.split())


@pytest.mark.parametrize("last", [1, 3])
def test_a_run_can_be_ended_with_a_valid_result(call, last):
    events = []
    result = call[0](random_state=0, progress=lambda e: events.append(e) or len(events) == last)
    assert len(events) == last
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(labels))
    assert result.inertia == pytest.approx(distances.sum())


def test_there_is_one_event_for_each_step():
    events = []
    result = kf.kmeans(X[:900], 5, effort="standard", tol=0, random_state=0, progress=events.append)
    assert [event.step for event in events] == list(range(result.n_iter + 1))
    assert events[-1].inertia == result.inertia
    early = kf.kmeans(X[:900], 5, random_state=0, progress=lambda event: event.step == 2)
    assert (early.n_iter, early.converged, early.inertia) == (2, False, events[2].inertia)
    assert kf.KMeans(5, random_state=0, progress=lambda event: event.step == 2).fit(X).n_iter_ == 2


def test_errors():
    with pytest.raises(ZeroDivisionError):
        kf.kmeans(X, 3, progress=lambda event: 1 / 0)
    with pytest.raises(TypeError, match="True, False or a function"):
        kf.kmeans(X, 3, progress="bar")


@pytest.mark.parametrize(
    ("package", "use", "extra"),
    [("tqdm", "kf.kmeans([[0]], 1, progress=True)", "progress"), ("matplotlib", "kf.plot", "plot")],
)
def test_a_missing_extra_is_named(package, use, extra):
    with pytest.raises(AssertionError, match=rf"need {package}, from the extra \[{extra}\]"):
        run_python(
            f"import sys; sys.modules[{package!r}] = None; import kmeanspp_fast as kf; {use}"
        )


def test_the_bar_counts_starts_and_ends_on_the_results_inertia(capsys):
    result = kf.kmeans(X[:900], 9, n_init=4, random_state=0, progress=True)
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert "start 4 of 4" in last_line
    assert f"inertia {result.inertia:.6g}" in last_line

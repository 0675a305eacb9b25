"""Choosing k for any function that returns a `Clustering`, by the scores that suit every metric."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .._model.clustering import Clustering
from .._util.options import WrongTypeError, later_seed
from .._util.progress import ProgressOption, open_progress
from .._util.types import MatrixLike
from .indices import elbow
from .result import Sweep, best_place, with_labels
from .silhouette import mean_silhouette, members_of
from .stratified import sample_by_labels

CRITERIA = ("silhouette", "elbow")


def sweep_method(
    method: Callable[..., Clustering],
    X: MatrixLike,
    ks: list[int],
    criterion: str,
    options: dict[str, Any],
    n_judged: int,
    seed: int,
    progress: ProgressOption,
) -> tuple[Sweep, bool]:
    """`options` go to the method. Also returns whether `progress` ended the sweep."""

    def fit(k: int) -> Clustering:
        try:
            result = method(X, k, random_state=later_seed(seed, k), **options)
        except (TypeError, ValueError) as error:
            error.add_note(f"choose_k was fitting k={k}; its n_clusters can list the k to try")
            raise
        if not isinstance(result, Clustering):
            raise WrongTypeError(f"method must return a Clustering, not a {type(result).__name__}")
        return result

    fits, scores, data, sample_size, stopped = {}, [], None, 0, False
    n_threads = options.get("n_threads")
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        for k in ks:
            result = fit(k)
            data = data or result._read(X, options.get("sample_weight"), n_threads)[0]
            labels = np.asarray(result.labels)
            sample = sample_by_labels(*members_of(data, labels), n_judged, seed)
            sample.rows.use_threads(n_threads, sample.rows.n)
            sample_size = max(sample_size, sample.rows.n * (sample.copies is not None))
            scores.append(mean_silhouette(*sample))
            fits[k] = dataclasses.replace(result, labels=labels.astype(np.min_scalar_type(-k)))
            if reporter:
                reporter.count("sweep", len(fits), len(ks))
                if stopped := reporter.report("sweep", k, result.inertia):
                    break
            if not result.inertia:  # no larger k can do better
                break
    inertias = np.array([result.inertia for result in fits.values()])
    table = {"k": np.array(list(fits)), "inertia": inertias, "silhouette": np.array(scores)}
    total = None
    if criterion == "elbow":
        assert data
        total = (fits.get(1) or fit(1)).inertia
        place = elbow(table["k"], inertias, total, data.n, not inertias.all())
    else:
        place = best_place(table, criterion)
    k = int(table["k"][place])
    best = with_labels(fits[k], None)
    return Sweep(
        k, best, criterion, table, sample_size or None, _fits=fits, _total_inertia=total
    ), stopped

"""What a release pickled opens whole in every later one.

Each file in stored/ was written by the release that it is named for, by running this file. None
is ever written again.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

import kmeanspp_fast as kf

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.pickle")), ids=lambda path: path.stem)
def test_a_release_opens(path):
    X, result, models, *later = pickle.loads(path.read_bytes())
    for many in later[1:2]:
        np.testing.assert_array_equal(many.predict(X.reshape(2, 20, 2)), many.labels)
        assert many[1].to_frame()["weight"].sum() == 20
    for table, relatives, estimator in later[2:]:
        for relative in relatives:
            rows = table if relative.metric == "mixed" else X
            np.testing.assert_array_equal(relative.predict(rows), relative.labels)
        np.testing.assert_array_equal(estimator.predict(X), estimator.labels_)
    for sweep in later[:1]:
        assert len(sweep[sweep.best_k].centers) == sweep.best_k
        if sweep.best.metric:
            np.testing.assert_array_equal(sweep[3].predict(X), sweep[3].labels)
        assert f"<- best by {sweep.criterion}" in repr(sweep)
    np.testing.assert_array_equal(kf.assign(X, result.centers), result.labels)
    assert result.sizes.sum() == len(X)
    assert "converged" in repr(result)
    assert result.to_frame()["size"].sum() == len(X)
    if path.stem < "0.3":
        with pytest.raises(ValueError, match="does not record its metric"):
            result.predict(X)
        result = kf.kmeans(X, 4, init=result, metric="euclidean")
    np.testing.assert_array_equal(result.predict(X), result.labels)
    for model in models:
        np.testing.assert_array_equal(model.predict(X), model.labels_)
        assert model.get_params()["n_clusters"] == model.transform(X).shape[1] == 4
    steps = models[1].n_steps_
    assert models[1].partial_fit(X).n_steps_ == steps + 1
    for model in models:
        assert model.fit(X).inertia_ < 2 * result.inertia


if __name__ == "__main__":
    X = np.random.default_rng(0).random((40, 2))
    kinds = kf.KMeans, kf.MiniBatchKMeans, kf.BisectingKMeans
    stored = X, kf.kmeans(X, 4, random_state=0), [kind(4, random_state=0).fit(X) for kind in kinds]
    stored += (kf.choose_k(X, range(1, 5), scale=True, random_state=0),)
    stored += (kf.kmeans_many(X.reshape(2, 20, 2), 3, random_state=0),)
    table = [[row[0], "ab"[int(2 * row[1])]] for row in X.tolist()]
    relatives = [kf.kprototypes(table, 3), kf.kmedoids(X, 3, metric="haversine"), kf.kmedians(X, 3)]
    relatives.append(kf.kmeans(X, 3, trim=0.1, missing="ignore", fixed=X[:1]))
    stored += ((table, relatives, kf.KMedoids(3).fit(X)),)
    with open(STORED / f"{kf.__version__}.pickle", "xb") as file:
        pickle.dump(stored, file)

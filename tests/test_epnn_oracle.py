"""The ePNN against a plain NumPy statement of it, row by row."""

import numpy as np
import pytest
from epnn_oracle import Oracle

import ngjax
from ngjax import epnn

INPUTS, CLASSES, CAPACITY = 5, 4, 24


def stream():
    """Curved classes with a stray row, then a drift in which one class leaves and one arrives."""
    rng = np.random.default_rng(1)
    xs = rng.uniform(-1, 1, (3600, INPUTS))
    xs[:, 2] += 2 * xs[:, 0] ** 2
    ys = np.digitize(np.sin(4 * xs[:, 0]) + xs[:, 1] + 0.1 * rng.normal(size=len(xs)), [-1, -0.4])
    xs[100, 3], ys[100] = 300.0, 2
    xs[3300:, 4] += 2
    ys[3300:][ys[3300:] == 0] = 3
    return xs, ys


@pytest.mark.parametrize(("covariance", "penalty"), [("full", 1.0), ("diagonal", 0.3)])
def test_every_step_agrees_with_the_oracle(x64, covariance, penalty):
    xs, ys = stream()
    config = epnn.Config(covariance=covariance, penalty=penalty)
    state, info = ngjax.replay(epnn.init(INPUTS, CLASSES, CAPACITY, config, np.float64), xs, ys)
    oracle = Oracle(INPUTS, CLASSES, CAPACITY, covariance == "diagonal", penalty)
    steps = [(oracle.update(x, y), len(oracle.kernels)) for x, y in zip(xs, ys, strict=True)]

    np.testing.assert_array_equal(np.column_stack([info.prediction, info.num_units]), steps)
    counts = ngjax.count(state)
    assert min(counts.produced, counts.deleted, counts.split, counts.merged, counts.full) > 0
    units, active, origin, _ = state.unpack()
    assert np.flatnonzero(active).tolist() == sorted(oracle.kernels)
    for slot, kernel in oracle.kernels.items():
        mean, covariances = (moment[slot] for moment in units.statistics.moments)
        expected = kernel.sums.covariance
        expected = np.diag(expected) if covariance == "diagonal" else expected
        assert units.kernel.label[slot] == kernel.label
        np.testing.assert_allclose(units.kernel.weight[slot], kernel.sums.weight, rtol=1e-7)
        np.testing.assert_allclose(mean + origin.point.high, kernel.sums.mean, atol=1e-7)
        np.testing.assert_allclose(covariances, expected, atol=1e-7)
    expected = [oracle.probabilities(x) for x in xs[::100]]
    np.testing.assert_allclose(ngjax.predict_proba(state, xs[::100]), expected, atol=1e-7)

"""The default NGnet's parts, each against a plain NumPy calculation, in float32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from models import DEFAULT, replayed

from ngjax._gaussian.moments import Moments, Sample, pooled
from ngjax._inputs import missing
from ngjax._units.dense import DensePool
from ngjax.ngnet.adaptive import calibration, columns, floor, gates, split, trend, unit


def arrays(record):
    return jax.tree.map(lambda part: jnp.asarray(part, jnp.float32), record)


def folded(step, start, *rows):
    return jax.lax.scan(lambda old, row: (step(old, *row), ()), arrays(start), arrays(rows))[0]


def trend_of(xs, ys, weights, anchor=0.0, wide=False):
    def learn(old, x, y, weight):
        return trend.learn(old, trend.offsets_of(old, x), y, weight)

    blank = trend.blank(xs.shape[1], 1, wide)
    blank = blank._replace(anchor=blank.anchor + anchor, scale=blank.scale + 1)
    return folded(learn, blank, xs, ys[:, None], weights)


def fitted(unfitted):
    return jax.lax.fori_loop(0, 10, lambda _, old: trend.refitted(old), unfitted)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    xs = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 4)) + 1
    ys = xs @ [1, 0, -2, 0.5] + 0.3 * xs[:, 0] * xs[:, 2] + 0.1 * rng.normal(size=2000)
    return xs, ys, rng.uniform(0.5, 1.5, 2000)


def least_squares(terms, ys, weights):
    terms, roots = np.column_stack([terms, np.ones(len(ys))]), np.sqrt(weights)
    return terms @ np.linalg.lstsq(terms * roots[:, None], ys * roots)[0]


@pytest.mark.parametrize("wide", [False, True])
def test_the_trend_is_weighted_least_squares_once_rows_are_many(table, wide):
    xs, ys, weights = table
    found = fitted(trend.rescaled(trend_of(*table, wide=wide), jnp.array([1.0, 2, 0.5, 4, 3])))
    mean, line, best = jax.vmap(lambda x: trend.predict(found, trend.offsets_of(found, x)))(xs)
    pairs = np.einsum("ti,tj->tij", xs, xs)[:, *np.triu_indices(4)]
    np.testing.assert_allclose(mean, np.average(ys, weights=weights), rtol=1e-4)
    assert np.std(line[:, 0] - least_squares(xs, ys, weights)) < 0.03
    assert np.std(best[:, 0] - least_squares(xs if wide else np.c_[xs, pairs], ys, weights)) < 0.03


def test_a_trend_can_be_measured_from_another_anchor(table):
    there = trend_of(*table, anchor=np.array([1.0, -2, 0.5, 3, 4]))
    moved = trend.measured_like(trend_of(*table), there)
    np.testing.assert_allclose(moved.mean, there.mean, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(moved.scatter, there.scatter, atol=1e-4 * there.scatter.max())


def test_missing_cells_get_their_conditional_means(table):
    xs, absent = table[0], np.array([True, False, True, False])
    mean, covariance, known = xs.mean(0), np.cov(xs.T), ~absent
    pull = np.linalg.solve(covariance[np.ix_(known, known)], (xs[0] - mean)[known])
    row, mean32, precision = arrays((xs[0], mean, np.linalg.inv(covariance)))
    filled = missing.fill(row, absent, mean32, precision)
    np.testing.assert_allclose(filled, mean + covariance[:, known] @ pull, rtol=1e-3, atol=1e-3)


def test_a_scale_ignores_rarity_and_glitches_and_credit_bounds_a_glitch():
    rng = np.random.default_rng(0)
    plain = rng.normal(size=3000)
    rows = np.c_[plain, np.where(rng.random(3000) < 0.01, 1e9, plain), plain > 2.5, 0 * plain]

    def follow(old, row):
        return columns.follow(old, row, columns.admitted(old, row), jnp.ones(4, bool))

    known = folded(follow, columns.blank(4), rows)
    steps = np.maximum(np.abs(np.diff(plain)), np.abs(plain[1:]))
    assert known.scale[0] == pytest.approx(np.exp(np.log(steps).mean()), rel=0.05)
    assert known.scale[1] < 2 * known.scale[0]
    np.testing.assert_array_equal(known.scale[2:], [1, 0])
    glitch = jnp.array([1e6, 0, 1, 5])
    credit = columns.credit(known, glitch, columns.admitted(known, glitch))
    np.testing.assert_allclose(credit, [(np.ptp(plain) / 1e6) ** 2, 1, 1, 1], rtol=1e-3)


def test_the_floor_s_steps_have_their_least_squares_lengths():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 4000, 1))
    goals, ys = np.stack([0 * a, a, 0.5 * a + b, 0.5 * a + c], axis=1), 0.5 * a + c + 0.1 * noise

    def learn(old, goals, y):
        return floor.learn(old, floor.walk(old, goals, floor.Trust(1.0, False, 1.0), 1e-3), y, 1e-3)

    found = folded(learn, floor.blank(1), goals, ys)
    np.testing.assert_allclose(found.agreement / found.reach, [[0.5], [0], [1]], atol=0.08)
    wild = floor.walk(
        found, jnp.array([[0.0], [1e9], [-1e9], [1e12]]), floor.Trust(1.0, False, 1.0), 1e-3
    )
    assert abs(wild.stations[-1, 0]) < 1e-3


def test_calibration_finds_the_quantile():
    errors = 3 * np.random.default_rng(0).standard_t(4, (8000, 1))
    terms = calibration.terms_of(jnp.zeros(1), jnp.zeros(()))

    def learn(old, error, rows):
        return calibration.learn(old, terms, error, calibration.factor(old, terms), rows, 1.0)

    found = folded(learn, calibration.blank(1, 1), errors, np.arange(8000))
    expected = (np.quantile(np.abs(errors), 0.9) / 1.6449) ** 2
    assert calibration.factor(found, terms)[0] == pytest.approx(expected, rel=0.2)


@pytest.fixture(scope="module")
def memory():
    return replayed(DEFAULT.init(), *DEFAULT.stream()).open(DensePool).memory


def test_a_heavy_unit_s_line_is_least_squares(memory):
    rng = np.random.default_rng(0)
    xs = 0.3 * rng.normal(size=(1000, 3))
    rows = np.c_[xs, xs @ [1, -2, 3] + 0.1 * rng.normal(size=1000)]
    sample = arrays(Sample(1000.0, Moments(rows.mean(0), np.cov(rows.T, bias=True))))
    found = unit.fit(sample, memory.shared.prior._replace(blur=jnp.zeros((3, 3))))
    slopes, squares = np.linalg.lstsq(xs - xs.mean(0), rows[:, 3] - rows[:, 3].mean())[:2]
    np.testing.assert_allclose(found.slopes[0], slopes, atol=1e-3)
    np.testing.assert_allclose(found.residual, squares / 1000, rtol=0.01)


def test_the_prediction_blends_the_lines_by_student_gates(memory):
    (units, shared), x = memory, jnp.array([0.2, -0.1, 0.3])
    samples = jax.vmap(units.get)(jnp.flatnonzero(units.live)).statistics.sample
    refreshed = units.each(
        lambda _: jnp.bool_(True), lambda u: unit.refreshed(u, shared.prior, True)
    )
    found = gates.read(refreshed, x, None, shared.prior, jnp.log(1.5), shared.promise)

    matrices, ridges = map(np.float64, jax.vmap(unit.gate_of, (0, None))(samples, shared.prior))
    covariances, centres = matrices + ridges[:, None] * np.eye(3), np.float64(samples.moments.mean)
    offsets = np.float64(x) - centres[:, :3]
    distances = np.einsum("ki,kij,kj->k", offsets, np.linalg.inv(covariances), offsets)
    density = (1 + distances / 3.5) ** -3.25 * np.exp(-distances / 500)
    weights = (density * np.sqrt(samples.weight / np.linalg.det(covariances))) ** 1.5
    slopes = jax.vmap(unit.fit, (0, None))(samples, shared.prior).slopes[:, 0]
    lines = centres[:, 3] + np.sum(slopes * offsets, axis=1)
    assert found.mean[0] == pytest.approx(np.average(lines, weights=weights), abs=1e-4)
    assert found.nearest == pytest.approx(distances.min(), rel=1e-3)


def test_a_split_keeps_the_centre_and_cuts_across_the_bend(memory):
    units, shared = memory
    curvature = jnp.diag(jnp.array([0.0, 1.0, 0.0]))
    moments = Moments(jnp.ones(4), jnp.eye(4))
    parent = units.get(0).statistics._replace(moments=moments, curvature=curvature, age=100.0)
    child = split.children(parent, shared.prior._replace(blur=0 * curvature), 1.0)
    left, right = child(-1.0), child(1.0)
    np.testing.assert_allclose(pooled(left, right).moments.mean, moments.mean, atol=1e-6)
    np.testing.assert_allclose(abs(right.moments.mean - 1), [0, 0.74, 0, 0], atol=0.02)

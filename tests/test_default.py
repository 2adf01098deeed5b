"""What the default NGnet achieves. Every stream has two inputs, so that all share a compilation."""

from functools import cache

import jax
import numpy as np
import pytest

import ngjax
from ngjax import ngnet, streams

pytestmark = pytest.mark.usefixtures("optimised")

ROWS = 10_000
GRID, ON_GRID = (np.asarray(part) for part in streams.cross_grid())


def learn(xs, ys, state=None, **settings):
    ys = np.reshape(ys, (len(xs), -1))
    if state is None:
        state = ngnet.init(xs.shape[1], ys.shape[1], config=ngnet.Config(**settings))
    padded = [np.resize(np.asarray(part, float), (ROWS, part.shape[1])) for part in (xs, ys)]
    return ngjax.replay(state, *padded, np.arange(ROWS) < len(xs))[0]


def rmse(state, truth=ON_GRID, where=slice(None), xs=GRID):
    return np.sqrt(np.mean((np.asarray(ngjax.predict(state, xs)) - truth)[where] ** 2))


def balanced(seed=0, noise=0.01):
    return map(np.array, streams.balanced(jax.random.key(seed), noise=noise))


def square(seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, (rows, 2)), rng.normal(size=rows)


@cache
def trained(seed=0):
    return learn(*balanced(seed))


def test_the_cross_function():
    assert np.mean([rmse(trained(seed)) for seed in range(5)]) < 0.0074
    assert np.mean([rmse(learn(*balanced(seed, 0.1))) for seed in range(5)]) < 0.025


def test_a_sparse_region_gets_its_units():
    states = [learn(*streams.imbalanced(jax.random.key(seed))) for seed in range(10)]
    assert np.mean([rmse(state) for state in states]) < 0.056


def test_a_full_model_learns_new_ground_and_keeps_the_old():
    xs, ys = map(np.asarray, streams.drifting(jax.random.key(0), rows=10 * ROWS))
    state = learn(xs[:ROWS], ys[:ROWS])
    assert ngjax.num_units(state) > 240
    for start in range(ROWS, len(xs), ROWS):
        state = learn(xs[start : start + ROWS], ys[start : start + ROWS], state)
    counts = ngjax.check(state)
    assert rmse(state) < 0.015
    assert counts.full > 0 and counts.merged > 100


@pytest.mark.parametrize("noise", [0.01, 0.3, 3.0])
def test_a_noisy_line_keeps_a_handful_of_units(noise):
    xs, errors = square(0)
    state = learn(xs, xs @ [1, 2] + noise * errors)
    assert ngjax.num_units(state) <= 5
    assert rmse(state, GRID @ [[1], [2]]) < 0.12 * noise


def test_a_line_that_later_bends_grows_again():
    xs, errors = square(0)
    state = learn(xs, xs @ [1, 2] + 0.05 * errors)
    for seed in (1, 2):
        xs, errors = square(seed)
        state = learn(xs, xs @ [1, 2] + np.cos(3 * xs[:, 0]) + 0.05 * errors, state)
    assert rmse(state, GRID @ [[1], [2]] + np.cos(3 * GRID[:, :1])) < 0.05


def test_the_units_of_the_columns_change_nothing():
    xs, ys = (part[:500].astype(float) for part in balanced())
    scale, shift = np.array([2.0**-20, 2.0**30]), np.array([1.0, -(2.0**35)])
    plain, scaled = learn(xs, ys), learn(xs * scale + shift, 1024 * ys + 4096)
    mean, variance = ngjax.predict_distribution(scaled, GRID * scale + shift)
    expected = ngjax.predict_distribution(plain, GRID)
    assert ngjax.num_units(scaled) == ngjax.num_units(plain) > 30
    np.testing.assert_allclose((mean - 4096) / 1024, expected.mean, atol=0.01)
    np.testing.assert_allclose(variance / 1024**2, expected.variance, rtol=0.1)


def sorted_and_shuffled(xs, ys, key):
    order = np.column_stack([xs, ys])[:, key].argsort()
    return rmse(learn(xs[order], ys[order])), rmse(learn(xs, ys))


@pytest.mark.parametrize(("key", "limit"), [(0, 2), (1, 2.4), (2, 2)])
def test_a_sorted_cross_is_learned_nearly_as_well(key, limit):
    """Sorted by the second input, the stream crosses the narrow ridge only once."""
    errors = np.mean([sorted_and_shuffled(*balanced(seed), key) for seed in range(4)], axis=0)
    assert errors[0] < limit * errors[1]


@pytest.mark.parametrize("key", range(3))
@pytest.mark.parametrize("sign", [1, -1])
def test_so_is_a_noisy_wave_in_either_direction(key, sign):
    def wave(xs):
        return np.sin(3 * xs[:, :1]) * np.cos(2 * xs[:, 1:])

    xs, noise = square(0)
    ys = wave(xs) + 0.1 * noise[:, None]
    order = (sign * np.column_stack([xs, ys])[:, key]).argsort()
    assert rmse(learn(xs[order], ys[order]), wave(GRID)) < 2 * rmse(learn(xs, ys), wave(GRID))


def test_a_clock_among_the_inputs_does_not_hide_a_change():
    xs, noise = square(0)
    xs[:, 1] = np.arange(ROWS)
    truth = np.sin(3 * xs[:, 0]) * np.where(xs[:, 1] < 7000, 1, -1)
    _, info = ngjax.replay(ngnet.init(2, 1), xs, truth + 0.05 * noise)
    assert np.std((info.prediction[:, 0] - truth)[8000:]) < 0.05


def test_the_hour_of_the_day_is_no_sorted_column():
    xs, noise = square(0)
    xs[:, 1] = np.arange(ROWS) % 24
    assert not learn(xs, xs[:, 0] + noise).unpack().shared.order.is_sorted
    xs[:, 1] = np.arange(ROWS) // 24
    assert learn(xs, xs[:, 0] + noise).unpack().shared.order.is_sorted


def test_it_follows_a_change_and_keeps_the_rest():
    flipped, kept = GRID[:, 0] > 0.05, GRID[:, 0] < -0.15

    def errors(seed, rows=ROWS, **settings):
        before = learn(*balanced(seed), **settings)
        xs, ys = (column[:rows] for column in balanced(seed + 100))
        after = learn(xs, np.where(xs[:, :1] > 0, -ys, ys), before)
        old = [rmse(before, where=half) for half in (flipped, kept)]
        return np.array([old, [rmse(after, -ON_GRID, flipped), rmse(after, where=kept)]])

    before, after = np.mean([errors(seed) for seed in range(5)], axis=0)
    assert after[0] < 2 * before[0]
    assert after[1] < 1.5 * before[1]
    assert errors(0, 2000, alarm=1e9)[1, 0] > 2 * errors(0, 2000)[1, 0]


def test_an_input_that_does_not_matter_costs_few_units():
    def error(seed, **settings):
        xs, noise = square(seed)
        ys = np.sin(6 * xs[:, 0]) + 0.1 * noise
        return rmse(learn(xs, ys, **settings), np.sin(6 * GRID[:, :1]))

    assert sum(map(error, range(4))) < 0.85 * sum(error(seed, blur=0) for seed in range(4))


def test_patience_makes_a_smaller_model():
    assert 20 < ngjax.num_units(learn(*balanced(), patience=30)) < 130


@pytest.mark.parametrize("tails", ["normal", "heavy"])
def test_intervals_follow_the_noise(tails):
    def stream(seed):
        xs, errors = square(seed)
        if tails == "heavy":
            errors = np.random.default_rng(seed + 10).standard_t(3, ROWS)
        return xs, np.sin(3 * xs[:, 1]) + np.where(xs[:, 0] > 0, 0.3, 0.05) * errors

    xs, ys = stream(1)
    mean, variance = (
        np.asarray(a)[:, 0] for a in ngjax.predict_distribution(learn(*stream(0)), xs)
    )
    covered = (ys - mean) ** 2 < 1.645**2 * variance
    assert 0.85 < covered.mean() < 0.95
    assert np.median(variance[xs[:, 0] > 0.3]) > 5 * np.median(variance[xs[:, 0] < -0.3])


def test_away_from_the_data_the_variance_grows_and_the_density_falls():
    path = np.outer([0.5, 2, 4, 10, 100, 1e6], [1, 0.8])
    assert (np.diff(ngjax.predict_distribution(trained(), path).variance[:, 0]) > 0).all()
    assert (np.diff(ngjax.input_log_density(trained(), path)) < 0).all()


def test_the_input_density_integrates_to_one():
    axis = np.linspace(-3, 3, 301)
    points = np.stack(np.meshgrid(axis, axis), axis=-1)
    density = np.exp(ngjax.input_log_density(trained(), points))
    assert density.sum() * 0.02**2 == pytest.approx(1, abs=0.01)
    assert density[110:190, 110:190].mean() == pytest.approx(0.25, rel=0.1)


def test_a_stray_is_deleted_when_slots_are_short():
    xs, ys = balanced()
    xs[100, 0] = 9999
    state = learn(xs, ys)
    parts = state.unpack()
    assert ngjax.count(state).deleted >= 1
    assert np.abs(parts.units.kernel.centre[parts.active]).max() < 10


def test_a_wild_input_leaves_a_line_alone():
    xs, errors = square(0)
    ys = xs @ [1, 2] + 0.1 * errors
    xs[ROWS - 10, 0] = 9999
    assert rmse(learn(xs, ys), GRID @ [[1], [2]]) < 0.012


@pytest.mark.parametrize(("jump", "bound"), [(3, 0.1), (1000, 150)])
def test_a_jump_beyond_the_target_s_range_is_believed(jump, bound):
    xs, ys = balanced(1)
    assert rmse(learn(xs, ys + jump, trained()), ON_GRID + jump) < bound


@pytest.mark.parametrize("seed", range(4))
def test_wild_cells_of_any_size_leave_the_predictions_finite(seed):
    rng = np.random.default_rng(seed)
    table = np.column_stack(list(balanced()))[:2000].astype(float)
    wild = rng.choice([-1, 1], table.shape) * 10 ** rng.uniform(2, 18, table.shape)
    table = np.where(rng.random(table.shape) < 0.05, wild, table)
    assert np.isfinite(ngjax.predict_distribution(learn(table[:, :2], table[:, 2]), GRID)).all()


def test_given_centres_predict_their_values_and_go_on_learning():
    centres = np.array([[-0.5, 0.0], [0.5, 0.0]])
    state = ngnet.init(2, 1, centres=centres, values=[3.0, 5.0], spread=0.001)
    np.testing.assert_allclose(ngjax.predict(state, centres)[:, 0], [3, 5], atol=0.01)
    assert rmse(learn(*balanced(), state)) < 0.012


def test_unlike_outputs_each_get_their_due():
    def truth(xs):
        return np.column_stack([1e6 * np.sin(3 * xs[:, 0]), 1e-6 * np.sin(3 * xs[:, 1])])

    xs, errors = square(0)
    state = learn(xs, truth(xs) + np.outer(errors, [3e5, 1e-8]))
    misses = (np.asarray(ngjax.predict(state, GRID)) - truth(GRID)) / [1e6, 1e-6]
    assert (np.sqrt(np.mean(misses**2, axis=0)) < [0.08, 0.02]).all()


@pytest.mark.parametrize(("name", "value"), [("memory", 0), ("forgetting", 2), ("patience", 0)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ngnet.Config(**{name: value})


@pytest.mark.usefixtures("optimised")
def test_fine_structure_is_found_among_many_inputs_and_a_line_stays_small():
    """No single split of this function shows a gain."""
    rng = np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (10_000, 3))
    xs = hidden @ rng.normal(size=(3, 16)) + 0.01 * rng.normal(size=(10_000, 16))
    ys = np.sin(7 * hidden[:, 0]) * np.cos(7 * hidden[:, 1]) + hidden[:, 2]
    _, info = ngjax.replay(ngnet.init(16, 1), xs, ys)
    assert np.std(info.prediction[-2000:, 0] - ys[-2000:]) < 0.2  # one line leaves 0.5

    xs = rng.normal(size=xs.shape)
    state, _ = ngjax.replay(ngnet.init(16, 1), xs, xs.sum(1) + rng.normal(size=len(xs)))
    assert ngjax.num_units(state) <= 5


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_a_distant_unit_with_a_huge_target_has_no_say_in_float64():
    centres, values = np.array([[0.0, 0.0], [1e60, 0.0]]), np.array([[1.0], [1e60]])
    state = ngnet.init(2, 1, 20, centres=centres[[0, 0, 1]], values=values[[0, 0, 1]], dtype="f8")
    _, info = ngjax.replay(state, np.zeros((1, 2)), np.ones(1))
    np.testing.assert_allclose(info.prediction, 1)

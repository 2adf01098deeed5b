import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ngjax import streams

KEY = jax.random.key(0)


def test_the_cross_function_and_its_grid():
    points = [[0, 0], [0, 1], [1, 0.1], [1, 1]]
    expected = [[1.25], [1], [np.exp(-0.5)], [1.25 * np.exp(-10)]]
    np.testing.assert_allclose(streams.cross(np.array(points)), expected, rtol=1e-5)
    xs, ys = streams.cross_grid(start=0.2)
    assert xs.shape == (441, 2) and ys.shape == (441, 1)
    np.testing.assert_allclose([xs.min(0), xs.max(0)], [[0.2, -1], [1, 1]], rtol=1e-6)


@pytest.mark.parametrize("stream", [streams.balanced, streams.imbalanced, streams.drifting])
def test_noise_is_a_deviation_that_vmap_can_sweep(stream):
    levels = np.array([0.01, 0.1])
    xs, ys = jax.jit(jax.vmap(lambda noise: stream(KEY, 10_000, noise)))(levels)
    assert xs.shape == (2, 10_000, 2) and np.abs(xs).max() <= 1
    np.testing.assert_allclose((ys - streams.cross(xs)).std(axis=(1, 2)), levels, rtol=0.03)


def test_where_the_inputs_fall():
    assert np.var(streams.balanced(KEY)[0]) == pytest.approx(1 / 3, rel=0.03)
    crowded = np.abs(streams.imbalanced(KEY)[0] - 0.125).max(axis=1) <= 0.125
    assert crowded.mean() == pytest.approx(0.95, abs=0.01)
    first = np.asarray(streams.drifting(KEY)[0][:, 0])
    ranges = [(part.min(), part.max()) for part in (first[:1000], first[-1000:])]
    np.testing.assert_allclose(ranges, [(-1, -0.2), (0.2, 1)], atol=0.01)


def test_lorenz_follows_its_equations():
    def field(_, point):
        x, y, z = point
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3

    clean, noisy = jax.vmap(lambda noise: streams.lorenz(KEY, 1000, noise))(np.array([0, 0.2]))
    times = np.arange(50) / 100
    exact = solve_ivp(field, (0, 0.5), clean[0], t_eval=times, rtol=1e-10, atol=1e-10).y.T
    np.testing.assert_allclose(clean[:50], exact, atol=1e-3)
    assert np.std(noisy - clean) == pytest.approx(0.2, rel=0.05)


def test_delay_embedding():
    squares = np.arange(7) ** 2
    xs, ys = streams.delay_embedding(squares, 3, 2)
    assert xs.tolist() == [[16, 4, 0], [25, 9, 1]] and ys.tolist() == [[25], [36]]
    assert streams.delay_embedding(squares, 3, 2, change=True)[1].tolist() == [[9], [11]]
    xs, ys = streams.delay_embedding([[1, 2], [3, 4], [5, 6]], 2)
    assert xs.tolist() == [[3, 4, 1, 2]] and ys.tolist() == [[5, 6]]
    shapes = jax.eval_shape(streams.embedded_lorenz, KEY)
    assert [part.shape for part in shapes] == [(10_000, 3), (10_000, 1)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: streams.cross(np.zeros(3)), r"xs must have shape \(..., 2\)"),
        (lambda: streams.balanced(KEY, rows=1.5), "rows must be an integer"),
        (lambda: streams.balanced(KEY, noise=-1), "noise must be a finite number"),
        (lambda: streams.delay_embedding(np.zeros(4), 3, 2), "at least 5 steps"),
        (lambda: streams.delay_embedding(np.zeros(4), 2, 0), "delay must be an integer"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

"""Regression streams that are generated or ship with scikit-learn, and awkward changes to them.

The test targets of a generated stream have no noise.
"""

from collections.abc import Callable

import jax
import numpy as np
from sklearn import datasets

from experiments.datasets import Split
from ngjax import streams


def _on_grid(stream: streams.Stream) -> Split:
    return Split(*(np.array(part, float) for part in (*stream, *streams.cross_grid())))


def balanced(seed: int, noise: float = 0.01) -> Split:
    return _on_grid(streams.balanced(jax.random.key(seed), noise=noise))


def imbalanced(seed: int) -> Split:
    return _on_grid(streams.imbalanced(jax.random.key(seed)))


def drifting(seed: int) -> Split:
    return _on_grid(streams.drifting(jax.random.key(seed)))


def lorenz(seed: int) -> Split:
    learned, tested = map(streams.embedded_lorenz, jax.random.split(jax.random.key(seed)))
    return Split(*(np.array(part, float) for part in (*learned, *tested)))


def with_columns(split: Split, change: Callable[[np.ndarray], np.ndarray]) -> Split:
    return split._replace(xs=change(split.xs), test_xs=change(split.test_xs))


def rotated(seed: int, noise_inputs: int = 0) -> Split:
    """The balanced stream in a random plane of 10 dimensions."""
    rng = np.random.default_rng(seed)
    plane = np.linalg.qr(rng.normal(size=(10, 10)))[0][:2]
    return with_columns(
        balanced(seed),
        lambda xs: np.hstack([xs @ plane, rng.normal(0, 0.05, (len(xs), noise_inputs))]),
    )


def flipped(seed: int) -> Split:
    """The balanced stream, then as many rows again with the sign changed where x1 > 0."""
    first, second = balanced(seed), balanced(seed + 1000)

    def flip(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        return np.where(xs[:, :1] > 0, -ys, ys)

    xs, ys = np.vstack([first.xs, second.xs]), np.vstack([first.ys, flip(second.xs, second.ys)])
    return Split(xs, ys, first.test_xs, flip(first.test_xs, first.test_ys))


def noisy(xs: np.ndarray, ys: np.ndarray, noise: float | np.ndarray, seed: int = 0) -> Split:
    """All but 1,000 rows to learn, with noise of this size relative to each target's."""
    ys = ys.reshape(len(xs), -1)
    observed = ys + noise * ys.std(0) * np.random.default_rng([seed, 1]).normal(size=ys.shape)
    return Split(xs[:-1000], observed[:-1000], xs[-1000:], ys[-1000:])


def linear(inputs: int, noise: float, seed: int = 0) -> Split:
    rng = np.random.default_rng(seed)
    xs = rng.normal(size=(11_000, inputs))
    return noisy(xs, xs @ rng.normal(size=inputs), noise, seed)


def wave(seed: int) -> Split:
    xs = np.random.default_rng(seed).uniform(-1, 1, (11_000, 2))
    return noisy(xs, np.sin(3 * xs[:, 0]) * np.cos(2 * xs[:, 1]), 0.1, seed)


def varied() -> dict[str, Split]:
    rng, rows = np.random.default_rng(0), 6000
    cube, logs = rng.uniform(-1, 1, (rows, 4)), rng.normal(size=(rows, 4))
    (a, b, c, _), angles = cube.T, 1.5 * cube.cumsum(axis=1)
    levels = np.column_stack([rng.integers(2, size=(rows, 2)), rng.integers(5, size=rows)])
    offsets = np.array([0, 2, -1, 1, 0.5])[levels[:, 2]]
    patients, progress = datasets.load_diabetes(return_X_y=True, scaled=False)
    return {
        "Friedman 1": noisy(*datasets.make_friedman1(rows, random_state=0), 0.2),
        "Friedman 2": noisy(*datasets.make_friedman2(rows, random_state=0), 0.2),
        "Friedman 3": noisy(*datasets.make_friedman3(rows, random_state=0), 0.2),
        "linear": linear(5, 0.5),
        "steps": noisy(cube[:, :3], np.floor(1.5 * (a + 1)) + 2 * (b > 0.2), 0.1),
        "discrete inputs": noisy(
            np.column_stack([levels, logs[:, 0]]),
            (levels[:, 0] != levels[:, 1]) * np.sin(2 * logs[:, 0]) + offsets,
            0.1,
        ),
        "uneven noise": noisy(cube[:, :2], np.sin(4 * a) * b, 0.22 + 0.2 * cube[:, :1]),
        "skewed inputs": noisy(
            np.exp(logs), np.tanh(logs[:, 0] - logs[:, 1]) + logs[:, 2] / 2, 0.1
        ),
        "robot arm": noisy(
            cube, np.column_stack([np.cos(angles).sum(1), np.sin(angles).sum(1)]), 0.02
        ),
        "unlike outputs": noisy(
            cube, np.column_stack([1e3 * np.sin(3 * a), 1e-3 * b * c]), np.array([0.01, 0.3])
        ),
        "diabetes": Split(
            patients[:353], progress[:353, None], patients[353:], progress[353:, None]
        ),
    }


def awkward(clean: Split) -> dict[str, Split]:
    """Awkward forms of a stream with two inputs and one target."""

    def reordered(order: np.ndarray) -> Split:
        return clean._replace(xs=clean.xs[order], ys=clean.ys[order])

    def wild(field: str, row: int) -> Split:
        values = getattr(clean, field).copy()
        values[row, 0] = 9999
        return clean._replace(**{field: values})

    rows = np.arange(len(clean.xs))
    middle = len(rows) // 2
    return {
        "a constant column": with_columns(clean, lambda xs: np.hstack([xs, 7 + 0 * xs[:, :1]])),
        "a duplicated column": with_columns(clean, lambda xs: xs[:, [0, 1, 0]]),
        "a collinear column": with_columns(clean, lambda xs: xs @ [[1, 0, 2], [0, 1, -3]]),
        "scales apart by 1e9": with_columns(clean, lambda xs: xs * [1e-4, 1e5]),
        "9999 in the first input": wild("xs", 0),
        "9999 in the first target": wild("ys", 0),
        "9999 in a later input": wild("xs", middle),
        "9999 in a later target": wild("ys", middle),
        "one row a million times": reordered(rows.repeat(np.where(rows == middle, 10**6, 1))),
        "sorted by an input": reordered(clean.xs[:, 0].argsort()),
        "sorted by the target": reordered(clean.ys[:, 0].argsort()),
    }

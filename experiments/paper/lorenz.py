"""The test sets and the long-term measure of the forecasting task."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax import State, streams
from ngjax.forecasting import rollout
from ngjax.fractal import correlation_dimension
from ngjax.streams import LORENZ_DELAY, Stream

POINTS = 30_000
_HISTORY = streams.history_length(3, LORENZ_DELAY)
_TEST_SEED, _START_SEED = 1_000_000, 1_000_001  # far from the seeds of the training streams
_TEST_NOISE = 0.2


def held_out(*, change: bool) -> dict[str, Stream]:
    """10,000 rows of ten other trajectories, clean and with noisy inputs. Targets are true."""
    (clean, targets), (noisy, _) = _sampled(0.0), _sampled(_TEST_NOISE)
    inputs = {"": clean, "noisy": noisy}
    return {name: (xs, targets - xs[:, :1] if change else targets) for name, xs in inputs.items()}


@jax.jit
def _sampled(noise: float) -> Stream:
    keys = jax.random.split(jax.random.key(_TEST_SEED), 10)
    xs, ys = lax.map(partial(streams.embedded_lorenz, noise=noise), keys)
    return xs[:, ::10].reshape(-1, 3), ys[:, ::10].reshape(-1, 1)


def true_series() -> Array:
    """A trajectory that no model has seen, long enough to embed as `POINTS` points."""
    return streams.lorenz(jax.random.key(_START_SEED), POINTS + _HISTORY)[:, 0]


def histories() -> Array:
    """The three starts of every model's rollouts."""
    return true_series()[:POINTS].reshape(3, -1)[:, :_HISTORY]


def embed(series: Array) -> Array:
    return streams.delay_embedding(series, 3, LORENZ_DELAY)[0]


def imagined(state: State, history: Array, *, change: bool) -> Array:
    """The model's own attractor."""
    return embed(rollout(state, history, POINTS + _HISTORY, LORENZ_DELAY, change=change))


def dimension(points: Array) -> Array:
    """A rollout that escapes to infinity has no attractor, and scores zero."""
    return jnp.nan_to_num(correlation_dimension(points, window=100, references=3000))


def long_term(state: State, starts: Array, *, change: bool) -> dict[str, Array]:
    each = lax.map(lambda start: dimension(imagined(state, start, change=change)), starts)
    return {"dimension": each.mean()}

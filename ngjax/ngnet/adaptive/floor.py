"""The floor under the error: from the mean, step toward the line, the quadratic and the units.

Each step's length is fitted by discounted least squares on predict-then-learn errors, and lies
from zero to one. As in the Vovk-Azoury-Warmuth forecaster, the row to be predicted counts in the
denominator, so a step that is far longer than any before it is mostly not taken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import ratio
from ngjax._units import once
from ngjax.ngnet.adaptive.columns import LARGEST

STEPS = 3
_WILD = 30.0
"""A step this many times the whole record's is not taken, and says nothing of the usual ones."""
_SHORTEST = 0.0
"""Of a step. At one there is no floor, and the units answer wherever they are sure."""
_REFUTING = 5.0
"""In variances of the targets: the squared step at which a quarter of it is taken in any case."""
_LEAST_CAUTION = 0.005
"""The row to be predicted counts at least this much, which bounds a step at seven usual ones."""


class Floor(NamedTuple):
    """Discounted means, with a column for each target."""

    agreement: Array
    """Of each full step times the error before it."""
    reach: Array
    """Of each full step's square."""
    losses: Array
    """Of the squared error before each step, and after the last."""


class Path(NamedTuple):
    steps: Array
    stations: Array
    """The prediction before each step, and after the last."""


def blank(output_dim: int) -> Floor:
    return Floor._make(np.zeros((rows, output_dim)) for rows in (STEPS, STEPS, STEPS + 1))


def trusting_units(variance: Array, trend_error: Array, error: Array) -> Floor:
    """A floor that goes the whole way to the line and to the units."""
    reach = jnp.stack([variance, 0 * variance, variance])
    return Floor(reach, reach, jnp.stack([variance, variance, trend_error, error]))


def with_trend_error(floor: Floor, error: Array) -> Floor:
    """If the trend has become worse than its record, the units make up the difference."""
    excess = jnp.maximum(error - floor.losses[STEPS - 1], 0)
    more = jnp.zeros_like(floor.reach).at[-1].set(excess)
    return Floor(floor.agreement + more, floor.reach + more, floor.losses.at[:STEPS].add(excess))


def _limited(difference: Array) -> Array:
    return difference.clip(-float(LARGEST), float(LARGEST))


class Trust(NamedTuple):
    """What the units say of their own prediction."""

    spread: Array
    """The variance of the targets around it."""
    tame: Array
    """Whether it is safe to take, whatever the record."""
    say: Array
    """The most of the way to it that may be gone."""


def walk(floor: Floor, predictions: Sequence[Array], units: Trust, rate: Array) -> Path:
    stations, steps = [predictions[0]], []
    for index, goal in enumerate(predictions[1:]):
        before, after = floor.losses[index], floor.losses[index + 1]
        step, least = _limited(goal - stations[-1]), jnp.zeros_like(goal)
        if index == STEPS - 1:
            step = once(step * units.say)
            # The errors are those of recent places. Here, the units' own rows may refute the trend.
            least = (
                jnp.where(units.tame, ratio(step**2, step**2 + _REFUTING * units.spread), 0) ** 2
            )
        # What has been exact may extrapolate freely.
        caution = jnp.maximum(rate, _LEAST_CAUTION) * jnp.minimum(ratio(after, before), 1)
        length = ratio(floor.agreement[index], floor.reach[index] + caution * step**2)
        steps.append(step)
        stations.append(once(stations[-1] + length.clip(jnp.maximum(least, _SHORTEST), 1) * step))
    return Path(jnp.stack(steps), jnp.stack(stations))


def learn(floor: Floor, path: Path, y: Array, rate: Array) -> Floor:
    path = once(path)
    errors = _limited(y - path.stations)
    losses = floor.losses + rate * (errors**2 - floor.losses)
    # No one step may outweigh the record, or it would discredit its maker for good.
    usual, own = floor.reach + losses[:STEPS], rate * path.steps**2
    pull = once(rate * ratio(usual, usual + own) * ratio(usual, usual + own / _WILD) * path.steps)
    agreement = (1 - rate) * floor.agreement + pull * errors[:STEPS]
    return Floor(agreement, (1 - rate) * floor.reach + pull * path.steps, losses)


def gain(floor: Floor) -> Array:
    """The share of the line's squared error that the later steps remove, for the best target."""
    return ratio(floor.losses[1] - floor.losses[STEPS], floor.losses[1]).max()

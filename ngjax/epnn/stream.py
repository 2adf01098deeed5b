"""What successive rows show: each column's finest step, a trend, and a source that is stuck."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.linalg import total
from ngjax._gaussian.moments import Moments
from ngjax._units import once
from ngjax.epnn.arithmetic import HORIZON, zeros

_TREND_ROWS = 64
"""By chance, a mean over so many rows is 0.09 standard deviations off."""
_DRIFT = 0.5
"""In standard deviations: far more than chance, and soon reached by a sorted column."""
_FARTHEST = 2.0
"""In standard deviations: so no single row makes a trend."""
_REPEATS = 32
"""Of one row. Sorted tables of a few discrete columns have shorter runs that mean something."""


class Stream(NamedTuple):
    rows: Array
    """Up to `HORIZON`."""
    last: Array
    """Each column's latest value."""
    label: Array
    repeats: Array
    """How many times running the last row came."""
    resolution: Array
    """Each column's smallest step from one row to the next: zero while it is constant."""
    trend: Array
    """The recent rows' mean offset from all rows' mean, in standard deviations."""

    @property
    def idle(self) -> Array:
        """Whether the source is stuck, so that the last row says nothing new."""
        return self.repeats > _REPEATS

    @property
    def drifting(self) -> Array:
        """Whether recent rows are no sample of the whole, as in a stream sorted by a column."""
        return _any(jnp.abs(self.trend) > _DRIFT)

    def has_passed(self, unit: Moments) -> Array:
        """Whether the drift has carried the last row more than a deviation beyond a unit."""
        offset = self.last - unit.mean
        beyond = (offset * self.trend > 0) & (offset**2 > unit.variances)
        return _any(beyond & (jnp.abs(self.trend) > _DRIFT))


def blank(input_dim: int) -> Stream:
    return Stream(zeros(), zeros(input_dim), zeros(), zeros(), zeros(input_dim), zeros(input_dim))


def follow(stream: Stream, x: Array, missing: Array, standardised: Array, label: Array) -> Stream:
    last = jnp.where(missing, stream.last, x)
    steps = once(jnp.where(stream.rows > 0, jnp.abs(last - stream.last), 0))
    same = ~_any(steps > 0) & (label == stream.label)
    repeats = once(jnp.where(same, jnp.minimum(stream.repeats, _REPEATS) + 1, 1))
    counts = (repeats <= _REPEATS).astype(x.dtype)
    surprise = standardised.clip(-_FARTHEST, _FARTHEST) - stream.trend
    return Stream(
        rows=jnp.minimum(stream.rows + counts, HORIZON),
        last=last,
        label=label,
        repeats=repeats,
        resolution=finer(stream.resolution, steps),
        trend=stream.trend + counts / _TREND_ROWS * surprise,
    )


def finer(resolution: Array, steps: Array) -> Array:
    return jnp.where((resolution == 0) | ((steps > 0) & (steps < resolution)), steps, resolution)


def _any(mask: Array) -> Array:
    return total(mask.astype(jnp.int32)) > 0

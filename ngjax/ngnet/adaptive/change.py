"""Following a change: a unit that keeps being surprised on its own ground starts afresh."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax.compiler import select
from ngjax.gaussian.linalg import diagonal_matrix
from ngjax.gaussian.moments import Moments
from ngjax.ngnet.adaptive.unit import reborn
from ngjax.units import Unit

_SURPRISING = 5.0
"""A squared error of this many noise variances neither raises nor lowers the alarm."""
_LARGEST_STEP = 1.5
"""Less than the default threshold, so that no single row renews a unit."""
_SMALLEST_CHANGE = 1e-3
"""Of the target's variance. Forgetting deals with anything smaller."""
_HEAVY = 250.0
"""A unit of this weight has more to lose, and asks for twice the evidence."""
_RENEWED_WEIGHT = 1.6


class Witness(NamedTuple):
    """A row, as one unit saw it."""

    target: Array
    own: Array
    blended: Array
    gate: Array
    distance: Array
    """Squared, per input."""


def watch(unit: Unit, row: Witness, scale: Array, threshold: Array) -> Unit:
    """A cumulative-sum test on the unit's error, which renews the unit when it fires."""
    statistics = unit.statistics
    usual = statistics.fit.usual_noise + _SMALLEST_CHANGE * scale
    own_error = (row.target - row.own) ** 2
    error = jnp.minimum(own_error, 2 * (row.target - row.blended) ** 2)
    # An error at the unit's rim is a failure to extrapolate, and no sign of a change.
    surprise = (error / usual).mean() / (_SURPRISING * (1 + 3 * row.distance**2))
    step = row.gate * (jnp.where(surprise < 4, surprise, 4) - 1)
    alarm = jnp.maximum(statistics.alarm + jnp.minimum(step, _LARGEST_STEP), 0)
    fires = alarm > threshold * (1 + statistics.weight / _HEAVY)

    mean, covariance = statistics.moments
    n = len(mean) - len(scale)
    is_input = jnp.arange(len(mean)) < n
    noise = diagonal_matrix(jnp.pad(usual + 0.2 * own_error, (n, 0)))
    flat = Moments(
        jnp.concatenate([mean[:n], row.target]),
        jnp.where(is_input[:, None] & is_input[None, :], covariance, noise),
    )
    renewed = reborn(unit, flat, jnp.full_like(alarm, _RENEWED_WEIGHT))
    return select(fires, renewed, unit._replace(statistics=statistics._replace(alarm=alarm)))

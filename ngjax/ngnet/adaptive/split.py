"""Split: halve a unit across the direction in which the function bends most."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian import linalg
from ngjax._gaussian.linalg import matmul, matvec, outer, total
from ngjax._gaussian.moments import Moments, Sample, rounding_floor
from ngjax._units import once
from ngjax.ngnet.adaptive.prior import FINEST, Prior
from ngjax.ngnet.adaptive.unit import Statistics, blur_of

_OFFSET = 0.74
"""Each child's distance from the parent's centre, in standard deviations: about a half-normal's."""
_NARROWING = 0.75
"""The share of the variance along the split that a child loses: about a half-normal's."""
_INHERITED = 0.3
"""Each child's share of the weight. It is under half, because its moments are a guess."""
_BEND, _SHARPEST_BEND = 0.5, 1.4
"""The children's slopes differ by this share of the measured curvature, up to a parabola's."""
_RETURN = 0.12
"""The share of a unit's stake that a split is counted on to win."""
_CALM = 0.3
"""A split would wipe out the evidence of a change, so it waits for the alarm to be under this."""
_BASE_WAIT, _WAIT_PER_INPUT = 1.2, 0.3
"""Rows before a split. Growth pays even while the units are short of rows, since they blend."""
_CROWD = 320.0
"""Units at which the wait has doubled, since each new one gains less."""
_PROMISE_POWER = 1.35
"""At the least promise, this makes the wait two hundred times as long."""
_OWN_SHAPE, _AVOIDANCE = 0.5, 4.5
"""How much the unit's correlations, and directions that do not matter, count against a split."""
_HINT = 4.0
"""Rows for which the gradient says more of the direction than the curvature does."""
_SQUARINGS = 4
"""Of the power iteration: a direction that is not plain by then matters little."""
_OPTIMISM = 150.0
"""Rows for which the function is presumed to be curved, since one split seldom shows a gain."""
_MANY_INPUTS, _MOST_OPTIMISM = 10, 5
"""A wider unit needs more rows before a split, and more again before the split shows a gain."""
_LEAST_PROMISE = 0.02
"""So that growth never stops for good."""
_FULL_GAIN = 1 / 3
"""A model that removes this share of the line's squared error splits at the full rate."""


def is_ripe(statistics: Statistics, wait: Array, price: Array) -> Array:
    """Whether a unit is worth a slot and has waited enough, which is less if it errs more."""
    waited = statistics.age * statistics.urgency > wait
    calm = jnp.abs(statistics.alarm) < _CALM
    return waited & calm & (_RETURN * statistics.stake > price)


def promise(gain: Array, rows: Array, dimension: Array) -> Array:
    """From near zero, where the model does no better than one line, to one."""
    optimism = _OPTIMISM * ((dimension / _MANY_INPUTS) ** 2).clip(1, _MOST_OPTIMISM)
    hope = optimism / (optimism + rows)
    return (jnp.maximum(gain, 0) / _FULL_GAIN + hope).clip(_LEAST_PROMISE, 1)


def usual_wait(dimension: Array, count: Array, promise: Array) -> Array:
    """The rows that a unit of typical error takes in before it splits."""
    return (
        (_BASE_WAIT + _WAIT_PER_INPUT * dimension) * (1 + count / _CROWD) / promise**_PROMISE_POWER
    )


def children(statistics: Statistics, prior: Prior, curvature: Array) -> Callable[[Array], Sample]:
    """The half on each side, -1 or 1.

    `curvature` is the trust in the measured bend, from zero to one.
    """
    n = len(prior.widths)
    (mean, covariance), focus = statistics.moments, statistics.focus
    deviation = jnp.where(focus > 0, 1 / focus, 0)
    hessian = curvature * statistics.curvature
    normal = once(_normal(statistics, hessian, prior))
    along = once(matvec(covariance[:, :n], normal))
    length = jnp.sqrt(jnp.maximum(total(along[:n] * normal), FINEST**2))
    along, normal = along / length, normal / length

    bend = total(normal * matvec(hessian, normal)).clip(-_SHARPEST_BEND, _SHARPEST_BEND)
    bend *= _BEND * deviation
    sound = jnp.isfinite(total(along) + total(bend))  # or else the children are copies
    along, bend = once((jnp.where(sound, along, 0), jnp.where(sound, bend, 0)))
    rest = covariance - outer(along, along)

    def child(side: Array) -> Sample:
        tilted = along + side * jnp.pad(bend, (n, 0))
        moments = Moments(
            mean + side * _OFFSET * along, rest + (1 - _NARROWING) * outer(tilted, tilted)
        )
        return Sample(_INHERITED * statistics.weight, moments)

    return child


def _normal(statistics: Statistics, hessian: Array, prior: Prior) -> Array:
    """The principal Hessian direction, drawn toward the gradient while the rows are few."""
    n, moments = len(hessian), statistics.moments
    inputs = moments.covariance[:n, :n]
    ridge = moments.variances[:n] + _AVOIDANCE * prior.finest + rounding_floor(moments)[:n]
    metric = _OWN_SHAPE * inputs + _AVOIDANCE * blur_of(moments, prior)
    whitening = once(linalg.factorise(metric, n, ridge).whitening)
    hessian = matmul(matmul(whitening, hessian), whitening.T).clip(-1 / FINEST, 1 / FINEST)
    slope = total(statistics.focus[:, None] * statistics.slopes, axis=0)
    gradient = once(matvec(whitening, matvec(inputs, slope)).clip(-1 / FINEST, 1 / FINEST))
    hint = _HINT * outer(gradient, gradient) / (1 + total(gradient**2))
    hint /= jnp.maximum(statistics.age, 1)
    direction = linalg.top_eigenvector(matmul(hessian, hessian) + hint, _SQUARINGS)
    return matvec(whitening.T, direction)

"""A unit: its weighted moments of (x, y), and the kernel that follows from them and the prior."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._gaussian import linalg
from ngjax._gaussian.linalg import diagonal_matrix, matmul, outer, ratio, total
from ngjax._gaussian.moments import Moments, Sample, rounding_floor
from ngjax._gaussian.projection import bounded, make_projection, projection_shape
from ngjax._units import Max, Pool, Unit, once
from ngjax._xla.compiler import repeat
from ngjax.ngnet.adaptive.prior import FINEST, Prior

WEIGHT_POWER = 0.5
"""A gate counts by this power of its weight, so that a dense region yields to a sparse one."""
_STALE = 0.2
"""A kernel is refreshed once this share of its weight is new."""
_SLOPE_STEPS = 3
"""See `_regress`. More would undo the ridge."""
_NOISE_GROWTH = 2.0
"""In one refresh, at most: a unit that has taken in a wild row must still find it surprising."""
SMALLEST_CHANGE = 6e-4
"""Of the target's squared scale. Forgetting deals with anything smaller."""

_SHAPE_ROWS, _DIAGONAL_ROWS, _SCALE_ROWS = 0.02, 0.3, 4e-4
"""The rows that a gate's priors count as: the typical unit's widths, its own without their
correlations, and the columns' scales. They keep a young unit's gate from being flat."""
_NOISE_ROWS = 0.4
"""And the typical unit's noise."""
_LOAN = 80.0
"""The most that a prior lends a gate, in its own variances. On a heavy-tailed column, the units'
widths rightly differ by orders of magnitude."""
_STAKE_POWER = 0.7
"""Neither a dense region nor one step in the function must take every slot."""
_URGENCY_POWER, _LEAST_ERROR = 0.5, 0.3
"""The wait for a split falls by this power of the error, and a quiet unit still splits in time."""


class Kernel(NamedTuple):
    """What a prediction, or a search among the units, reads."""

    projection: Array
    log_gate_peak: Array
    log_noise_peak: Array
    noise: Array
    """Each output's noise variance."""
    centre: Array
    weight: Array
    """As of the last refresh."""
    loneliness: Array
    """Of a stray that has had no second row: one more than the reviews since."""
    staleness: Array
    """The share of the unit's weight that has come since the last refresh."""


class Statistics(NamedTuple):
    moments: Moments
    weight: Array
    age: Array
    """Rows taken in since the unit was produced, split, merged or renewed."""
    alarm: Array
    """The evidence that the function has risen here or, if negative, fallen."""
    curvature: Array
    """The covariance of the standardised residual with d d', where d is x less the centre."""
    # The rest is found by a refresh.
    slopes: Array
    residual: Array
    """Each output's mean squared error."""
    focus: Array
    """One over the noise's deviation for the output whose curvature is watched, else zero."""
    stake: Array
    """Its summed squared error over the typical unit's, damped."""
    urgency: Array
    """How much sooner than usual it may split."""

    @property
    def sample(self) -> Sample:
        return Sample(self.weight, self.moments)


def blank(input_dim: int, output_dim: int) -> Unit:
    n, size, ones = input_dim, input_dim + output_dim, np.ones(output_dim)
    projection = np.zeros(projection_shape(n, output_dim))
    kernel = Kernel._make([projection, 0.0, 0.0, ones, np.zeros(size), 1.0, 0.0, 0.0])
    moments = Moments._make([np.zeros(size), np.eye(size)])
    fit = np.zeros((output_dim, n)), ones, ones, 1.0, 1.0
    return Unit(kernel, Statistics._make([moments, 1.0, 0.0, 0.0, np.zeros((n, n)), *fit]))


def outdated(unit: Unit) -> Unit:
    return unit._replace(kernel=unit.kernel._replace(staleness=jnp.ones_like(unit.kernel.weight)))


def reborn(unit: Unit, sample: Sample) -> Unit:
    """A new unit in the place of this one. Its kernel awaits a refresh."""
    zero = jnp.zeros_like(sample.weight)
    statistics = unit.statistics._replace(**sample._asdict(), age=zero, alarm=zero)
    return outdated(Unit(unit.kernel._replace(loneliness=zero), statistics))


def moved(unit: Unit, shift: Array) -> Unit:
    """Under a new origin. Its kernel awaits a refresh."""
    moments = unit.statistics.moments
    statistics = unit.statistics._replace(moments=moments._replace(mean=moments.mean - shift))
    return outdated(unit._replace(statistics=statistics))


def refilled(unit: Unit, new: Array, centre: Array, scale: Array) -> Unit:
    """With other inputs in the columns marked `new`, of which it knows only the whole stream's."""
    mean, covariance = unit.statistics.moments
    independent = diagonal_matrix(jnp.where(new, scale**2, 0))
    covariance = jnp.where(outer(~new, ~new), covariance, independent)
    moments = Moments(jnp.where(new, centre, mean), covariance)
    return outdated(unit._replace(statistics=unit.statistics._replace(moments=moments)))


def is_stale(kernels: Kernel) -> Array:
    return kernels.staleness > _STALE


def any_stale(units: Pool) -> Array:
    return units.across(lambda kernels: Max(kernels.staleness)) > _STALE


def _widths(moments: Moments, prior: Prior) -> tuple[Array, Array]:
    """The unit's variances over the typical unit's, and the most that a prior may lend it."""
    variances, per_width = moments.variances[: len(prior.widths)], ratio(1, prior.widths)
    return variances * per_width, (_LOAN * variances + prior.grain) * per_width


def blur_of(moments: Moments, prior: Prior) -> Array:
    """The prior's blur, for a unit of this size."""
    sizes, most = _widths(moments, prior)
    size = ratio(total(jnp.minimum(sizes, _LOAN)), prior.dimension)
    factors = once(jnp.sqrt(jnp.minimum(size, most)))
    return outer(factors, factors) * prior.blur


def gate_of(sample: Sample, prior: Prior) -> tuple[Array, Array]:
    """The gate's covariance, as a matrix and a diagonal to add to it."""
    (weight, moments), n = sample, len(prior.widths)
    ridge = (10 * FINEST + _DIAGONAL_ROWS / weight) * moments.variances[:n]
    ridge += (
        _SCALE_ROWS / weight * prior.scale[:n] ** 2 + prior.finest + rounding_floor(moments)[:n]
    )
    ridge += _SHAPE_ROWS / weight * prior.widths * jnp.minimum(_widths(moments, prior)[1], 1)
    covariance = moments.covariance[:n, :n] + blur_of(moments, prior)
    return covariance, jnp.where(prior.scale[:n] > 0, ridge, 1)


def fit(sample: Sample, prior: Prior) -> linalg.Factors:
    """Equations 7 to 9 under the prior, from one factorisation. The residual is a diagonal."""
    n = len(prior.widths)
    covariance, ridge = gate_of(sample, prior)
    factors = linalg.factorise(covariance, n, ridge)
    whitening = jnp.where(prior.scale[:n] > 0, factors.whitening, 0)
    slopes, residual = _regress(sample.moments, whitening, prior.slopes)
    residual += rounding_floor(sample.moments)[n:] + FINEST**1.5 * prior.scale[n:] ** 2
    return linalg.Factors(whitening, factors.log_determinant, slopes, residual)


def noise_of(residual: Array, typical: Array, weight: Array) -> Array:
    return residual + _NOISE_ROWS / (weight + _NOISE_ROWS) * (typical - residual)


def stake(weight: Array, error: Array) -> Array:
    return (weight * error) ** _STAKE_POWER


def refreshed(unit: Unit, prior: Prior, unproven: Array | bool) -> Unit:
    """The noise of a unit that is `unproven` may grow by any factor."""
    statistics, n = unit.statistics, len(prior.widths)
    weight, factors = statistics.weight, fit(statistics.sample, prior)
    noise = noise_of(factors.residual, prior.noise, weight)
    most = _NOISE_GROWTH * (unit.kernel.noise + SMALLEST_CHANGE * prior.scale[n:] ** 2)
    noise = once(jnp.where(unproven | (noise < most), noise, most))
    errors = jnp.minimum(noise / prior.noise, 1 / FINEST)
    worst = jnp.arange(len(errors)) == jnp.argmax(errors)
    kernel = unit.kernel._replace(
        projection=make_projection(factors, statistics.moments.mean),
        log_gate_peak=WEIGHT_POWER * jnp.log(weight) - factors.log_determinant / 2,
        log_noise_peak=-0.5 * total(jnp.log(noise)),
        noise=noise,
        centre=statistics.moments.mean,
        weight=weight,
        staleness=jnp.zeros_like(weight),
    )
    focus = jnp.where(worst, lax.rsqrt(noise), 0)
    statistics = statistics._replace(
        slopes=factors.slopes,
        residual=factors.residual,
        focus=jnp.where(statistics.age > 0, statistics.focus, focus),
        stake=stake(weight, errors.mean()),
        urgency=jnp.maximum(errors.mean(), _LEAST_ERROR) ** _URGENCY_POWER,
    )
    return Unit(kernel, statistics)


def _regress(moments: Moments, whitening: Array, slopes: Array) -> tuple[Array, Array]:
    """Step from the given slopes toward least squares; return them and their squared errors.

    The gate stands in for the covariance of x. It is wider, so each step falls short, and most of
    all in the directions that the prior doubts: this is iterated ridge regression.
    """
    n = len(whitening)
    inputs, cross = moments.covariance[:n, :n], moments.covariance[n:, :n]

    def step(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        slopes = carry[0] + matmul(matmul(carry[1], whitening.T), whitening)
        return slopes, cross - matmul(slopes, inputs)

    slopes, unexplained = repeat(1 + _SLOPE_STEPS, step, (slopes, jnp.zeros_like(slopes)))
    explained = once(total(slopes * (cross + unexplained), axis=1))
    sound = jnp.isfinite(explained)  # wild values in several columns can overflow
    residual = jnp.maximum(moments.variances[n:] - jnp.where(sound, explained, 0), 0)
    return jnp.where(sound[:, None], slopes, 0), bounded(residual)

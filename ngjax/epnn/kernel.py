"""One neuron of the pattern layer: its records, its activation and its M-step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax.epnn import form
from ngjax.epnn.prior import Prior, shrink
from ngjax.epnn.sample import Sample, empty_pair
from ngjax.epnn.stream import HORIZON
from ngjax.gaussian.linalg import total
from ngjax.gaussian.moments import Moments, absorb
from ngjax.units import Pool, Unit

_STALE = 1.45
"""A kernel is factorised again once its weight has grown by this factor."""
_YOUNG = 10.0
"""A kernel of about this weight or less forgets more slowly."""


class Kernel(NamedTuple):
    projection: Array
    log_peak: Array
    """The activation at the centre: log weight less half the log determinant."""
    factorised_weight: Array
    """The weight when `projection` and `log_peak` were derived."""
    weight: Array
    label: Array
    gain: Array
    """What the decision layer adds to the activation."""
    age: Array
    """Rows of its class from its birth to the last review: negative if it was born since."""
    evidence: Array
    """Working space of a review."""


class Statistics(NamedTuple):
    moments: Moments
    halves: Sample
    """A pair: the rows that the kernel won, clustered in two, ready for a split."""


def blank(covariance_shape: tuple[int, ...]) -> Unit:
    zero, one = np.zeros(()), np.ones(())
    projection = np.zeros(form.projection_shape(covariance_shape))
    moments = Moments(np.zeros(covariance_shape[0]), np.zeros(covariance_shape))
    return Unit(
        Kernel(projection, zero, one, one, zero, zero, zero, zero),
        Statistics(moments, empty_pair(covariance_shape)),
    )


def from_sample(sample: Sample, **fields: Array) -> Unit:
    """A kernel that has yet to be factorised."""
    dtype = sample.weight.dtype
    new = jax.tree.map(lambda a: jnp.asarray(a, dtype), blank(sample.moments.covariance.shape))
    return Unit(
        new.kernel._replace(weight=sample.weight, **fields),
        new.statistics._replace(moments=sample.moments),
    )


def sample_of(unit: Unit) -> Sample:
    return Sample(unit.kernel.weight, unit.statistics.moments)


def factorised(unit: Unit, prior: Prior) -> Unit:
    whitening, log_determinant = form.whiten(*shrink(sample_of(unit), prior))
    kernel = unit.kernel._replace(
        projection=form.pack(whitening, prior.inverse_scales, unit.statistics.moments.mean),
        log_peak=jnp.log(unit.kernel.weight) - 0.5 * log_determinant,
        factorised_weight=unit.kernel.weight,
    )
    return unit._replace(kernel=kernel)


def factorise_all(units: Pool, prior: Prior) -> Pool:
    return units.each(lambda _: jnp.bool_(True), lambda unit: factorised(unit, prior))


def is_stale(kernels: Kernel) -> Array:
    return kernels.weight > _STALE * kernels.factorised_weight


def activate(kernels: Kernel, x: Array, prior: Prior) -> tuple[Array, Array]:
    """The log of weight times Student-t density, less a shared constant; and the distance."""
    distance = form.distance(kernels.projection, x, diagonal=prior.correlation.ndim == 1)
    power = 0.5 * (prior.freedom + prior.dimension)
    return kernels.log_peak - power * jnp.log(1 + distance * (1 / prior.freedom)), distance


def log_normaliser(prior: Prior) -> Array:
    """The constant that `activate` leaves out."""
    freedom, dimension, inverse = prior.freedom, prior.dimension, prior.inverse_scales
    return (
        jax.lax.lgamma(0.5 * (freedom + dimension))
        - jax.lax.lgamma(0.5 * freedom)
        - 0.5 * dimension * jnp.log(jnp.pi * freedom)
        + total(jnp.log(jnp.where(inverse > 0, inverse, 1)))
    )


def learn(unit: Unit, x: Array, responsibility: Array, forgetting: Array) -> Unit:
    """The M-step. The weight approaches `HORIZON` and goes no further."""
    weight = unit.kernel.weight
    lost = forgetting * weight / (weight + _YOUNG) + (1 - forgetting) * weight / HORIZON
    weight += responsibility * (1 - lost)
    moments = absorb(unit.statistics.moments, x, responsibility / weight)
    return Unit(unit.kernel._replace(weight=weight), unit.statistics._replace(moments=moments))


def learn_halves(halves: Sample, x: Array, weight: Array, prior: Prior) -> Sample:
    """A step of online 2-means: the row goes to an empty half, or else to the nearer one."""
    first, second = halves.moments.mean * prior.inverse_scales[None, :]
    beyond = total((x * prior.inverse_scales - 0.5 * (first + second)) * (second - first)) > 0
    to_second = (halves.weight[0] > 0) & ((halves.weight[1] == 0) | beyond)
    gains = jnp.where(jnp.stack([~to_second, to_second]), weight, 0)
    weights = halves.weight + gains
    shares = gains / jnp.where(weights > 0, weights, 1)
    moments = jax.vmap(absorb, (0, None, 0))(halves.moments, x, shares)
    # Both halves fade together, which keeps their proportions.
    return Sample(weights * jnp.minimum(1, HORIZON / (weights[0] + weights[1])), moments)


def translate(unit: Unit, shift: Array) -> Unit:
    moments, halves = unit.statistics
    half_moments = halves.moments._replace(mean=halves.moments.mean - shift[None, :])
    statistics = Statistics(
        moments._replace(mean=moments.mean - shift), halves._replace(moments=half_moments)
    )
    return unit._replace(statistics=statistics)

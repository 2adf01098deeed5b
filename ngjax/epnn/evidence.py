"""The one test behind both merge and split: are these two samples better kept apart?"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax.compiler import take
from ngjax.epnn import form
from ngjax.epnn.prior import Prior, shrink
from ngjax.epnn.sample import Sample, pooled
from ngjax.gaussian.linalg import total

_PER_MEAN, _PER_COVARIANCE = 0.4, 0.15
"""The price, in nats, of each number in another kernel."""
_DISCOUNT, _MAJOR = 0.17, 0.15
"""Cutting a flat density in two gains exactly the cost of saying which half a row is in, and
cutting a Gaussian gains 73% of it. A pair that holds `_MAJOR` of its class gets this discount on
that cost, so that a flat class is cut up far enough to show its shape, and a Gaussian stays whole.
"""


class Judge(NamedTuple):
    prior: Prior
    class_weights: Array
    penalty: Array

    def separation(self, pair: Sample, label: Array, weight: Array) -> Array:
        """The nats that two kernels gain over one. `weight` is their part of the class."""
        whole, prior = pooled(pair), self.prior
        three = jax.tree.map(lambda two, one: jnp.concatenate([two, one[None]]), pair, whole)
        log_determinants = lax.map(lambda sample: form.whiten(*shrink(sample, prior))[1], three)
        fit = 0.5 * total(pair.weight * (log_determinants[2] - log_determinants[:2]))

        share = weight / take(self.class_weights, label.astype(jnp.int32))
        assignment = total(pair.weight * jnp.log(whole.weight / pair.weight))
        assignment *= 1 - _DISCOUNT * jnp.minimum(share / _MAJOR, 1)

        resolution = jnp.log1p(three.weight / (prior.rows + prior.dimension))
        numbers = form.free_numbers(prior.correlation, prior.dimension)
        price = _PER_MEAN * prior.dimension + _PER_COVARIANCE * numbers * (
            resolution[0] + resolution[1] - resolution[2]
        )
        return fit - assignment - self.penalty * price

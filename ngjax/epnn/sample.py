"""A set of rows, kept as its weight and moments."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax.gaussian.moments import Moments, combine


class Sample(NamedTuple):
    """A *pair* is a `Sample` whose arrays have a leading axis of two."""

    weight: Array
    moments: Moments


def empty_pair(covariance_shape: tuple[int, ...]) -> Sample:
    means = np.zeros((2, covariance_shape[0]))
    return Sample(np.zeros(2), Moments(means, np.zeros((2, *covariance_shape))))


def pair_of(first: Sample, second: Sample) -> Sample:
    return jax.tree.map(lambda a, b: jnp.stack([a, b]), first, second)


def member(pair: Sample, index: int) -> Sample:
    return jax.tree.map(lambda array: array[index], pair)


def pooled(pair: Sample) -> Sample:
    first, second = member(pair, 0), member(pair, 1)
    weight = first.weight + second.weight
    return Sample(weight, combine(first.moments, second.moments, second.weight / weight))

"""A set of rows, kept as its weight and moments."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax.compiler import take
from ngjax.gaussian.moments import Moments, combine


class Sample(NamedTuple):
    """A *pair* is a `Sample` whose arrays have a leading axis of two."""

    weight: Array
    moments: Moments


def zeros(*shape: int) -> Any:
    """A blank field, which stays a NumPy array until a state is made of it."""
    return np.zeros(shape)


def empty_pair(covariance_shape: tuple[int, ...]) -> Sample:
    return Sample(zeros(2), Moments(zeros(2, covariance_shape[0]), zeros(2, *covariance_shape)))


def pair_of(first: Sample, second: Sample) -> Sample:
    return jax.tree.map(lambda a, b: jnp.stack([a, b]), first, second)


def member(pair: Sample, index: Array | int) -> Sample:
    return jax.tree.map(lambda array: take(array, index), pair)


def pooled(first: Sample, second: Sample) -> Sample:
    weight = first.weight + second.weight
    return Sample(weight, combine(first.moments, second.moments, second.weight / weight))

"""Each class's record: how often it comes, whether it is still coming, and how well it is told."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.linalg import place_of_highest, ratio, total
from ngjax._xla.compiler import take
from ngjax.epnn.arithmetic import HORIZON, zeros

_ABSENT = 10.0
"""Rows that a class was expected to have. It hardly ever misses as many by chance."""
_USUAL_ROWS = 1500.0
"""Of a class, in its usual accuracy: many, so that a change stands out from it."""


class Census(NamedTuple):
    """One value for each class, which is zero until it comes."""

    counts: Array
    missed: Array
    """Rows that its share predicts since it last came."""
    accuracy: Array
    """The units' usual share of right answers to its rows."""
    erred: Array
    """One if they were wrong about its last row."""
    misled: Array
    """One if it has been a wrong answer since its last row."""

    @property
    def shares(self) -> Array:
        return ratio(self.counts, total(self.counts))

    @property
    def majority(self) -> Array:
        return place_of_highest(self.counts)

    @property
    def num_known(self) -> Array:
        return total((self.counts > 0).astype(self.counts.dtype))

    @property
    def error_rate(self) -> Array:
        return total(self.shares * (1 - self.accuracy))

    def is_current(self, label: Array) -> Array:
        return take(self.missed, label) <= _ABSENT

    def of(self, label: Array) -> Array:
        """The mask of one class."""
        return jnp.arange(len(self.counts), dtype=jnp.int32) == label


def blank(num_classes: int) -> Census:
    return Census(*[zeros(num_classes)] * len(Census._fields))


def attend(census: Census, label: Array, answer: Array, right: Array, weight: Array) -> Census:
    """Note a row of this weight, and the units' answer to it."""
    own, hit = census.of(label), right.astype(weight.dtype)
    rate = jnp.where(own, weight / (jnp.minimum(census.counts, _USUAL_ROWS) + weight), 0)
    return Census(
        counts=jnp.where(own, census.counts + weight, census.counts),
        missed=jnp.where(own, 0, census.missed + weight * census.shares),
        accuracy=census.accuracy + rate * (hit - census.accuracy),
        erred=jnp.where(own, 1 - hit, census.erred),
        misled=jnp.where(own, 0, jnp.where(census.of(answer), 1, census.misled)),
    )


def fade(census: Census) -> Census:
    kept = jnp.minimum(ratio(HORIZON, total(census.counts)), 1)
    return census._replace(counts=kept * census.counts)

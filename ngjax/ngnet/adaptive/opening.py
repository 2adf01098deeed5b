"""The first rows, which come before any column has a scale.

They go in turn to two units. A wild value spoils only one, which is then dropped.
"""

import jax.numpy as jnp
from jax import Array

from ngjax.units import Unit

_SPOILED = 400.0
"""The ratio of variances that two halves of one sample do not reach by chance."""


def length(input_dim: int) -> int:
    return 3 * (input_dim + 2)


def turn(step: Array, count: Array) -> Array:
    """The slot that gets this row."""
    return jnp.minimum((step - 1) & 1, count - 1)


def excess(first: Unit, second: Unit) -> Array:
    """The largest ratio of the first unit's variance in a column to the second's."""
    ours, theirs = (unit.statistics.moments.variances for unit in (first, second))
    return jnp.where(theirs > 0, ours / theirs, 0).max()


def spoiled(first: Unit, second: Unit) -> tuple[Array, Array]:
    """Whether one of the two units holds a wild value, and whether that is the first."""
    ours, theirs = excess(first, second), excess(second, first)
    return jnp.maximum(ours, theirs) > _SPOILED, ours > theirs

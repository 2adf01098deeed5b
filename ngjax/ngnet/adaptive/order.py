"""A table that is sorted by a column passes each place once, so its latest rows are no fresher.

The units then forget nothing, lean on no neighbour, and are reviewed more often, since slots must
keep moving to the front.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.linalg import highest
from ngjax.ngnet.adaptive.columns import Columns
from ngjax.ngnet.adaptive.sharpness import Sharpness

_STEADY, _FEWEST_STEPS = 0.9, 8
"""A column is sorted if this share of its changes set a record, and too many for chance."""
_PATH = 0.7
"""If this share of the rows are near the one before, the stream is a path, and no table."""
_AHEAD = 16.0
"""Rows. A gate that the sorted column crossed sooner would be left behind before it had learned."""
_LOG_SHARPNESS = 0.3
"""About what a shuffled curved function settles on."""
_ABRUPT = 1.0
"""In squared scales of the target: a larger error than this is a change, even on new ground."""


class Order(NamedTuple):
    """As of the last review."""

    by_input: Array
    by_target: Array
    """One if the stream is sorted so, and else zero."""

    @property
    def is_sorted(self) -> Array:
        return self.by_input + self.by_target > 0


def sorted_columns(columns: Columns, creeping: Array) -> Array:
    """One for each."""
    steady = (jnp.abs(columns.rise) > _STEADY) & (columns.steps >= _FEWEST_STEPS)
    return (steady & (creeping < _PATH)).astype(creeping.dtype)


def of(marks: Array, outputs: int) -> Order:
    """From the `sorted_columns` that the units see."""
    return Order(highest(marks[:-outputs]), highest(marks[-outputs:]))


def least_widths(columns: Columns, creeping: Array, rows: Array) -> Array:
    """Of a gate in each column, as deviations."""
    pace = (columns.highest - columns.lowest) / jnp.maximum(jnp.maximum(rows, columns.steps), 1)
    return sorted_columns(columns, creeping) * _AHEAD * pace


def is_detail(order: Order, error: Array, scale: Array) -> Array:
    """For each target: whether a surprise would be the shape of new ground, and no change."""
    return (order.by_input > 0) & (error**2 < _ABRUPT * scale**2)


def steadied(order: Order, sharpness: Sharpness) -> Sharpness:
    """The errors at the front say nothing of how the ground behind it is best blended."""
    return sharpness._replace(log=jnp.where(order.is_sorted, _LOG_SHARPNESS, sharpness.log))

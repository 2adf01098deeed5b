"""What each column has held: its range, and a scale that no few values can sway."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import ratio
from ngjax._units import once
from ngjax._xla.elementary import log_of_positive

_RECENCY = 3.0
"""The scale weighs the k-th step by about k squared, so that a wild start fades."""
_MOST_STEPS = 1e4
"""The scale goes on following a column for ever."""
_MIDDLE_STEP = 0.05
"""At each survey. The middle must lag a column that travels, or its scale would be one stride."""
_FIRST_STEP = 6
"""In the first rows, when the middle may be a wild value itself."""
_SMALLEST_STEP = 2**-33
"""A small share of its square must be a float32. A column of smaller steps is magnified."""
_MAGNIFIED_RANGE = 2**-26
LARGEST = 2**60
"""The square of a difference must be a float32."""


class Columns(NamedTuple):
    lowest: Array
    highest: Array
    last: Array
    middle: Array
    """Near the median. Each change of value is a step, from here or from the last if longer."""
    steps: Array
    log_step: Array
    """The mean over the steps."""
    rise: Array
    """The share of the changes that gave a new highest value, less that of new lowest ones."""
    gap: Array
    """The least change, which is about zero unless the column is discrete."""
    magnification: Array
    """What the model multiplies the column by. It is one, unless the values are tiny."""

    @property
    def scale(self) -> Array:
        """The typical step, or zero for a constant column. A 0/1 column's is 1, however rare."""
        return jnp.where(self.steps > 0, jnp.exp(self.log_step), 0)

    def moved(self, shift: Array) -> "Columns":
        positions = "lowest", "highest", "last", "middle"
        return self._replace(**{name: getattr(self, name) - shift for name in positions})

    def magnified(self, values: Array, which: slice) -> Array:
        return (values * self.magnification[which]).clip(-float(LARGEST), float(LARGEST))


def blank(width: int) -> Columns:
    return Columns._make([*np.zeros((len(Columns._fields) - 1, width)), np.ones(width)])


def admitted(columns: Columns, point: Array) -> Array:
    """The point, with each cell held to where it would double its column's range."""
    width = columns.highest - columns.lowest
    bounds = columns.lowest - width, columns.highest + width
    return once(jnp.where(width > 0, point.clip(*bounds), point))


def credit(columns: Columns, point: Array, admitted: Array) -> Array:
    """Each cell's weight: one, unless it would more than double its column's range.

    Then it adds only as much variance as a value that did double it. The range doubles too, so a
    lone glitch does no harm, and whatever recurs soon counts in full.
    """
    nearest = point.clip(columns.lowest, columns.highest)
    return jnp.where(admitted == point, 1, ((admitted - nearest) / (point - nearest)) ** 2)


def follow(columns: Columns, point: Array, admitted: Array, present: Array) -> Columns:
    step = jnp.abs(point - columns.last)
    counts = present & (step > _SMALLEST_STEP)
    rate = jnp.where(counts, _RECENCY / (columns.steps + _RECENCY), 0)
    log_step = log_of_positive(jnp.where(counts, jnp.maximum(step, abs(point - columns.middle)), 1))
    return columns._replace(
        lowest=jnp.minimum(columns.lowest, admitted),
        highest=jnp.maximum(columns.highest, admitted),
        last=jnp.where(present, point, columns.last),
        steps=jnp.minimum(columns.steps + counts, _MOST_STEPS),
        log_step=columns.log_step + rate * (log_step - columns.log_step),
        rise=columns.rise
        + rate * (jnp.sign(point - point.clip(columns.lowest, columns.highest)) - columns.rise),
        gap=jnp.where(counts & ((step < columns.gap) | (columns.steps == 0)), step, columns.gap),
    )


def recentred(columns: Columns, at_once: Array) -> Columns:
    """Move the middle toward the last row, by no more than a share of the scale."""
    reach = columns.scale * jnp.where(at_once, _FIRST_STEP, _MIDDLE_STEP)
    return columns._replace(
        middle=columns.middle + (columns.last - columns.middle).clip(-reach, reach)
    )


def magnify_tiny(columns: Columns) -> Columns:
    """To the rest of the model, such a column has so far been constant."""
    width = columns.highest - columns.lowest
    tiny = (width > 0) & (width < _SMALLEST_STEP)
    return columns._replace(
        lowest=jnp.where(tiny, columns.highest, columns.lowest),
        magnification=jnp.where(tiny, ratio(_MAGNIFIED_RANGE, width), 1) * columns.magnification,
    )


def is_outgrown(columns: Columns) -> Array:
    """Whether a magnified column has stopped being tiny, and nears what a float can hold."""
    vast = columns.highest - columns.lowest > float(LARGEST >> 16)
    return (vast & (columns.magnification > 1)).any()

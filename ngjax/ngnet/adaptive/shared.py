"""What the model holds besides its units."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax.ngnet.adaptive import (
    calibration,
    categories,
    columns,
    floor,
    prior,
    travel,
    trend,
    upheaval,
)
from ngjax.ngnet.adaptive.market import Market
from ngjax.ngnet.adaptive.order import Order
from ngjax.ngnet.adaptive.sharpness import Sharpness
from ngjax.ngnet.adaptive.view import PLACES, Funnel, View, Whole

MOST_ROWS = 10**6
"""Nothing that is scheduled by a count of rows changes after this."""
_RECENCY, _SLOWEST = 4.0, 1e-3
"""A mean of errors weighs the k-th row by about k cubed, and at most a thousand rows count."""
_OPENING = 3.0
"""Rows for each coefficient of a line, which all go to the first unit."""


class Clock(NamedTuple):
    rows: Array
    """Since the model last started afresh."""
    review: Array
    survey: Array
    """Rows until each is due."""

    def tick(self) -> "Clock":
        return Clock(jnp.minimum(self.rows + 1, MOST_ROWS), self.review - 1, self.survey - 1)

    @property
    def rate(self) -> Array:
        """Of the means of errors: it forgets the early ones, and never stops."""
        return jnp.maximum(_RECENCY / (jnp.maximum(self.rows - 1, 0) + _RECENCY), _SLOWEST)


class Shared(NamedTuple):
    columns: columns.Columns
    categories: categories.Categories | tuple[()]
    trend: trend.Trend
    view: View
    floor: floor.Floor
    prior: prior.Prior
    sharpness: Sharpness
    calibration: Array
    unrest: upheaval.Unrest
    travel: travel.Travel
    order: Order
    market: Market
    clock: Clock
    promise: Array
    """See `split.promise`."""
    wait: Array
    """See `split.usual_wait`."""
    cursor: Array
    """Where the search for a merge has got to."""

    @property
    def opens(self) -> Array:
        return self.clock.rows < _OPENING * (self.prior.dimension + 2)


def seen_inputs(input_dim: int, output_dim: int, widest: int) -> int:
    """How many inputs a unit has."""
    return input_dim if input_dim <= widest else min(input_dim, PLACES + output_dim)


def blank(input_dim: int, output_dim: int, seen: int, categorical: int) -> Shared:
    wide = seen < input_dim
    return Shared._make(
        [
            columns.blank(input_dim + output_dim),
            categories.blank(categorical, output_dim) if categorical else (),
            trend.blank(input_dim, output_dim, wide),
            Funnel.blank(input_dim, output_dim) if wide else Whole(),
            floor.blank(output_dim),
            prior.blank(seen, output_dim),
            Sharpness._make([0.0, 0.0]),
            calibration.blank(seen, output_dim),
            upheaval.blank(seen + output_dim),
            travel.blank(seen),
            Order._make([0.0, 0.0]),
            Market._make([0.0, 0.0]),
            Clock._make([0.0, 0.0, 0.0]),
            *(1.0, 1.0, 0.0),
        ]
    )

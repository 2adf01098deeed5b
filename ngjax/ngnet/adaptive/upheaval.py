"""Following a change of the whole: if most rows are surprising, it is not one unit's.

Then every unit in the region that those rows span is corrected, whether or not a row has reached
it: it is raised or lowered if that explains the errors, and else removed. The others stay.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import over_columns, ratio
from ngjax._gaussian.moments import Moments, absorb
from ngjax._xla.compiler import take
from ngjax.ngnet.adaptive.prior import Prior
from ngjax.ngnet.adaptive.unit import Kernel

_WINDOW = 40.0
"""Rows over which the unrest is judged: many more than a burst of glitches."""
_UPHEAVAL = 0.6
"""The share of surprising rows that means a change of the whole."""
_SPAN = 3.0
"""The region of the latest rows, in their deviations."""
_LEVEL = 9.0
"""A change is one of level if its squared mean is this many times its variance."""


class Unrest(NamedTuple):
    share: Array
    """Of the latest rows that were surprising."""
    rows: Moments
    """Of the latest surprising rows' inputs and errors, column by column."""

    @property
    def is_upheaval(self) -> Array:
        return self.share > _UPHEAVAL


def blank(width: int) -> Unrest:
    return Unrest._make([0.0, Moments._make(np.zeros((2, width)))])


def follow(unrest: Unrest, x: Array, error: Array, surprising: Array, weight: Array) -> Unrest:
    rate = weight / _WINDOW
    share = unrest.share + rate * (surprising - unrest.share)
    # Twice their share, so that stray surprises from before a change are soon forgotten.
    say = jnp.minimum(ratio(2 * surprising * rate, share), 1)
    return Unrest(share, absorb(unrest.rows, jnp.concatenate([x, error]), say))


def is_within(kernels: Kernel, unrest: Unrest, prior: Prior, swept: Array) -> Array:
    """Across units: whether the latest surprising rows surround the centre.

    Along a `swept` column the rows are at one end of the units that they belong to.
    """
    n = len(prior.widths)
    reach = _SPAN * jnp.sqrt(unrest.rows.variances[:n] + prior.widths * (1 / _SPAN**2 + swept[:n]))

    def outside(column: Array | int) -> Array:
        offset = jnp.abs(kernels.centre[column] - take(unrest.rows.mean, column))
        return (offset > take(reach, column)).astype(offset.dtype)

    return over_columns(outside, n) == 0


def level_shift(unrest: Unrest, input_dim: int) -> Array:
    """How far each target has moved up or down, if that is all that it has done."""
    mean, variances = unrest.rows.mean[input_dim:], unrest.rows.variances[input_dim:]
    return jnp.where(unrest.is_upheaval & (mean**2 > _LEVEL * variances), mean, 0)

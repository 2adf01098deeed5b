"""What the order of the rows says about their worth."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import ratio, total
from ngjax._units import once
from ngjax.ngnet.adaptive.prior import Prior

_APART = 2.0
"""A row is at a new place once its squared step is half of a typical unit's variance."""
_LONGEST_STAY = 10**6


class Travel(NamedTuple):
    x: Array
    """The last row's."""
    stay: Array
    """About how many of the latest rows were at one place."""
    creeping: Array
    """The share of rows that were near the one before."""

    @property
    def worth(self) -> Array:
        """Of the last row: k rows at one place together count as about the root of k."""
        return 1 / jnp.sqrt(self.stay)


def blank(input_dim: int) -> Travel:
    return Travel._make([np.zeros(input_dim), 0.0, 0.0])


def follow(old: Travel, x: Array, prior: Prior, rate: Array) -> tuple[Travel, Array]:
    """Also the row's novelty: near zero at a standstill, and one on the move."""
    distance = _APART * total((x - old.x) ** 2 * ratio(1, prior.widths))
    apart = once(jnp.where(distance < prior.dimension, distance / prior.dimension, 1))
    stay = jnp.minimum((1 - apart) * old.stay + 1, _LONGEST_STAY)
    creeping = old.creeping + rate * ((apart < 1) - old.creeping)
    return Travel(x, stay, creeping), jnp.minimum(apart * stay, 1)

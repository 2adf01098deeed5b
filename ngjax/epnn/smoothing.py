"""Learning how much to blur each column, so that no kernel is spent on an irrelevant one.

Between reviews the rows vote with the slope of their log likelihood. A review moves each
column's smoothing by the significance of the vote, not by its size, which depends on the data.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax.epnn.prior import inverse_root
from ngjax.epnn.sample import zeros

_RATE, _LONGEST_STEP = 0.4, 1.5
_BOUNDS = (0.001, 0.5)
_HOPELESS = 0.3


class Votes(NamedTuple):
    sums: Array
    squares: Array


def blank(input_dim: int) -> Votes:
    return Votes(zeros(input_dim), zeros(input_dim))


def cast(votes: Votes, vote: Array) -> Votes:
    vote = jnp.where(jnp.isfinite(vote**2), vote, 0)
    return Votes(votes.sums + vote, votes.squares + vote**2)


def adapt(smoothing: Array, votes: Votes) -> Array:
    step = jnp.clip(_RATE * votes.sums * inverse_root(votes.squares), -_LONGEST_STEP, _LONGEST_STEP)
    smoothing = jnp.clip(smoothing * jnp.exp(step), *_BOUNDS)
    # To blur every column is to have found nothing, and would hide finer structure for good.
    return jnp.where(smoothing.min() > _HOPELESS, _BOUNDS[0], smoothing)

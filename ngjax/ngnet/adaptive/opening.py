"""The first rows, which come before any column has a scale.

They go in turn to two units. A wild value spoils only one, which is then dropped.
"""

import jax.numpy as jnp
from jax import Array

from ngjax.ngnet.adaptive.expectation import Expectation
from ngjax.units import Pool, Unit

_SPOILED = 400.0
"""The ratio of variances that two halves of one sample do not reach by chance."""


def length(input_dim: int) -> int:
    return 3 * (input_dim + 2)


def deal(units: Pool, expected: Expectation, step: Array, opening: Array) -> Expectation:
    """While `opening`, give the whole row to the unit whose turn it is."""
    turn = jnp.minimum((step - 1) & 1, units.count - 1)

    def claim(_: object, responsibility: Array, gate: Array, slots: Array) -> tuple[Array, Array]:
        dealt = (slots == turn).astype(gate.dtype)
        return jnp.where(opening, dealt, responsibility), jnp.where(opening, 0, gate)

    claims = expected.claims
    responsibility, gate = units.across(claim, claims.responsibility, claims.gate, units.slots)
    return expected._replace(
        claims=claims._replace(responsibility=responsibility, gate=gate),
        total_responsibility=jnp.where(opening, 1, expected.total_responsibility),
    )


def excess(first: Unit, second: Unit) -> Array:
    """The largest ratio of the first unit's variance in a column to the second's."""
    ours, theirs = (unit.statistics.moments.variances for unit in (first, second))
    return jnp.where(theirs > 0, ours / theirs, 0).max()


def spoiled(first: Unit, second: Unit) -> tuple[Array, Array]:
    """Whether one of the two units holds a wild value, and whether that is the first."""
    ours, theirs = excess(first, second), excess(second, first)
    return jnp.maximum(ours, theirs) > _SPOILED, ours > theirs

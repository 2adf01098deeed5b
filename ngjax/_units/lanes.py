"""Reductions over the units of a block, in forms that LLVM vectorises.

LLVM writes a short loop with a light body out as scalar code, and does no better with a
reduction to a scalar. So a block is reduced to one vector's width, and that at the end by hand.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from ngjax._units.layout import Record
from ngjax._units.pool import BLOCK, ArgMax, Count, Dot, Max, Min, Reduction, Sum
from ngjax._xla.compiler import alone, reduced, select, stored, traced_once
from ngjax._xla.elementary import larger, smaller

_VECTOR = 16
_WORD = 32
_NOWHERE = 1 << 30
Combine = Callable[[Array, Array], Array]
Running = Record
"""A reduction so far: an array, or for an `ArgMax` the best of each lane and their slots."""
Live = Callable[[], Array]
"""Reads a block's active mask where it is used: XLA would copy one that was shared."""


def numbers() -> Array:
    return jnp.arange(BLOCK, dtype=jnp.int32)


_RULES: dict[type, tuple[Combine, float]] = {
    Sum: (lax.add, 0),
    Dot: (lax.add, 0),
    Min: (smaller, jnp.inf),
    Max: (larger, -jnp.inf),
    ArgMax: (larger, -jnp.inf),
}
"""How each reduction combines two values, and the value that changes nothing."""


def _to_scalar(combine: Combine, values: Array) -> Array:
    while (half := values.shape[-1] // 2) > 0:
        values = combine(*lax.split(values, (half, half), values.ndim - 1))
    return values[..., 0]


def _to_vector(combine: Combine, values: Array, neutral: float) -> Array:
    vectors = values.reshape(*values.shape[:-1], -1, _VECTOR)
    return reduced(combine, vectors, neutral, (values.ndim - 1,))


@traced_once
def vectorised(values: Array, index: Array) -> Array:
    """The same values, by a test that never passes and makes a copy's loop heavy enough."""
    places = lax.broadcasted_iota(jnp.int32, values.shape, values.ndim - 1)
    never = places ^ index > jnp.iinfo(jnp.int32).max - index
    return jnp.where(never, jnp.ones_like(values), values)


def begin(reduction: Reduction) -> Running:
    """The running total for one reduction of `Pool.across`: a vector, until `finish`."""
    if isinstance(reduction, Count):
        return jnp.int32(0)
    values, neutral = reduction.values, _RULES[type(reduction)][1]
    width = BLOCK if isinstance(reduction, ArgMax) else _VECTOR
    start = jnp.full((*values.shape[:-1], width), neutral, values.dtype)
    return (start, jnp.zeros(BLOCK, jnp.int32)) if isinstance(reduction, ArgMax) else start


def accumulate(reduction: Reduction, so_far: Running, block: Array, live: Live) -> Running:
    if isinstance(reduction, Count):
        return so_far + count(reduction.values & live())
    (combine, neutral), values = _RULES[type(reduction)], reduction.values
    if isinstance(reduction, Dot):  # the test on the weights makes the loop heavy enough
        products = jnp.where(reduction.weights > 0, reduction.weights * values, 0)
        return so_far + _to_vector(combine, products, neutral)

    def fold() -> Running:
        if isinstance(reduction, ArgMax):
            return select(
                (values > so_far[0]) & live(), (values, block * BLOCK + numbers()), so_far
            )
        masked = jnp.where(jnp.broadcast_to(live(), values.shape), values, neutral)
        return combine(so_far, _to_vector(combine, masked, neutral))

    return alone(fold)  # with the values' own arithmetic fused in, it would be scalar code


def finish(reduction: Reduction, so_far: Running) -> Running:
    if isinstance(reduction, Count):
        return so_far
    combine, neutral = _RULES[type(reduction)]
    if not isinstance(reduction, ArgMax):
        return stored(_to_scalar(combine, so_far))

    def first_of_the_best() -> Running:
        top = _to_scalar(combine, _to_vector(combine, so_far[0], neutral))
        places = jnp.where(so_far[0] == top, so_far[1], _NOWHERE)
        return top, _to_scalar(lax.min, _to_vector(lax.min, places, _NOWHERE))

    return alone(first_of_the_best)


@traced_once
def to_bits(mask: Array) -> tuple[Array, Array]:
    """A block's mask as a low and a high word."""
    bits = jnp.where(mask, 1 << (numbers() & (_WORD - 1)), 0)
    return tuple(bits.reshape(2, _WORD).sum(1, jnp.int32))


def count(mask: Array) -> Array:
    low, high = to_bits(mask)
    return lax.population_count(low) + lax.population_count(high)


@traced_once
def pop_lowest(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The first lane of a mask, and the mask without it."""
    word = jnp.where(low != 0, low, high)
    lane = jnp.where(low != 0, _WORD - 1, 2 * _WORD - 1) - lax.clz(word & -word)
    return lane, low & (low - 1), jnp.where(low != 0, high, high & (high - 1))

"""Reductions over the units of a block, in forms that LLVM vectorises.

LLVM writes a short loop with a light body out as scalar code, and does no better with a
reduction to a scalar. So a block is reduced to one vector's width, and that at the end by hand.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax.compiler import alone, overwrite
from ngjax.gaussian.linalg import LIBRARY_SIZE
from ngjax.units.pool import BLOCK, ArgMax, Max, Sum

_VECTOR = 8
_WORD = 32
Combine = Callable[[Array, Array], Array]
Live = Callable[[], Array]
"""Reads a block's active mask where it is used: XLA would copy one that was shared."""


def numbers() -> Array:
    return jnp.arange(BLOCK, dtype=jnp.int32)


def _larger(first: Array, second: Array) -> Array:
    return lax.select(second > first, second, first)  # one instruction, unlike jnp.maximum


def _to_scalar(combine: Combine, values: Array) -> Array:
    while (half := values.shape[-1] // 2) > 0:
        values = combine(*lax.split(values, (half, half), values.ndim - 1))
    return values[..., 0]


def _fold(combine: Combine, so_far: Array, values: Array, live: Live, neutral: float) -> Array:
    def safely(first: Array, second: Array) -> Array:  # is never handed to a library kernel
        return jnp.where(second == neutral, first, combine(first, second))

    def fold() -> Array:
        masked = jnp.where(jnp.broadcast_to(live(), values.shape), values, neutral)
        vectors = masked.reshape(*values.shape[:-1], -1, _VECTOR)
        reducer = combine if values.size < LIBRARY_SIZE else safely
        start = np.array(neutral, values.dtype)
        return combine(so_far, lax.reduce(vectors, start, reducer, (values.ndim - 1,)))

    return alone(fold)  # with the values' own arithmetic fused in, it would be scalar code


def vectorised(values: Array, index: Array) -> Array:
    """The same values, by a test that never passes and makes a copy's loop heavy enough."""
    places = lax.broadcasted_iota(jnp.int32, values.shape, values.ndim - 1)
    never = places ^ index > jnp.iinfo(jnp.int32).max - index
    return jnp.where(never, jnp.ones_like(values), values)


def begin(output: Any, active: Array, filler: int) -> Any:
    """The running total for one output of `Pool.across`.

    Columns differ in their `filler`, or XLA would fill one and copy it to the others.
    """
    match output:
        case Sum(values):
            return jnp.zeros((*values.shape[:-1], _VECTOR), values.dtype)
        case Max(values):
            return jnp.full((*values.shape[:-1], _VECTOR), -jnp.inf, values.dtype)
        case ArgMax(values):
            return begin(Max(values), active, filler), begin(values, active, filler)
    shape = (len(active), *output.shape)
    column = jnp.where(active < 0, active, filler).astype(output.dtype)  # a fill is scalar code
    return jnp.broadcast_to(jnp.expand_dims(column, range(1, output.ndim)), shape)


def accumulate(output: Any, so_far: Any, block: Array, live: Live) -> Any:
    match output:
        case Sum(values):
            return _fold(lax.add, so_far, values, live, 0)
        case Max(values):
            return _fold(_larger, so_far, values, live, -jnp.inf)
        case ArgMax(values):
            top, column = so_far
            return accumulate(Max(values), top, block, live), accumulate(
                values, column, block, live
            )
    return overwrite(so_far, (block,), vectorised(output, block)[None])


def finish(output: Any, so_far: Any) -> Any:
    """An `ArgMax` gives its largest value and its column, in which to find the slot."""
    match output:
        case Sum():
            return _to_scalar(lax.add, so_far)
        case Max():
            return _to_scalar(_larger, so_far)
        case ArgMax():
            return _to_scalar(_larger, so_far[0]), so_far[1]
    return so_far


def to_bits(mask: Array) -> tuple[Array, Array]:
    """A block's mask as a low and a high word."""
    bits = jnp.where(mask, 1 << (numbers() & (_WORD - 1)), 0)
    return tuple(bits.reshape(2, _WORD).sum(1, jnp.int32))


def pop_lowest(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The first lane of a mask, and the mask without it."""
    word = jnp.where(low != 0, low, high)
    lane = jnp.where(low != 0, _WORD - 1, 2 * _WORD - 1) - lax.clz(word & -word)
    return lane, low & (low - 1), jnp.where(low != 0, high, high & (high - 1))

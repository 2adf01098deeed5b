"""Linear algebra on one small matrix, from elementwise operations only (see `compiler`)."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax._xla.compiler import (
    alone,
    finished,
    in_kernel,
    overwrite,
    reduced,
    repeat,
    stored,
    take,
    traced_once,
    window,
)
from ngjax._xla.elementary import larger, log_of_positive, smaller

T = TypeVar("T")

_UNROLLED = 4
"""Loops of at most this many steps are written out."""
_SHORT = 32
"""LLVM vectorises a loop of at most this length only if its body is long."""


def _steps(count: int, body: Callable[[Array | int, T], T], carry: T) -> T:
    if count > _UNROLLED:
        return repeat(count, body, carry)
    for index in range(count):
        carry = body(index, carry)
    return carry


def _row(matrix: Array, index: Array | int) -> Array:
    return matrix[index] if isinstance(index, int) else take(matrix, index)


def _column(matrix: Array, index: Array | int) -> Array:
    if isinstance(index, int):
        return matrix[:, index]
    return window(matrix, (0, index), (len(matrix), 1))[:, 0]


def total(values: Array, axis: int | None = None) -> Array:
    """`jnp.sum`, in a form that XLA never hands to a library kernel."""
    axes = tuple(range(values.ndim)) if axis is None else (axis % values.ndim,)
    if len(axes) == 1 and 0 < values.shape[axes[0]] <= _UNROLLED:
        return reduce(lax.add, jnp.unstack(values, axis=axes[0]))
    return reduced(lax.add, values, 0, axes)


def highest(values: Array) -> Array:
    """Of a vector. It passes over NaN, and shares its comparison with the pools'."""
    return reduced(larger, values, -jnp.inf, (0,))


def lowest(values: Array) -> Array:
    return reduced(smaller, values, jnp.inf, (0,))


def place_of_highest(values: Array) -> Array:
    """The first, as an int32."""
    places = jnp.arange(len(values), dtype=jnp.int32)
    last = len(values) - 1
    return reduced(lax.min, jnp.where(values == stored(highest(values)), places, last), last, (0,))


def over_columns(term: Callable[[Array | int], Array], count: int) -> Array:
    """Across units: the sum of `term(column)`, written out unless that would be slow to compile."""
    if count <= _UNROLLED:
        return reduce(jnp.add, map(term, range(count)))
    if count <= _SHORT:
        return alone(lambda: reduce(jnp.add, map(term, range(count))))
    return alone(lambda: repeat(count - 1, lambda i, so_far: so_far + term(i + 1), term(0)))


def outer(left: Array, right: Array) -> Array:
    return left[:, None] * right[None, :]


def matvec(matrix: Array, vector: Array) -> Array:
    return total(matrix * vector[None, :], axis=1)


@traced_once
def combine_rows(weights: Array, matrix: Array) -> Array:
    """`weights @ matrix`, over the first `len(weights)` rows."""
    if len(weights) > _SHORT:
        return total(weights[:, None] * matrix[: len(weights)], axis=0)
    return sum((weights[i] * matrix[i] for i in range(1, len(weights))), weights[0] * matrix[0])


@traced_once
def matmul(left: Array, right: Array) -> Array:
    product = jnp.zeros((len(left), right.shape[1]), left.dtype)

    def add_term(index: Array | int, product: Array) -> Array:
        return product + outer(_column(left, index), _row(right, index))

    def fill_row(index: Array | int, product: Array) -> Array:
        weights = stored(_row(left, index))
        return overwrite(product, (index,), stored(combine_rows(weights, right))[None])

    if not _UNROLLED < len(right) <= _SHORT:
        return _steps(len(right), add_term, product)
    right = stored(right)
    return fill_row(0, product) if len(left) == 1 else repeat(len(left), fill_row, product)


def diagonal(matrix: Array) -> Array:
    size = len(matrix)
    return lax.slice(matrix.reshape(-1), (0,), (size * size,), (size + 1,))


def diagonal_matrix(values: Array) -> Array:
    return jnp.where(jnp.eye(len(values), dtype=bool), values[None, :], 0)


class Factors(NamedTuple):
    """A Gaussian over (x, y), factorised as p(x) p(y | x)."""

    whitening: Array
    """(N, N), lower triangular: the inverse Cholesky factor of the covariance of x."""
    log_determinant: Array
    """Of the covariance of x."""
    slopes: Array
    """(D, N): the regression of y on x."""
    residual: Array
    """(D, D): the covariance of y given x."""


def factorise(covariance: Array, input_dim: int, floor: Array) -> Factors:
    """Factorise `covariance + diag(floor)`, whose first `input_dim` variables are x.

    This is Gaussian elimination in place: each column that is cleared makes room for a column of
    the inverse factor. No pivot falls below its `floor`, whatever rounding has done.
    """
    if _UNROLLED < len(covariance) <= _SHORT:
        return _factorise_by_rows(covariance, input_dim, floor)
    index, floor = jnp.arange(len(covariance), dtype=jnp.int32), stored(floor)

    def eliminate(k: Array | int, matrix: Array) -> Array:
        pivot = larger(_row(floor, k), _row(_row(matrix, k), k))
        multiples = jnp.where(index > k, _column(matrix, k), 0) / pivot
        cleared = (index > k)[:, None] & (index == k)[None, :]
        rest = matrix - outer(multiples, _row(matrix, k))
        return stored(jnp.where(cleared, -multiples[:, None], rest))

    n = input_dim
    matrix = _steps(n, eliminate, stored(covariance + diagonal_matrix(floor)))
    pivots = larger(floor, diagonal(matrix))[:n]
    unit_lower = jnp.where(jnp.eye(n, dtype=bool), 1, jnp.tril(matrix[:n, :n]))
    return Factors(
        whitening=unit_lower / jnp.sqrt(pivots)[:, None],
        log_determinant=total(log_of_positive(pivots)),
        slopes=-matrix[n:, :n],
        residual=matrix[n:, n:],
    )


def _factorise_by_rows(covariance: Array, n: int, floor: Array) -> Factors:
    """Eliminate `[covariance, identity]` a whole row at a time: faster for `_SHORT` rows."""
    size, dtype = len(covariance), covariance.dtype
    identity = jnp.eye(size, n + -(size + n) % 8, dtype=dtype)  # padded to whole vectors

    def eliminate(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix, precisions = carry  # a precision is zero until its row is finished
        multiples = finished(lambda: (_column(matrix, k) * precisions)[:n])
        row = finished(lambda: take(matrix, k) - combine_rows(multiples, matrix))
        precision = 1 / larger(take(floor, k), take(row, k))
        return overwrite(matrix, (k,), row[None]), overwrite(precisions, (k,), precision[None])

    start = jnp.concatenate([covariance + diagonal_matrix(floor), identity], axis=1)
    matrix, precisions = repeat(size, eliminate, (start, jnp.zeros(size, dtype)))
    scales = finished(lambda: jnp.sqrt(precisions[:n]))
    return Factors(
        whitening=matrix[:n, size : size + n] * scales[:, None],
        log_determinant=-total(log_of_positive(precisions[:n])),
        slopes=-matrix[n:, size : size + n],
        residual=matrix[n:, n:size],
    )


def top_eigenvector(symmetric: Array, squarings: int) -> Array:
    """The unit eigenvector whose eigenvalue is largest in size, with its largest entry positive.

    Squaring is power iteration that doubles its progress at each step and needs no first guess.
    """
    tiny = jnp.finfo(symmetric.dtype).tiny

    def square(_: Array, matrix: Array) -> Array:
        matrix = matrix / (total(jnp.abs(matrix)) + tiny)
        return matmul(matrix, matrix)

    projector = repeat(squarings, square, symmetric)
    projector += tiny * jnp.eye(len(projector), dtype=projector.dtype)
    vector = take(projector, place_of_highest(diagonal(projector)))
    vector /= total(jnp.abs(vector))
    return vector / jnp.sqrt(total(vector**2))


@traced_once
def ratio(above: Array | float, below: Array) -> Array:
    """`above / below`, or zero where `below` is."""
    divide = jnp.divide if in_kernel() else _quotient
    return jnp.where(below > 0, divide(above, jnp.where(below > 0, below, 1)), 0)


@jax.custom_jvp
def _quotient(above: Array | float, below: Array) -> Array:
    return above / below


@_quotient.defjvp
def _quotient_slope(values: tuple[Array, Array], moves: tuple[Array, Array]) -> tuple[Array, Array]:
    """JAX's own rule divides by the square of `below`, which can round to zero."""
    result = _quotient(*values)
    return result, (moves[0] - result * moves[1]) / values[1]


def conjugate_gradients(
    pull: Callable[[Array], Array],
    product: Callable[[Array], Array],
    scales: Array,
    start: Array,
    steps: int,
) -> Array:
    """Step each row of `start` toward a zero of `pull`, whose derivative is minus `product`.

    `scales` are one over that matrix's diagonal, and zero for entries that are to stay.
    """

    def step(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        solution, direction, last = carry
        slope = pull(solution)
        size = total(scales * slope**2, axis=-1)[..., None]
        direction = scales * slope + ratio(size, last) * direction
        gain, cost = (total(direction * part, axis=-1) for part in (slope, product(direction)))
        return solution + ratio(gain, cost)[..., None] * direction, direction, size

    nothing = jnp.zeros_like(start)
    solution = repeat(steps, step, (start, nothing, nothing[..., :1]))[0]
    return jnp.where(jnp.isfinite(solution), solution, 0)

"""The part of a kernel that every row reads: whitening and, for regression, the local model.

Both are affine in x and are stored together. A narrow projection keeps only its nonzero terms
and is applied by one written-out expression. LLVM stops vectorising that at about 250 terms, so
a wide one is a full matrix, applied column by column.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._gaussian.linalg import Factors, matvec
from ngjax._xla.compiler import alone, take

_WRITTEN_OUT = 200
_FEW_ROWS = 4
_REPEATABLE = 12
"""So few terms cost less to compute again for each use than to store."""


def _columns_by_row(input_dim: int, output_dim: int) -> list[int]:
    return [*range(1, input_dim + 1), *[input_dim] * output_dim]


def projection_shape(input_dim: int, output_dim: int) -> tuple[int, ...]:
    terms = sum(1 + columns for columns in _columns_by_row(input_dim, output_dim))
    return (terms,) if terms <= _WRITTEN_OUT else (input_dim + 1, input_dim + output_dim)


def make_projection(factors: Factors, mean: Array) -> Array:
    """The projection of a Gaussian with these factors and this mean of (x, y)."""
    input_dim = len(factors.whitening)
    matrix = jnp.concatenate([factors.whitening, factors.slopes])
    at_centre = jnp.where(jnp.arange(len(mean)) < input_dim, 0, mean)
    offsets = at_centre - matvec(matrix, mean[:input_dim])
    return pack(offsets, matrix)


def pack(offsets: Array, matrix: Array) -> Array:
    """The projection `offsets + matrix @ x`, whose first N rows are lower triangular."""
    input_dim, output_dim = matrix.shape[1], len(matrix) - matrix.shape[1]
    affine = jnp.concatenate([offsets[:, None], matrix], axis=1)
    if _is_full(input_dim, output_dim):
        return affine.T
    if len(matrix) <= _FEW_ROWS:  # XLA makes a loop of a gather
        lengths = enumerate(_columns_by_row(input_dim, output_dim))
        return jnp.concatenate([affine[row, : 1 + length] for row, length in lengths])
    used = np.flatnonzero(_used(input_dim, output_dim))
    return affine.reshape(-1).at[used].get(mode="promise_in_bounds")


def unpack(projection: Array, input_dim: int, output_dim: int = 0) -> tuple[Array, Array]:
    """One unit's offsets and matrix."""
    if projection.ndim == 2:
        return projection[0], projection[1:].T
    used = _used(input_dim, output_dim)
    places = np.cumsum(used).reshape(used.shape) - 1
    affine = jnp.where(used, projection.at[places].get(mode="promise_in_bounds"), 0)
    return affine[:, 0], affine[:, 1:]


def translate(projection: Array, of_inputs: Array, of_outputs: Array) -> Array:
    """The projection of the Gaussian whose mean is less by these shifts."""
    offsets, matrix = unpack(projection, len(of_inputs), len(of_outputs))
    offsets += matvec(matrix, of_inputs) - jnp.pad(of_outputs, (len(of_inputs), 0))
    return pack(offsets, matrix)


def _used(input_dim: int, output_dim: int) -> np.ndarray:
    return np.arange(input_dim + 1) <= np.array(_columns_by_row(input_dim, output_dim))[:, None]


def project(projections: Any, x: Array, output_dim: int = 0) -> tuple[Array, list[Array]]:
    """Across units: the squared Mahalanobis distance of x, and each output's local prediction."""
    n = len(x)

    def distance(whitened: Iterable[Array]) -> Array:
        return bounded(reduce(jnp.add, (row**2 for row in whitened)))

    if _is_full(n, output_dim):
        rows = alone(lambda: _by_column(projections, x))
        return alone(lambda: distance(rows[:n])), list(rows[n:])
    means = local_means(projections, x, output_dim)
    return _shared(projections, lambda: distance(_written_out(projections, x, range(n)))), means


def local_means(projections: Any, x: Array, output_dim: int) -> list[Array]:
    """The second result of `project`."""
    if _is_full(n := len(x), output_dim):
        return project(projections, x, output_dim)[1]

    def mean(row: int) -> Array:
        return _shared(projections, lambda: _written_out(projections, x, [row])[0])

    return [mean(n + output) for output in range(output_dim)]


def _is_full(input_dim: int, output_dim: int) -> bool:
    return len(projection_shape(input_dim, output_dim)) == 2


def _shared(projections: Any, compute: Callable[[], Array]) -> Array:
    return compute() if len(projections) <= _REPEATABLE else alone(compute)


def _written_out(projections: Any, x: Array, rows: Sequence[int]) -> list[Array]:
    columns, cells = _columns_by_row(len(x), max(rows) + 1 - len(x)), jnp.unstack(x)

    def affine(row: int) -> Array:
        start = sum(columns[:row]) + row
        terms = (projections[start + 1 + column] * cells[column] for column in range(columns[row]))
        return sum(terms, projections[start])

    return [*map(affine, rows)]


def _by_column(projections: Any, x: Array) -> Array:
    def add_column(column: Array, flat: Array) -> Array:
        column = jnp.int32(column)
        return flat + projections[column + 1].reshape(-1) * take(x, column)

    first = add_column(jnp.int32(0), projections[0].reshape(-1))
    flat = lax.fori_loop(1, len(x), add_column, first, unroll=4)
    return flat.reshape(projections.shape[1], -1)


def bounded(square: Array) -> Array:
    """A squared distance kept finite, so that the farthest row still has a nearest unit."""
    ceiling = jnp.finfo(square.dtype).max / 16
    return jnp.where(square < ceiling, square, ceiling)

"""Host rows cut or padded to one length, so that any number of them shares one program."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import jax
import numpy as np
from numpy.typing import DTypeLike

from ngjax._engine.arguments import Float64Words, as_words

T = TypeVar("T")

_ON_HOST = frozenset({np.ndarray, np.float64, np.float32, np.int64, float, int, type(None)})


def spans(length: int, chunk: int) -> Iterator[slice]:
    """The rows of each chunk. No rows make one empty chunk, which gives the results' shapes."""
    for start in range(0, max(length, 1), chunk):
        yield slice(start, min(start + chunk, length))


def padded(rows: np.ndarray, length: int, dtype: DTypeLike | None = None) -> np.ndarray:
    """A copy of `rows`, followed by zeros."""
    result = np.empty((length, *rows.shape[1:]), dtype or rows.dtype)
    result[: len(rows)], result[len(rows) :] = rows, 0
    return result


def padded_words(rows: np.ndarray, chunk: int) -> Float64Words:
    return as_words(padded(rows, chunk, np.float64))


def joined(parts: Sequence[T], length: int) -> T:
    """The chunks' results as NumPy arrays, without the padding."""

    def join(*columns: jax.Array) -> np.ndarray:
        *whole, last = map(np.asarray, columns)
        return np.concatenate([*whole, last[: length - len(whole) * len(last)]])

    return jax.tree.map(join, *parts)


def cutting(*columns: object) -> AbstractContextManager[object]:
    """Rows that are JAX arrays are on the CPU, so cutting them up moves nothing to a device."""
    for column in columns:
        if type(column) not in _ON_HOST and isinstance(column, jax.Array):  # a slow test
            return jax.transfer_guard("allow")
    return nullcontext()

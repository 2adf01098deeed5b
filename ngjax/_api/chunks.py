"""Host rows cut or padded to one length, so that any number of them shares one program."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import jax
import numpy as np
from numpy.typing import DTypeLike

from ngjax._engine.arguments import Float64Words, as_words, real_numbers

T = TypeVar("T")

_PLAIN = frozenset({np.ndarray, np.float64, np.float32, np.int64, np.int32, float, int})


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


def on_host(name: str, values: object) -> np.ndarray:
    """`real_numbers`, of values that may be a JAX array on the CPU."""
    if type(values) in _PLAIN and (array := np.asarray(values)).dtype.kind in "fi":
        return array
    with cutting(values):
        return real_numbers(name, values)


def cutting(*columns: object) -> AbstractContextManager[object]:
    """Rows that are JAX arrays are on the CPU, so cutting them up moves nothing to a device."""
    on_device = any(isinstance(column, jax.Array) for column in columns)
    return jax.transfer_guard("allow") if on_device else nullcontext()

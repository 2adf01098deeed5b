"""Calls that learn a few host rows, where each argument and result takes JAX a microsecond or two.

The settings travel in the same array as the rows, and do not come back.
"""

from functools import partial
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._engine.arguments import Float64Words, precise
from ngjax._engine.origin import Precise
from ngjax._engine.state import Shape, State
from ngjax._xla.programs import Program

T = TypeVar("T")
Arrays = tuple[Array, Array, Array, Array]

_WORD = np.dtype("<u4")


class Frame(NamedTuple):
    """What is static in a state."""

    config: jax.tree_util.PyTreeDef
    shape: Shape


def arrays_of(state: State) -> Arrays:
    return state.kernels, state.statistics, state.shared, state.counters


def with_arrays(state: State, arrays: Arrays) -> State:
    new = object.__new__(State)  # a frozen dataclass takes a microsecond to set its own fields
    fields = vars(new)
    fields.update(vars(state))
    fields["kernels"], fields["statistics"], fields["shared"], fields["counters"] = arrays
    return new


class ShortCall(Generic[T]):
    """A program that begins with `received`, for states of one shape and configuration.

    It gives the arrays of a state, and a result.
    """

    def __init__(self, program: Program[tuple[Arrays, T]], state: State, count: int) -> None:
        leaves, structure = jax.tree.flatten(state.config)
        with jax.transfer_guard("allow"):
            self.blank = np.array([*np.zeros(count), *map(np.asarray, leaves)], np.float64)
            """Copy it, and fill the `count` zeros. The settings follow them."""
        frame = Frame(structure, state.shape)
        self._at_once, self._anywhere = program.at_once(frame=frame), partial(program, frame=frame)

    @staticmethod
    def of(program: Program[tuple[Arrays, T]], state: State, count: int) -> "ShortCall[T]":
        known, key = state.config.memo, (program, state.shape, count)
        return known.get(key) or known.setdefault(key, ShortCall(program, state, count))

    def run(self, state: State, numbers: np.ndarray, at_once: bool = True) -> tuple[State, T]:
        program = self._at_once if at_once else self._anywhere
        arrays, result = program(arrays_of(state), numbers.view(_WORD))
        return with_arrays(state, arrays), result


def received(arrays: Arrays, words: Array, frame: Frame) -> tuple[State, Precise]:
    """The state, and the numbers that the caller filled."""
    numbers = precise("rows", Float64Words(words.reshape(-1, 2)), arrays[0].dtype)
    count = len(numbers.high) - frame.config.num_leaves
    high, low = numbers.columns(slice(count, None))
    config = frame.config.unflatten(jnp.where(jnp.isinf(high), high, high + low))
    return State(*arrays, config, frame.shape), numbers.columns(slice(count))

"""Calls that learn a few host rows, where each argument and result takes JAX a microsecond or two.

The settings travel in the same array as the rows, and do not come back.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._engine.arguments import Float64Words, as_words, precise
from ngjax._engine.origin import Precise
from ngjax._engine.state import Shape, State
from ngjax._xla.programs import Program

T = TypeVar("T")
Arrays = tuple[Array, Array, Array, Array]


class Frame(NamedTuple):
    """What is static in a state."""

    config: jax.tree_util.PyTreeDef
    shape: Shape


def arrays_of(state: State) -> Arrays:
    return state.kernels, state.statistics, state.shared, state.counters


def with_arrays(state: State, arrays: Arrays) -> State:
    return State(*arrays, state.config, state.shape)


def blank_numbers(state: State, count: int) -> np.ndarray:
    """Zeros, for the caller to fill, followed by the settings."""
    settings = state.config.flat[0]
    numbers = np.zeros(count + len(settings))
    numbers[count:] = settings
    return numbers


def call(
    program: Program[tuple[Arrays, T]], state: State, numbers: np.ndarray, *, at_once: bool
) -> tuple[State, T]:
    """Run a program that begins with `received`, and gives the arrays of a state and a result."""
    run = program.at_once if at_once else program
    frame = Frame(state.config.flat[1], state.shape)
    arrays, result = run(arrays_of(state), as_words(numbers), frame=frame)
    return with_arrays(state, arrays), result


def received(arrays: Arrays, words: Float64Words, frame: Frame) -> tuple[State, Precise]:
    """The state, and the numbers that the caller filled."""
    numbers = precise("rows", words, arrays[0].dtype)
    count = len(numbers.high) - frame.config.num_leaves
    high, low = numbers.columns(slice(count, None))
    config = frame.config.unflatten(jnp.where(jnp.isinf(high), high, high + low))
    return State(*arrays, config, frame.shape), numbers.columns(slice(count))

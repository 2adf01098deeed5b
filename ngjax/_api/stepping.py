"""Programs that learn and answer in turn, for callers on the host who would pay for each call."""

from collections.abc import Callable
from operator import add

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._api import chunks, short_calls
from ngjax._api.learning import replay
from ngjax._api.offsets import without_offset
from ngjax._api.prediction import predict, predict_distribution, predict_proba
from ngjax._api.short_calls import Arrays, Frame, ShortCall, arrays_of, with_arrays
from ngjax._engine.arguments import Float64Words, precise
from ngjax._engine.origin import Precise
from ngjax._engine.state import State
from ngjax._xla.platforms import runs_on_one_cpu
from ngjax._xla.programs import Program

_BLOCK = 1024
"""Rows in each call, so that any number of them takes one program."""


def answers(state: State, xs: np.ndarray, *, next_row: bool = False) -> np.ndarray:
    """In float64: (T, classes) probabilities, or (T, 2, targets) means and variances."""
    if state.classifies:
        return np.array(predict_proba(state, xs, next_row=next_row), np.float64)
    return np.stack(predict_distribution(state, xs, next_row=next_row), 1, dtype=np.float64)


def answers_while_learning(
    state: State, rows: np.ndarray, queries: np.ndarray, *, next_row: bool
) -> np.ndarray:
    """`answers` for each query, by the model that has learned just the rows before its own.

    A row is its inputs, then its targets or label, then its weight.
    """
    parts = []
    for span in chunks.spans(len(rows), _BLOCK):
        words = (chunks.padded_words(part[span], _BLOCK) for part in (rows, queries))
        count = np.int32(span.stop - span.start)
        arrays, part = _answer_then_learn(state, count, *words, next_row=next_row)
        state = with_arrays(state, arrays)
        parts.append(part)
    return _in_float64(chunks.joined(parts, len(rows)), state)


def learn_then_forecast(
    state: State, count: int, fill: Callable[[np.ndarray], None]
) -> tuple[State, list[float]]:
    """Learn rows and forecast one more, in a single call: its means, or its probabilities.

    `fill` writes the rows, one after another, into the first `count` numbers of an array.
    """
    call = ShortCall.of(_learn_then_forecast, state, count)
    fill(numbers := call.blank.copy())
    state, answer = call.run(state, numbers, runs_on_one_cpu(state.shared))
    high, low = np.asarray(answer).tolist()
    return state, [*map(add, high, low)]


def _in_float64(answer: np.ndarray | Array, state: State) -> np.ndarray:
    answer = np.asarray(answer).astype(np.float64)
    if state.classifies:
        return answer
    answer[..., 0, :] += answer[..., 2, :]
    return answer[..., :2, :]


def _answer(state: State, xs: Precise, next_row: bool) -> Array:
    if state.classifies:
        return predict_proba(state, xs, next_row=next_row)  # type: ignore[arg-type]
    centred, offset = without_offset(state)
    mean, variance = predict_distribution(centred, xs, next_row=next_row)  # type: ignore[arg-type]
    high, low = offset.plus(mean)
    return jnp.stack([high, variance, low], -2)


def _learn(state: State, rows: Precise) -> State:
    n = state.input_dim
    xs, ys = rows.columns(slice(n)), rows.columns(slice(n, -1))
    ys = jax.tree.map(lambda part: part[:, 0], ys) if state.classifies else ys
    return replay(state, xs, ys, weights=rows.high[:, -1])[0]  # type: ignore[arg-type]


@Program
def _answer_then_learn(
    state: State, count: Array, rows: Float64Words, queries: Float64Words, *, next_row: bool
) -> tuple[Arrays, Array]:
    both = precise("rows", rows, state.dtype), precise("queries", queries, state.dtype)

    def step(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        row, query = jax.tree.map(lambda part: part[index][None], both)
        answer = _answer(carry[0], query, next_row)[0]
        return _learn(carry[0], row), carry[1].at[index].set(answer)

    shape = (state.output_dim,) if state.classifies else (3, state.output_dim)
    state, found = lax.fori_loop(0, count, step, (state, jnp.zeros((_BLOCK, *shape), state.dtype)))
    return arrays_of(state), found


@Program
def _learn_then_forecast(arrays: Arrays, words: Array, *, frame: Frame) -> tuple[Arrays, Array]:
    state, numbers = short_calls.received(arrays, words, frame)
    width = state.input_dim + (1 if state.classifies else state.output_dim) + 1
    rows = jax.tree.map(lambda part: part.reshape(-1, width), numbers)
    state = _learn(state, jax.tree.map(lambda part: part[:-1], rows))
    query = jax.tree.map(lambda part: part[-1, : state.input_dim], rows)
    if state.classifies:
        chances = predict_proba(state, query, next_row=True)
        return arrays_of(state), jnp.stack([chances, jnp.zeros_like(chances)])
    centred, offset = without_offset(state)
    return arrays_of(state), jnp.stack(offset.plus(predict(centred, query, next_row=True)))

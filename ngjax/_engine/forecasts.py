"""The short-term memory's pass over the rows, which follows the map's and so cannot disturb it.

The map's pass leaves a tape, with one line for each row: its inputs (NaN where missing), its
targets, the map's answer, and its weight.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._engine.arguments import in_range
from ngjax._engine.learner import Row
from ngjax._recent import Forecaster, Lesson, Recent
from ngjax._xla.compiler import overwrite, repeat, stored, take


def line(row: Row, answer: Array, weight: Array) -> Array:
    """`weight` is zero if the memory is not to learn the row."""
    x = jnp.where(row.cells.missing, jnp.nan, row.cells.values)
    return jnp.concatenate([a.astype(x.dtype).reshape(-1) for a in (x, row.y, answer, weight)])


def blank_tape(forecaster: Forecaster, length: int, dtype: np.dtype) -> Array:
    return jnp.zeros((length, forecaster.input_dim + 2 * forecaster.answer_size + 1), dtype)


def answers(forecaster: Forecaster, tape: Array) -> Array:
    """The map's, from a tape or from one of its lines."""
    return _answer(forecaster, tape[..., -1 - forecaster.answer_size : -1])


def follow(
    forecaster: Forecaster, stop: Array, recent: Recent, tape: Array
) -> tuple[Recent, Array]:
    """The memory after a tape's first lines, and its forecasts, measured from the origin."""
    n = forecaster.input_dim

    def step(position: Array, carry: tuple[Recent, Array]) -> tuple[Recent, Array]:
        cells = take(tape, position)
        x, y = cells[:n], _answer(forecaster, cells[n : n + forecaster.answer_size])
        answer, weight = answers(forecaster, cells), cells[-1]
        if not forecaster.classifies:  # sums of larger errors could overflow
            weight = jnp.where(in_range(answer).all(), weight, 0)
        lesson = Lesson(x, y, answer, stored(weight))
        recent, forecast = forecaster.step(carry[0], lesson)
        return recent, overwrite(carry[1], (position,), forecast[None])

    return repeat(stop, step, (recent, answers(forecaster, tape)))


def _answer(forecaster: Forecaster, cells: Array) -> Array:
    return cells[..., 0].astype(jnp.int32) if forecaster.classifies else cells

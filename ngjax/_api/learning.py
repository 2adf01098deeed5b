"""`update` and `replay`: predict each row, then learn it."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ngjax._api import chunks, short_calls
from ngjax._api.offsets import offset_swamps_targets, without_loss
from ngjax._api.short_calls import Arrays, Frame, ShortCall, arrays_of, with_arrays
from ngjax._engine.arguments import (
    Received,
    is_traced,
    largest_value,
    precise,
    real_numbers,
    receive,
    require_shape,
)
from ngjax._engine.counts import WORD
from ngjax._engine.driver import Reports, learn_rows, teach_map, teach_memory
from ngjax._engine.info import Info
from ngjax._engine.origin import Precise
from ngjax._engine.state import Shape, State, require_single
from ngjax._engine.step import Log, Rows
from ngjax._xla.platforms import by_platform, host_can_feed, runs_on_one_cpu
from ngjax._xla.programs import Program

MAX_ROWS = WORD - 1
"""In one call of `replay`. A model's lifetime has no limit."""
_CHUNK_NUMBERS = 49_152
"""A longer chunk makes fewer calls for a long stream, and more padding for a short one."""

Column = Array | np.ndarray | None


def update(state: State, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> tuple[State, Info]:
    """Predict one row, then learn it.

    Args:
        state: One model, which is left as it is.
        x: `(input_dim,)`. NaN marks a missing cell.
        y: `(output_dim,)`, one number if there is one target, or an integer label.
        weight: How much the row counts, relative to the others. Zero changes nothing.

    Returns:
        The model after the row, and an `Info` with the prediction that was made before it.

    >>> import ngjax
    >>> state, info = ngjax.update(ngjax.ngnet.init(3, 1), [0.5, 20.0, -1.0], 7.0)
    >>> print(ngjax.count(state).learned, info.prediction.shape)
    1 (1,)
    """
    require_single(state)
    weights = None if type(weight) is float and weight == 1 else _weights("weight", weight)
    if runs_on_one_cpu(state.shared, x, y, weights):
        return _update_on_host(state, x, y, weights)
    arrays, info = _update(state, receive("x", x), receive("y", y), weights)
    return with_arrays(state, arrays), info


def replay(
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    mask: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> tuple[State, Info]:
    """`update` with each row in turn, in one compiled loop.

    Args:
        state: One model, which is left as it is.
        xs: `(T, input_dim)`. NaN marks a missing cell.
        ys: `(T, output_dim)`, or `(T,)` for one target or for labels.
        mask: `(T,)` booleans. A row that is false is padding, and changes nothing.
        weights: `(T,)`: how much each row counts, relative to the others.

    Returns:
        The model after the last row, and an `Info` whose fields have a leading axis of `T`.

    >>> import numpy as np, ngjax
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, info = ngjax.replay(ngjax.ngnet.init(3, 1), xs, xs.sum(1))
    >>> print(info.prediction.shape, ngjax.predict(state, [0.1, 0.2, 0.3]).round(1))
    (1000, 1) [0.6]
    """
    require_single(state)
    if not (mask is None or isinstance(mask, Array)):
        mask = np.array(mask)  # a copy, as in `receive`
    weights = None if weights is None else _weights("weights", weights)
    if host_can_feed(state, xs, ys, mask, weights):
        with chunks.cutting(xs, ys, mask, weights):
            xs, ys = real_numbers("xs", xs), real_numbers("ys", ys)
            return _replay_in_chunks(state, xs, ys, mask, weights)
    arrays, reports, swamped = _replay(state, receive("xs", xs), receive("ys", ys), mask, weights)
    return with_arrays(state, arrays), Info(*(without_loss(part, swamped) for part in reports))


def _weights(name: str, weights: ArrayLike) -> Array | np.ndarray:
    """On the host a bad weight raises. One that is a JAX array rejects its row."""
    if isinstance(weights, Array) or is_traced(weights):
        return jnp.asarray(weights)
    weights = real_numbers(name, weights).astype(np.float64)
    largest = largest_value(np.dtype(np.float32))
    bad = ~((weights == 0) | ((weights >= 1 / largest) & (weights <= largest)))
    if bad.any():
        raise ValueError(
            f"{name} must be zero, or from {1 / largest:.1g} to {largest:.1g}, "
            f"got {weights[bad][0]}"
        )
    return weights


def _update_on_host(state: State, x: ArrayLike, y: ArrayLike, weight: Column) -> tuple[State, Info]:
    x, y, n = chunks.on_host("x", x), chunks.on_host("y", y), state.shape.input_dim
    if x.shape != (n,) or y.shape not in _target_shapes(state.shape) or weight is not None:
        _require_row(state, x.shape, y.shape, weight)  # too slow for the usual row
    width = n + y.size
    call = ShortCall.of(_update_joined, state, width + 1)
    row = call.blank.copy()
    row[:n], row[n:width] = x, y
    row[width] = 1.0 if weight is None else chunks.on_host("weight", weight)
    return call.run(state, row)


def chunk_length(state: State) -> int:
    numbers = max(_CHUNK_NUMBERS, state.statistics.size // 4)  # each call copies the model
    return numbers // state.learner.width


def _replay_in_chunks(
    state: State, xs: np.ndarray, ys: np.ndarray, mask: Column, weights: Column
) -> tuple[State, Info]:
    """Rows of any number, precision and layout all go to one compiled program."""
    _require_rows(state, xs.shape, ys.shape, mask, weights)
    length, chunk = len(xs), chunk_length(state)
    ys = ys.reshape(length, *_target_shapes(state.shape)[0])
    weights = np.ones(length) if weights is None else np.asarray(weights)
    weights = weights if mask is None else np.where(np.asarray(mask), weights, 0)
    parts = []
    for rows in chunks.spans(length, chunk):
        words = (chunks.padded_words(column[rows], chunk) for column in (xs, ys))
        state, reports, swamped = _replay_chunk(
            state, *words, None, chunks.padded(weights[rows], chunk, state.dtype)
        )
        parts.append(reports)
    is_swamped = swamped is not None and bool(np.asarray(swamped))
    infos = [Info(*(without_loss(part, is_swamped) for part in reports)) for reports in parts]
    info = chunks.joined(infos, length)
    if is_swamped:  # the means stay in float64
        return state, info._replace(code=jax.device_put(info.code))
    return state, jax.device_put(info)


def _replay_chunk(state: State, *rows: object) -> tuple[State, Reports, Array | None]:
    """`_replay` in two programs: the second is compiled while the first leaves a core idle."""

    def prepare_memory(results: tuple[Arrays, Log]) -> None:
        _teach_memory.prepare(state, results[1])

    arrays, log = _teach_map.prepare(state, *rows, meanwhile=prepare_memory)(state, *rows)
    state = with_arrays(state, arrays)
    shared, reports, swamped = _teach_memory(state, log)
    return replace(state, shared=shared), reports, swamped


def _learn_one(
    state: State, x: Received, y: Received, weight: Array | None, *, wide: bool
) -> tuple[Arrays, Info]:
    x, y = precise("x", x, state.dtype), precise("y", y, state.dtype)
    _require_row(state, x.high.shape, y.high.shape, weight)
    x, y, weight = jax.tree.map(lambda part: part[None], (x, y, weight))
    state, reports = learn_rows(state, _rows(state, x, y, None, weight), wide=wide)
    return arrays_of(state), Info(*(without_loss(part, None)[0] for part in reports))


def _learn_many(
    state: State,
    xs: Received,
    ys: Received,
    mask: Array | None,
    weights: Array | None = None,
    *,
    wide: bool,
) -> tuple[Arrays, Reports, Array | None]:
    state, reports = learn_rows(state, _received_rows(state, xs, ys, mask, weights), wide=wide)
    return arrays_of(state), reports, offset_swamps_targets(state)


def _require_row(state: State, x: tuple[int, ...], y: tuple[int, ...], weight: Column) -> None:
    require_shape("x", x, (state.shape.input_dim,))
    require_shape("y", y, *_target_shapes(state.shape))
    if weight is not None:
        require_shape("weight", weight.shape, ())


def _require_rows(
    state: State, xs: tuple[int, ...], ys: tuple[int, ...], mask: Column, weights: Column
) -> None:
    if len(xs) != 2 or xs[1] != state.input_dim:
        raise ValueError(f"xs must have shape (rows, {state.input_dim}), got {xs}")
    if isinstance(xs[0], int) and xs[0] > MAX_ROWS:  # in an export it may be symbolic
        raise ValueError(f"xs must have at most {MAX_ROWS:,} rows, got {xs[0]:,}: replay in chunks")
    require_shape("ys", ys, *((xs[0], *shape) for shape in _target_shapes(state.shape)))
    if weights is not None:
        require_shape("weights", weights.shape, xs[:1])
    if mask is not None:
        require_shape("mask", mask.shape, xs[:1])
        if mask.dtype != bool:
            raise TypeError(f"mask must be boolean, got dtype {mask.dtype}")


@Program
def _update(state: State, *row: object) -> tuple[Arrays, Info]:
    cpu, wide = partial(_learn_one, wide=False), partial(_learn_one, wide=True)
    return by_platform(cpu, wide, state, *row, smooth=False)


@Program
def _update_joined(arrays: Arrays, words: Array, *, frame: Frame) -> tuple[Arrays, Info]:
    (state, row), n = short_calls.received(arrays, words, frame), frame.shape.input_dim
    y = jax.tree.map(lambda part: part[n:-1].reshape(_target_shapes(state.shape)[0]), row)
    return _update(state, row.columns(slice(n)), y, row.high[-1] + row.low[-1])


@Program
def _replay(state: State, *rows: object) -> tuple[Arrays, Reports, Array | None]:
    cpu, wide = partial(_learn_many, wide=False), partial(_learn_many, wide=True)
    return by_platform(cpu, wide, state, *rows, smooth=False)


@Program
def _teach_map(state: State, *rows: Any) -> tuple[Arrays, Log]:
    def teach(state: State, rows: Rows, *, wide: bool) -> tuple[Arrays, Log]:
        state, log = teach_map(state, rows, wide=wide)
        return arrays_of(state), log

    cpu, wide = partial(teach, wide=False), partial(teach, wide=True)
    return by_platform(cpu, wide, state, _received_rows(state, *rows), smooth=False)


@Program
def _teach_memory(state: State, log: Log) -> tuple[Array, Reports, Array | None]:
    def teach(state: State, log: Log, *, wide: bool) -> tuple[Array, Reports, Array | None]:
        state, reports = teach_memory(state, log, wide=wide)
        return state.shared, reports, offset_swamps_targets(state)

    cpu, wide = partial(teach, wide=False), partial(teach, wide=True)
    return by_platform(cpu, wide, state, log, smooth=False)


def _target_shapes(shape: Shape) -> list[tuple[int, ...]]:
    if shape.classifies:
        return [()]
    return [(1,), ()] if shape.output_dim == 1 else [(shape.output_dim,)]


def _received_rows(
    state: State, xs: Received, ys: Received, mask: Array | None, weights: Array | None
) -> Rows:
    xs, ys = precise("xs", xs, state.dtype), precise("ys", ys, state.dtype)
    _require_rows(state, xs.high.shape, ys.high.shape, mask, weights)
    return _rows(state, xs, ys, mask, weights)


def _rows(
    state: State, xs: Precise, ys: Precise, mask: Array | None, weights: Array | None
) -> Rows:
    length = xs.high.shape[0]
    weights = jnp.ones(length, state.dtype) if weights is None else weights.astype(state.dtype)
    weights = weights if mask is None else jnp.where(mask, weights, 0)
    if state.classifies:
        whole = (ys.high == jnp.floor(ys.high)) & (ys.low == 0) & (ys.high < state.output_dim)
        return Rows(xs, jnp.where(whole, ys.high, -1).astype(jnp.int32), weights)
    targets = (length, state.output_dim)
    return Rows(
        jax.tree.map(lambda x, y: jnp.hstack([x, y.reshape(targets)]), xs, ys), None, weights
    )

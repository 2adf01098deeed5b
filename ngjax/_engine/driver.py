"""The run over rows that `update` and `replay` share, for both models and every device.

The work has three stages: the rows up to a review, the pause in which that is done, and the
forecasts. On a CPU each may be a kernel of its own, and they are then compiled side by side.
The forecasts may even be a program of their own: `learn_rows` is `teach_map`, then `teach_memory`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax._engine import counts, forecasts, info
from ngjax._engine.counts import Counts
from ngjax._engine.info import Status
from ngjax._engine.learner import Learner
from ngjax._engine.loops import STRIDE, Carry, Loops, WideLoops
from ngjax._engine.origin import Origin, Precise
from ngjax._engine.settings import Settings
from ngjax._engine.state import Model, State
from ngjax._engine.step import Log, Pending, Progress, Rows, Step, blank_log, in_own_units
from ngjax._units.dense import DensePool
from ngjax._xla.compiler import Runner, in_place, one_kernel, select, several_kernels
from ngjax._xla.fusable import is_fusable

_Ahead = tuple[Origin, Array]
"""The last origin, and the forecasts as measured from it."""

_FEW_ROWS, _FEW_COLUMNS = 64, 16
"""With few columns, a short call or the paper's model would feel the dispatch of more kernels."""


class Reports(NamedTuple):
    prediction: Precise | Array
    """Labels, or a regression's `Precise` means."""
    code: Array
    forecast: Precise | Array


def learn_rows(state: State, rows: Rows, *, wide: bool) -> tuple[State, Reports]:
    """Predict and learn each row in turn. `wide` picks the program for accelerators."""
    state, log, ahead = _learn(state, rows, wide=wide, forecasting=True)
    return state, _reports(state.learner, log, ahead)


def teach_map(state: State, rows: Rows, *, wide: bool) -> tuple[State, Log]:
    return _learn(state, rows, wide=wide, forecasting=False)[:2]


def teach_memory(state: State, log: Log, *, wide: bool) -> tuple[State, Reports]:
    if log.tape is None:
        return state, _reports(state.learner, log, None)
    run = in_place if wide else partial(one_kernel, small=state.is_small)
    model, stop = state.open(DensePool), _stop(_is_real(log))
    model, ahead = _forecast(stop, state.learner, model, log.tape, run)
    return replace(state, shared=state.close(model).shared), _reports(state.learner, log, ahead)


def _learn(
    state: State, rows: Rows, *, wide: bool, forecasting: bool
) -> tuple[State, Log, _Ahead | None]:
    learner, length = state.learner, rows.weights.shape[0]
    if length == 0:
        return state, blank_log(learner, 0), None
    stop = _stop(rows.weights != 0)
    if wide:
        rows = jax.tree.map(lambda c: jnp.concatenate([c, jnp.zeros_like(c[:STRIDE])]), rows)
    arguments = (stop, state, rows, blank_log(learner, rows.weights.shape[0]))
    drive = partial(_drive, kind=WideLoops if wide else Loops, forecasting=forecasting)
    if wide:
        after, log, ahead, count = drive(*arguments)
    else:
        long = jax.export.is_symbolic_dim(length) or length > _FEW_ROWS
        apart = learner.width > _FEW_COLUMNS or (long and learner.takes_tables)
        fuse = several_kernels if apart else one_kernel
        after, log, ahead, count = fuse(drive, *arguments, small=_fuses(drive, *arguments))
    log = jax.tree.map(lambda column: column[:length], log)
    padding = info.encode(Status.PADDING, count)
    code = jnp.where(jnp.arange(length, dtype=jnp.int32) < stop, log.code, padding)
    return replace(after, config=state.config), log._replace(code=code), ahead


def _drive(
    stop: Array,
    state: State,
    rows: Rows,
    log: Log,
    *,
    kind: type[Loops],
    forecasting: bool,
    run: Runner = in_place,
) -> tuple[State, Log, _Ahead | None, Array]:
    """The last result is the number of units."""

    def stage(work: Callable[[Loops, Progress, Log], Carry], carry: Carry) -> Carry:
        def closed(stop: Array, config: Settings, counters: Array, rows: Rows, old: Carry) -> Carry:
            step = Step(replace(state, config=config).learner, counters)
            return work(kind(step, rows, stop), *old)

        return run(closed, stop, state.config, state.counters, rows, carry)

    def turn(carry: Carry) -> Carry:
        return stage(kind.until_pause, stage(kind.pause, carry))

    def is_unfinished(carry: Carry) -> Array:
        return kind.go((carry[0].position < stop) | carry[0].pending.review)

    model, zero, no = state.open(kind.pool), jnp.int32(0), jnp.bool_(False)
    tally, nothing = Counts(*[zero] * len(Counts._fields)), Pending(None, None, no, no)
    start = Progress(model._replace(recent=()), zero, nothing, tally, [])  # type: ignore[arg-type]
    progress, log = lax.while_loop(is_unfinished, turn, (start, log))
    model, ahead = progress.model._replace(recent=model.recent), None
    if forecasting and log.tape is not None:
        model, ahead = _forecast(stop, state.learner, model, log.tape, run)
    counters = counts.add(state.counters, progress.counts)
    state = replace(state.close(model), counters=counters, config=None)
    return state, log, ahead, model.memory.units.count


def _forecast(
    stop: Array, learner: Learner, model: Model, tape: Array, run: Runner
) -> tuple[Model, _Ahead]:
    recent, forecast = run(partial(forecasts.follow, learner.forecaster), stop, model.recent, tape)
    return model._replace(recent=recent), (model.origin, forecast)


def _reports(learner: Learner, log: Log, ahead: _Ahead | None) -> Reports:
    if ahead is None or log.tape is None:
        return Reports(log.prediction, log.code, log.prediction)
    origin, forecast = ahead[0], ahead[1][: log.code.shape[0]]
    real = _is_real(log) if learner.classifies else _is_real(log)[:, None]
    helped = real & (forecast != forecasts.answers(learner.forecaster, log.tape))
    shown = select(helped, in_own_units(learner, origin, forecast), log.prediction)
    return Reports(log.prediction, log.code, shown)


def _is_real(log: Log) -> Array:
    return info.status_of(log.code) != Status.PADDING.value


def _stop(real: Array) -> Array:
    """One past the last row that is not padding."""
    return jnp.where(real, jnp.arange(real.shape[0], dtype=jnp.int32) + 1, 0).max()


def _fuses(drive: Callable[..., object], stop: Array, state: State, *rest: object) -> bool:
    """A setting that is a function may do what a fused loop cannot."""
    choices = (getattr(state.config, name) for name in state.config.field_names(leaves=False))
    ours = not any(map(callable, choices))
    return state.is_small and (ours or is_fusable(drive, stop, state, *rest))

"""The run over rows that `update` and `replay` share, for both models and every device.

The work has three stages: the rows up to a review, the pause in which that is done, and the
forecasts. On a CPU each may be a kernel of its own, and they are then compiled side by side.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax._engine import counts, forecasts, info
from ngjax._engine.bundle import Bundle
from ngjax._engine.counts import Counts
from ngjax._engine.info import Status
from ngjax._engine.loops import STRIDE, Carry, Loops, WideLoops
from ngjax._engine.origin import Origin, Precise
from ngjax._engine.settings import Settings
from ngjax._engine.state import State
from ngjax._engine.step import Log, Pending, Progress, Rows, Step, blank_log, in_own_units
from ngjax._recent import Recent
from ngjax._xla.compiler import (
    Runner,
    in_place,
    one_kernel,
    select,
    several_kernels,
)
from ngjax._xla.fusable import is_fusable

T = TypeVar("T")

_FEW_ROWS, _FEW_COLUMNS = 64, 16
"""With few columns, a short call or the paper's model would feel the dispatch of more kernels."""


class Reports(NamedTuple):
    prediction: Precise | Array
    """Labels, or a regression's `Precise` means."""
    code: Array
    forecast: Precise | Array


def _drive(
    stop: Array, state: State, rows: Rows, log: Log, *, kind: type[Loops], run: Runner = in_place
) -> tuple[State, Log, tuple[Origin, Array], Array]:
    """The state, the log, the last origin with the forecasts from it, and the number of units."""

    def stage(work: Callable[..., T], *carry: object) -> T:
        def closed(stop: Array, config: Settings, counters: Array, rows: Rows, carry: tuple) -> T:
            step = Step(replace(state, config=config).learner, counters)
            return work(kind(step, rows, stop), *carry)

        return run(closed, stop, state.config, state.counters, rows, carry)

    def bundled(carry: Carry) -> Bundle[Carry]:
        return Bundle.of(carry, joined=run is not in_place)

    def turn(carry: Bundle[Carry]) -> Bundle[Carry]:
        carry = stage(lambda loops, old: bundled(loops.pause(*old.open())), carry)
        return stage(lambda loops, old: bundled(loops.until_pause(*old.open())), carry)

    def is_unfinished(carry: Bundle[Carry]) -> Array:
        progress, _ = carry.open()
        return kind.go((progress.position < stop) | progress.pending.review)

    def follow(loops: Loops, recent: Recent, tape: Array) -> tuple[Recent, Array]:
        return forecasts.follow(loops.step.learner.forecaster, loops.stop, recent, tape)

    model, zero, no = state.open(kind.pool), jnp.int32(0), jnp.bool_(False)
    tally, nothing = Counts(*[zero] * len(Counts._fields)), Pending(None, None, no, no)
    start = Progress(model._replace(recent=()), zero, nothing, tally, [])  # type: ignore[arg-type]
    progress, log = lax.while_loop(is_unfinished, turn, bundled((start, log))).open()
    recent, forecast = model.recent, log.code[:0]
    if log.tape is not None:
        recent, forecast = stage(follow, recent, log.tape)
    state = state.close(progress.model._replace(recent=recent))
    state = replace(state, counters=counts.add(state.counters, progress.counts), config=None)
    return state, log, (progress.model.origin, forecast), progress.model.memory.units.count


def _fuses(drive: Callable[..., object], stop: Array, state: State, *rest: object) -> bool:
    """A setting that is a function may do what a fused loop cannot."""
    choices = (getattr(state.config, name) for name in state.config.field_names(leaves=False))
    ours = not any(map(callable, choices))
    return state.is_small and (ours or is_fusable(drive, stop, state, *rest))


def learn_rows(state: State, rows: Rows, *, wide: bool) -> tuple[State, Reports]:
    """Predict and learn each row in turn. `wide` picks the program for accelerators."""
    learner, length = state.learner, rows.weights.shape[0]
    if length == 0:
        prediction, code, _ = blank_log(learner, 0)
        return state, Reports(prediction, code, prediction)
    index = jnp.arange(length, dtype=jnp.int32)
    stop = jnp.where(rows.weights != 0, index + 1, 0).max()
    if wide:
        rows = jax.tree.map(lambda c: jnp.concatenate([c, jnp.zeros_like(c[:STRIDE])]), rows)
    arguments = (stop, state, rows, blank_log(learner, rows.weights.shape[0]))
    if wide:
        after, log, ahead, count = _drive(*arguments, kind=WideLoops)
    else:
        drive = partial(_drive, kind=Loops)
        long = jax.export.is_symbolic_dim(length) or length > _FEW_ROWS
        apart = learner.width > _FEW_COLUMNS or (long and learner.takes_tables)
        fuse = several_kernels if apart else one_kernel
        after, log, ahead, count = fuse(drive, *arguments, small=_fuses(drive, *arguments))
    forecast = log.prediction
    if log.tape is not None:
        real = rows.weights != 0 if learner.classifies else rows.weights[:, None] != 0
        helped = real & (ahead[1] != forecasts.answers(learner.forecaster, log.tape))
        forecast = select(helped, in_own_units(learner, *ahead), forecast)
    reports = Reports(log.prediction, log.code, forecast)
    prediction, code, forecast = jax.tree.map(lambda column: column[:length], reports)
    code = jnp.where(index < stop, code, info.encode(Status.PADDING, count))
    return replace(after, config=state.config), Reports(prediction, code, forecast)

"""The ordinary step: take in one row, let the learner observe it, and log what came of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ngjax._engine import counts, forecasts, info, intake
from ngjax._engine.arguments import in_range
from ngjax._engine.counts import Counts
from ngjax._engine.info import Status
from ngjax._engine.learner import Learner, Memory, Outcome, Row
from ngjax._engine.origin import Origin, Precise
from ngjax._engine.state import Model
from ngjax._gaussian.linalg import total
from ngjax._units import scratch
from ngjax._xla.compiler import (
    rarely,
    select,
    stored,
    take,
)


class Rows(NamedTuple):
    values: Precise
    """(T, width): the columns that have an origin."""
    labels: Array | None
    weights: Array
    """Zero for padding."""

    def at(self, position: Array) -> "Rows":
        return jax.tree.map(lambda column: take(column, position), self)


class Log(NamedTuple):
    """What the map's pass leaves for each row, or without the leading axis for one."""

    prediction: Precise | Array
    code: Array
    tape: Array | None
    """For the short-term memory, if the model has one."""


class Pending(NamedTuple):
    """The last row, and what it asked for. The flags are cleared as they are served."""

    row: Row | None
    """None during a pause, as is the request."""
    request: object
    restructure: Array
    review: Array


class Progress(NamedTuple):
    model: Model
    position: Array
    """The next row."""
    pending: Pending
    counts: Counts
    """Since the start of this call."""
    scratch: list[Array]


_Observed = tuple[Row, tuple[Memory, Outcome], list[Array]]


@dataclass(frozen=True)
class Step:
    learner: Learner
    counters: Array

    @cached_property
    def observe(self) -> Callable[[Memory, Row, list[Array]], _Observed]:
        """Traced once, for its shapes and for the loop."""

        def observe(memory: Memory, row: Row, columns: list[Array]) -> _Observed:
            row = row._replace(x=self.learner.read(memory, row.cells))
            return row, *scratch.reusing(columns, lambda: self.learner.observe(memory, row))

        return jax.jit(observe, inline=True)

    def is_valid(self, raw: Rows) -> Array:
        valid = total((~intake.acceptable(self.learner, raw.values)).astype(jnp.int32)) == 0
        if raw.labels is not None:
            valid &= (raw.labels >= 0) & (raw.labels < self.learner.output_dim)
        return valid & (raw.weights > 0) & in_range(raw.weights)

    def row(self, raw: Rows, model: Model, learned: Array) -> tuple[Row, Array]:
        """The row, yet to be read by the learner, and the mean weight with it."""
        cells = intake.cells(self.learner, raw.values, model.origin, model.levels)
        if raw.labels is None:
            y = jnp.where(in_range(raw.values.high), raw.values.minus(model.origin.point), 0)
            y = y[self.learner.input_dim :]
        else:
            y = raw.labels.clip(0, self.learner.output_dim - 1)
        step = counts.next_step(self.counters, learned)
        weight = jnp.where((raw.weights > 0) & in_range(raw.weights), raw.weights, 1)
        mean = intake.mean_weight(model.mean_weight, weight, step)
        return Row((), y, step, weight / mean, cells), mean

    def learn_row(self, progress: Progress, raw: Rows, go: Array) -> tuple[Progress, Log]:
        """The ordinary step. Unless `go` holds, the model and the position stay as they are."""
        learner, model, tally = self.learner, progress.model, progress.counts
        raw, before = stored(raw), model.memory
        valid, real = stored(self.is_valid(raw)), raw.weights != 0
        learns, rejected = go & valid, go & real & ~valid
        if learner.takes_tables:
            met = learns & intake.measurable(learner, raw.values)
            model = model._replace(origin=model.origin.meet(raw.values, met))
        row, mean_weight = stored(self.row(raw, model, tally.learned))
        memory = before._replace(units=replace(before.units, learning=learns))
        row, (memory, outcome), columns = self.observe(memory, row, progress.scratch)
        memory = Memory(
            replace(memory.units, learning=before.units.learning),
            learner.keep(learns, memory.shared, before.shared),
        )
        model = model._replace(
            memory=memory, mean_weight=jnp.where(learns, mean_weight, model.mean_weight)
        )
        if learner.levels.columns and outcome.levels is not None:
            values, missing, old = row.cells
            entries = jnp.where(learns, outcome.levels, old)
            model = model._replace(
                levels=learner.levels.write(model.levels, values, missing, entries)
            )
        full = outcome.full & learns
        tally = tally._replace(
            learned=tally.learned + jnp.int32(learns),
            rejected=tally.rejected + jnp.int32(rejected),
            full=tally.full + jnp.int32(full),
        )
        status = jnp.where(valid, jnp.int32(full), Status.REJECTED.value)
        status = jnp.where(real, status, Status.PADDING.value)

        prediction = in_own_units(learner, model.origin, outcome.prediction)
        shown, line = real, None
        if not learner.classifies:
            shown &= (row.step > 1) | model.origin.settled  # the first row is its own origin
        prediction = jax.tree.map(lambda part: jnp.where(shown, part, 0), prediction)
        if learner.takes_tables:  # the short-term memory waits for the origin to settle
            weight = jnp.where(learns & model.origin.settled, row.weight, 0)
            line = forecasts.line(row, outcome.prediction, weight)

        asked = Pending(row, outcome.request, outcome.restructure & learns, outcome.review & learns)
        pending = select(go, asked, progress.pending)
        progress = Progress(model, progress.position + jnp.int32(go), pending, tally, columns)
        code = info.encode(status, memory.units.count)
        return progress, Log(prediction, code, line)

    def settle_origin(self, progress: Progress, raw: Rows, go: Array) -> Progress:
        """Give the row that comes next its say in the origin, if `go` holds."""

        def consider(carry: tuple[Memory, Origin]) -> tuple[Memory, Origin]:
            present = intake.measurable(self.learner, raw.values)
            memory, old = carry[0], carry[1].meet(raw.values, present)
            new = old.consider(raw.values, present)
            shift = jnp.where(old.rows > 0, new.point.minus(old.point), 0)
            return self.learner.translate(memory, shift), new

        model = progress.model
        has_say = ~model.origin.settled & self.is_valid(raw) & go
        memory, origin = rarely(has_say, consider, (model.memory, model.origin))
        return progress._replace(model=model._replace(memory=memory, origin=origin))

    def resume(self, progress: Progress, raw: Rows) -> Progress:
        """With room for what one row leaves to the next."""
        zero, model = jnp.int32(0), progress.model
        memory, (row, _) = model.memory, self.row(raw, model, zero)
        columns = scratch.blank(
            memory.units.format.blocks, self.learner.dtype, self.learner.targets
        )
        row, (_, outcome), _ = self.observe.eval_shape(memory, row, columns)  # type: ignore[attr-defined]
        shapes = Pending(row, outcome.request, outcome.restructure, outcome.review)
        nothing = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), shapes)
        return progress._replace(pending=nothing, scratch=columns)


def in_own_units(learner: Learner, origin: Origin, answer: Array) -> Precise | Array:
    if learner.classifies:
        return answer
    return origin.point.columns(slice(learner.input_dim, None)).plus(answer)


def blank_log(learner: Learner, length: int) -> Log:
    code = jnp.zeros(length, jnp.int32)
    means = jnp.zeros((length, learner.output_dim), learner.dtype)
    tape = None
    if learner.takes_tables:
        tape = forecasts.blank_tape(learner.forecaster, length, learner.dtype)
    return Log(code if learner.classifies else Precise(means, means), code, tape)

"""One row: answer it, learn from the error, and let its class take it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax._engine.learner import Memory, Outcome, Row
from ngjax._units import Pool, Unit, once
from ngjax._xla.compiler import select, take, when
from ngjax.epnn import (
    activation,
    categories,
    census,
    change,
    decision,
    floor,
    gain,
    maximisation,
    review,
    smoothing,
    stream,
)
from ngjax.epnn.activation import Point
from ngjax.epnn.add import is_novel
from ngjax.epnn.contest import Contest, hold
from ngjax.epnn.shared import Shared

_LEAST_DOUBT = 0.01
"""A row with less has nothing to teach the gains and the smoothing."""


class Lesson(NamedTuple):
    """What the answer's error teaches the winner and the rival."""

    contested: Array
    """Whether the rival's class is still coming."""
    doubt: Array
    step: Array
    """Down the log loss: zero if the gains are to stay as they are."""
    pulls: Array
    """(2, N): minus the slopes of their activations."""
    log_kept: Array
    """Of the share of its weight that the rival keeps."""


def observe(
    memory: Memory[Shared],
    row: Row[Point],
    missing: Array,
    forgetting_rate: float,
    gain_rate: float,
) -> tuple[Memory[Shared], Outcome[Array]]:
    """`missing` marks the cells of the row that were filled in."""
    (units, before), x = memory, row.x.x
    label, majority = row.y.astype(x.dtype), before.census.majority
    winner, rival = contest = hold(units, row.x, label, before.prior)
    right, new_class = once(contest.right), winner.score == -jnp.inf
    answer = jnp.where(units.count > 0, jnp.where(right, row.y, rival.label), majority)

    seen = once(stream.follow(before.stream, x, missing, before.columns.standardised(x), label))
    shared = before._replace(
        stream=seen, errors=change.watch(before.errors, before.census, row.y, right, row.weight)
    )
    shared, lesson = _judge(units, shared, row, contest)
    shared = shared._replace(
        census=census.attend(before.census, row.y, answer, right, row.weight),
        lead=floor.score(before.lead, answer, majority, row.y, row.weight),
        wait=before.wait - 1,
    )
    idle = once(seen.idle & ~new_class)
    shared = select(idle, before._replace(stream=seen), shared)

    novel = is_novel(contest, row.weight, seen.drifting, before.prior)
    wants = once(new_class | ((novel | (seen.rows <= review.FIRST_ROWS)) & ~idle))
    adds = wants & (units.has_room | new_class)
    full = wants & (units.count >= units.format.capacity - 1)

    def teach(unit: Unit, slot: Array) -> Unit:
        """Gain moves from the rival to the winner, which takes the row unless it starts a unit."""
        won, (kernel, statistics) = slot == winner.slot, unit
        step = jnp.where(won, gain_rate, -gain_rate) * lesson.step
        pull, mean = take(lesson.pulls, jnp.int32(~won)), statistics.moments.mean
        new = gain.correct(kernel.gain, step, x, pull, mean, kernel.weight, before.prior.dimension)
        taken = jnp.where(won & ~adds, row.weight, 0)
        new = gain.fade(new, jnp.where(lesson.contested, 0, taken / (kernel.weight + taken)))
        unit = Unit(kernel._replace(gain=new), statistics)
        unit = maximisation.learn(unit, x, taken, lesson.doubt, forgetting_rate, before.prior)
        return maximisation.cut(unit, jnp.where(won, 0, lesson.log_kept))

    corrected = (lesson.step > 0) | (lesson.log_kept < 0)
    pupils = jnp.where(new_class, -1, winner.slot), jnp.where(corrected, rival.slot, -1)
    units = units.after((lesson, adds)).learning_if(~idle).at(pupils, teach)
    upkeep = units.read(
        lambda: units.get(winner.slot).kernel.is_stale | units.get(rival.slot).kernel.is_spent
    )
    outcome = Outcome(
        prediction=jnp.where(floor.overrules(before.lead), majority, answer),
        request=adds,
        restructure=adds | (upkeep & ~idle),
        review=full | (shared.wait <= 0) | (adds & (units.count >= before.crowd)),
        full=full,
    )
    if row.x.clues is not None:
        own, other = (before.census.of(k).astype(x.dtype) for k in (row.y, rival.label))
        errors = jnp.where(idle, 0, lesson.step) * (own - other)
        entries = categories.learn(categories.Entries.of(row.cells.levels), own, row.weight, errors)
        outcome = outcome._replace(levels=jnp.where(idle, row.cells.levels, entries.table))
        weights = categories.reweigh(before.categories, row.x.clues, errors)
        shared = shared._replace(categories=weights)
    return Memory(units, shared), outcome


def _judge(units: Pool, shared: Shared, row: Row[Point], contest: Contest) -> tuple[Shared, Lesson]:
    """Learn the calibration and the smoothing from the answer's error."""
    (winner, rival), classes = contest, shared.census
    margin = winner.score - rival.score
    # A class that has stopped coming is no rival, or the others would talk it down.
    fair = jnp.isfinite(margin) & classes.is_current(rival.label)
    calibration, (doubt, trust) = decision.calibrate(
        shared.calibration, margin, classes.num_known, shared.stream.rows, row.weight
    )
    instructive = fair & (doubt > _LEAST_DOUBT)
    error = jnp.where(instructive, row.weight * trust * doubt, 0)
    pulls, slopes = _derivatives(units, shared, row.x.x, contest, instructive)
    # In a drift the latest unit is the best, so the votes would blur whatever tells units apart.
    vote = jnp.where(shared.stream.drifting, 0, error) * (slopes[0] - slopes[1])

    # A class pays for one wrong answer between two of its own rows, so sorted classes all last.
    # Nor is a unit that the drift has left behind wrong about the place that it came from.
    passed = units.read(lambda: shared.stream.has_passed(units.get(rival.slot).statistics.moments))
    contradicted = fair & ~contest.right & ~passed & (take(classes.misled, rival.label) == 0)
    blame = jnp.minimum(row.weight, 1) * (2 * doubt - 1)  # none for a row on the boundary
    log_kept = change.log_kept(shared.errors, classes.error_rate, rival.weight, blame)

    shared = shared._replace(
        calibration=select(fair, calibration, shared.calibration),
        votes=smoothing.cast(shared.votes, vote),
    )
    log_kept = once(jnp.where(contradicted, log_kept, 0))
    return shared, Lesson(fair, jnp.where(fair, doubt, 0), error, pulls, log_kept)


def _derivatives(
    units: Pool, shared: Shared, x: Array, contest: Contest, wanted: Array
) -> tuple[Array, Array]:
    """`activation.derivatives`, for the winner and the rival; zeros unless they are `wanted`."""

    def of_one(entrant: tuple[Array, Array]) -> tuple[Array, Array]:
        slot, distance = entrant
        return activation.derivatives(units.get(slot).kernel, x, distance, shared.prior)

    def of_both(_: tuple[Array, Array]) -> tuple[Array, Array]:
        both = jax.tree.map(lambda *fields: jnp.stack(fields), *contest)
        return lax.map(of_one, (both.slot, both.distance))

    nothing = jnp.zeros((2, len(x)), x.dtype)
    return when(wanted, of_both, (nothing, nothing))

"""The default NGnet's steps: learn a row, produce or split, and now and then review the units."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax.compiler import finished, repeat, select, when
from ngjax.gaussian.linalg import diagonal_matrix
from ngjax.gaussian.moments import Moments
from ngjax.gaussian.projection import bounded
from ngjax.learner import Changes, Learner, Memory, Outcome, Row
from ngjax.ngnet.adaptive import (
    delete,
    gates,
    gauges,
    merge,
    opening,
    prior,
    produce,
    screening,
    split,
    unit,
)
from ngjax.ngnet.adaptive.expectation import expect
from ngjax.ngnet.adaptive.maximisation import maximise
from ngjax.units import ArgMax, Pool, Unit

_REVIEW_EVERY = 32
_SURVEY_EVERY = 256
"""Rows between reviews and between surveys. Both come sooner in a short stream."""
_MOST_ROWS = 1e6
"""Nothing that is scheduled by the count of rows changes after this."""
_PRICE_STEP = 0.05


class Market(NamedTuple):
    """Slots go to the units that gain most from them."""

    price: Any
    """What a split must gain, and what a merge may cost."""
    demand: Any
    """One if the model has run short of slots since the last review."""
    promise: Any
    """See `gauges.promise`."""
    wait: Any
    """See `split.usual_wait`."""
    cursor: Any


class Clock(NamedTuple):
    rows: Any
    opening: Any
    """Rows left in the opening, and -1 once it has closed."""
    review: Any
    survey: Any
    """Rows until each is due."""


class Shared(NamedTuple):
    prior: prior.Prior
    gauges: gauges.Gauges
    recent: screening.Recent
    lag: Any
    """The mean offset of recent inputs from their winners, which is zero unless they travel."""
    market: Market
    clock: Clock


class Request(NamedTuple):
    produce: Array
    """Or else split."""
    winner: Array
    error: Array


class AdaptiveLearner(Learner):
    def blank_unit(self) -> Unit:
        return unit.blank(self.input_dim, self.output_dim)

    def blank_shared(self) -> Shared:
        return Shared(
            prior.blank(self.input_dim, self.output_dim),
            gauges.blank(self.output_dim),
            screening.blank(self.width),
            np.zeros(self.input_dim),
            Market(price=0.0, demand=0.0, promise=1.0, wait=float(self.width), cursor=0.0),
            Clock(0.0, float(opening.length(self.input_dim)), 0.0, 0.0),
        )

    def with_unit(self, memory: Memory, x: Array, y: Array, spread: Array, weight: Array) -> Memory:
        units, shared = memory
        variances = jnp.concatenate([jnp.full_like(x, spread), jnp.ones_like(y)])
        moments = Moments(jnp.concatenate([x, y]), diagonal_matrix(variances))
        shared = shared._replace(
            prior=shared.prior._replace(scale=variances, noise=jnp.ones_like(y)),
            clock=shared.clock._replace(opening=self.number(-1)),
        )
        new = unit.reborn(units.get(units.free_slot()), moments, weight)
        return Memory(units.add(unit.refreshed(new, shared.prior)), shared)

    def predict(self, memory: Memory, x: Array) -> Array:
        return gates.predict(memory.units, x, jnp.exp(memory.shared.gauges.log_sharpness))

    def distribution(self, memory: Memory, x: Array) -> tuple[Array, Array]:
        units, learned = memory.units, memory.shared.gauges
        mean, variance = gates.distribution(units, x, jnp.exp(learned.log_sharpness))
        return mean, jnp.where(
            units.count > 0, bounded(variance * jnp.exp(learned.log_inflation)), 1
        )

    def log_density(self, memory: Memory, x: Array) -> Array:
        return gates.log_density(memory.units, x)

    def target_spread(self, memory: Memory) -> Array:
        return jnp.sqrt(memory.shared.prior.scale[self.input_dim :])

    def observe(self, memory: Memory, row: Row) -> tuple[Memory, Outcome]:
        (units, shared), n, config = memory, self.input_dim, self.config
        clock, market, capacity = shared.clock, shared.market, units.format.capacity
        opens = clock.opening > 0
        owner = jnp.where(opens, opening.turn(row.step, units.count), -1)
        expected = expect(units, row, shared.gauges.log_sharpness, owner)
        kernel, winner = finished(lambda: units.get(expected.winner))
        usual = ~opens & (kernel.remote == 0)

        novel = jnp.where(opens, units.count < 2, produce.is_novel(expected.nearest, n))
        familiar = ~opens & ~novel
        recent, row, trust = screening.screen(
            shared.recent, row, expected.prediction, shared.prior, familiar
        )
        live = ~recent.idle
        produces = novel & units.has_room
        ripe = familiar & split.is_ripe(winner, config.patience * market.wait, market.price)
        # The last slot is kept for a novel row.
        splits = ripe & (units.count < capacity - 1)
        short = live & (novel | ripe) & (units.count >= capacity - 1 - capacity // 64)

        offset = (row.x - winner.moments.mean[:n]) / jnp.sqrt(1 + expected.nearest / (4 * n))
        lag = jnp.where(usual, shared.lag + 0.01 * (offset - shared.lag), shared.lag)
        learning = units.after((lag, ripe)).learning_if(live & ~produces)
        learning = maximise(learning, row, trust, expected, shared.prior, config, opens)

        measured = gauges.measure(
            shared.gauges, row, expected, shared.prior, clock.rows, config.sharpening
        )
        clock = Clock(
            jnp.minimum(clock.rows + 1, _MOST_ROWS),
            jnp.maximum(clock.opening - 1, -1),
            clock.review - 1,
            clock.survey - 1,
        )
        after = shared._replace(
            gauges=select(familiar & usual, measured, shared.gauges),
            lag=lag,
            market=market._replace(demand=jnp.where(short & ~opens, 1, market.demand)),
            clock=clock,
        )
        fills = produces & (units.count == capacity - 1)
        return Memory(
            replace(learning, learning=units.learning),
            select(live, after, shared)._replace(recent=recent),
        ), Outcome(
            expected.prediction,
            Request(produces, expected.winner, row.y - expected.prediction),
            restructure=live & (produces | splits),
            review=live & ((clock.review <= 0) | fills),
            full=short,
        )

    def restructure(self, memory: Memory, row: Row, request: Request) -> tuple[Memory, Changes]:
        units, shared = memory
        parent = units.get(request.winner)
        halves = split.children(parent, shared.prior, self.config.curvature)
        new = produce.offspring(parent, row, request.error, shared.prior, shared.clock.opening > 0)

        def place(index: Array, units: Pool) -> Pool:
            born = select(index == 0, select(request.produce, new, halves[0]), halves[1])
            slot = jnp.where(index == 0, units.free_slot(), request.winner)
            return units.put(slot, unit.refreshed(born, shared.prior))

        units = repeat(jnp.where(request.produce, 1, 2), place, units)
        return Memory(units, shared), Changes(produced=request.produce, split=~request.produce)

    def review(self, memory: Memory) -> tuple[Memory, Changes]:
        """Delete a stray or merge a pair, then set the price and, if it is due, the prior."""
        units, shared = memory
        market, clock = shared.market, shared.clock
        opens, closes = clock.opening > 0, (clock.opening == 0) & (units.count == 2)
        found = merge.search(units, market.cursor.astype(jnp.int32), shared.prior)
        first, second, last = (units.get(s) for s in (found.first, found.second, found.cursor))
        joined = unit.refreshed(merge.pooled(first, second), shared.prior)
        redundant, cost = merge.judge(first, second, joined, shared.prior, market.promise)

        spoiled, first_spoiled = opening.spoiled(first, second)
        spoiled &= closes
        several, short = ~opens & (units.count > 1), market.demand > 0
        strays, stray = units.across(lambda k: ArgMax(delete.is_stray(k).astype(self.dtype)))
        stray = jnp.where(spoiled, jnp.where(first_spoiled, found.first, found.second), stray)
        deletes = spoiled | (several & short & ~closes & (strays > 0))
        wanted = closes | redundant | (short & (cost < market.price)) | ~units.has_room
        merges = several & ~deletes & wanted
        # Otherwise a unit that gets no more rows would never hear of the new prior.
        kept = select(merges, joined, unit.outdated(last))
        units = units.put(jnp.where(merges, found.first, found.cursor), kept)
        units = units.remove_slot(jnp.where(merges, found.second, jnp.where(deletes, stray, -1)))

        risen = market.price * (1 + _PRICE_STEP) + 0.3 * _PRICE_STEP
        promise = gauges.promise(shared.gauges, clock.rows)
        market = Market(
            price=jnp.where(short, risen, market.price * (1 - _PRICE_STEP)),
            demand=self.number(0),
            promise=promise,
            wait=split.usual_wait(self.input_dim, self.number(units.count), promise),
            cursor=self.number(found.cursor),
        )
        pause = jnp.where(opens, 1, clock.rows / 16)
        shared = shared._replace(
            market=market, clock=clock._replace(review=jnp.minimum(pause, _REVIEW_EVERY))
        )

        def survey(shared: Shared) -> Shared:
            fresh = prior.survey(
                units, shared.prior, clock.rows, shared.lag, self.config.blur, ~opens & ~closes
            )
            due = jnp.minimum(pause, _SURVEY_EVERY)
            return shared._replace(prior=fresh, clock=shared.clock._replace(survey=due))

        shared = when(clock.survey <= 0, survey, shared)
        # The spoiled unit's wild value is in the prior, and through it in the other's fit.
        blank = jax.tree.map(self.number, prior.blank(self.input_dim, self.output_dim))
        shared = shared._replace(prior=select(spoiled, blank, shared.prior))
        return Memory(units, shared), Changes(deleted=deletes, merged=merges)

    def translate(self, memory: Memory, shift: Array) -> Memory:
        units, shared = memory
        shared = shared._replace(
            prior=shared.prior._replace(centre=shared.prior.centre - shift),
            recent=shared.recent._replace(row=shared.recent.row - shift),
        )
        return Memory(units.each(lambda _: jnp.bool_(True), lambda u: unit.moved(u, shift)), shared)

"""The review, every few rows: delete a stray or merge a pair, then update what the units share."""

import jax
import jax.numpy as jnp
from jax import Array

from ngjax.compiler import select, when
from ngjax.learner import Changes, Memory
from ngjax.ngnet.adaptive import change, delete, gauges, market, merge, opening, prior, split, unit
from ngjax.ngnet.adaptive.shared import Shared
from ngjax.units import Pool

_REVIEW_EVERY = 32
_SURVEY_EVERY = 256
"""Rows between reviews and between surveys. Both come sooner in a short stream."""


def review(memory: Memory, blur: Array) -> tuple[Memory, Changes]:
    units, shared = memory
    clock, dtype = shared.clock, blur.dtype
    closes = (clock.opening == 0) & (units.count == 2)
    units, unrest = change.follow_unrest(units, shared.unrest)
    found = merge.search(units, shared.cursor.astype(jnp.int32), shared.prior)
    units, changes = _thin(units, shared, found, closes)

    pause = jnp.where(clock.opening > 0, 1, clock.rows / 16)
    promise, n = gauges.promise(shared.gauges, clock.rows), len(shared.lag)
    shared = shared._replace(
        market=market.repriced(shared.market),
        clock=clock._replace(review=jnp.minimum(pause, _REVIEW_EVERY)),
        promise=promise,
        wait=split.usual_wait(n, units.count.astype(dtype), promise),
        unrest=unrest,
        cursor=found.cursor.astype(dtype),
    )

    def survey(shared: Shared) -> Shared:
        fresh = prior.survey(units, shared.prior, clock.rows, shared.lag, blur, clock.opening < 0)
        due = jnp.minimum(pause, _SURVEY_EVERY)
        return shared._replace(prior=fresh, clock=shared.clock._replace(survey=due))

    shared = when(clock.survey <= 0, survey, shared)
    # A wild value that spoiled the opening is in the prior, and through it in the survivor's fit.
    blank = jax.tree.map(lambda a: jnp.asarray(a, dtype), prior.blank(n, len(shared.prior.noise)))
    fresh = select(closes & changes.deleted, blank, shared.prior)
    return Memory(units, shared._replace(prior=fresh)), changes


def _thin(units: Pool, shared: Shared, found: merge.Search, closes: Array) -> tuple[Pool, Changes]:
    """Free at most one slot. If the opening `closes`, its two units become one."""
    first, second, last = (units.get(slot) for slot in (found.first, found.second, found.cursor))
    joined = unit.refreshed(merge.pooled(first, second), shared.prior)
    age = jnp.where(closes, joined.statistics.weight, 0)  # the opening counts toward a split
    joined = joined._replace(statistics=joined.statistics._replace(age=age))
    redundant, cost = merge.judge(first, second, joined, shared.prior, shared.promise)
    spoiled, first_spoiled = opening.spoiled(first, second)
    has_stray, stray = delete.find_stray(units)

    possible, short = (shared.clock.opening <= 0) & (units.count > 1), shared.market.demand > 0
    deletes = possible & jnp.where(closes, spoiled, short & has_stray)
    wanted = closes | redundant | (short & (cost < shared.market.price)) | ~units.has_room
    merges = possible & wanted & ~deletes

    # The last candidate is marked, or a unit that gets no more rows would never see a new prior.
    kept = select(merges, joined, unit.outdated(last))
    units = units.put(jnp.where(merges, found.first, found.cursor), kept)
    stray = jnp.where(closes, jnp.where(first_spoiled, found.first, found.second), stray)
    units = units.remove_slot(jnp.where(merges, found.second, jnp.where(deletes, stray, -1)))
    return units, Changes(deleted=deletes, merged=merges)

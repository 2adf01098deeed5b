"""Whether a row asks for a new unit, and the restructuring that follows."""

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._engine.learner import Changes, Memory
from ngjax._units import Pool, Unit, once
from ngjax._xla.compiler import rarely, repeat, select
from ngjax.ngnet.adaptive import change, delete, market, produce, split, unit
from ngjax.ngnet.adaptive.answer import Answer

if TYPE_CHECKING:
    from ngjax.ngnet.config import Config


class Request(NamedTuple):
    produce: Array
    split: Array
    stray: Array
    """Whether a produced unit would be very far from all others."""
    winner: Array
    point: Array
    """The row, as the units see it."""
    error: Array


class Wish(NamedTuple):
    familiar: Array
    """The row is on some unit's ground."""
    short: Array
    """It wanted a unit, and slots are short."""
    fills: Array
    """It takes the last slot."""


def consider(
    memory: Memory, found: Answer, y: Array, credible: Array, unforeseen: Array, config: "Config"
) -> tuple[Request, Wish]:
    """A row gets a unit of its own if it is far or `unforeseen`, and its target is `credible`."""
    (units, shared), reading = memory, found.reading
    capacity, reach = units.format.capacity, produce.novel_distance(shared.prior)

    def consult_winner() -> Array:
        winner, wait = units.get(reading.winner).statistics, config.patience * shared.wait
        return split.is_ripe(winner, wait, shared.market.price)

    novel = ~shared.opens & credible & ((reading.nearest > reach) | unforeseen)
    novel = once(novel | (units.count == 0))
    familiar = ~shared.opens & ~novel
    ripe = familiar & units.read(consult_winner)
    request = Request(
        produce=novel & units.has_room,
        split=ripe & (units.count < capacity - 1),  # the last slot is for a novel row
        stray=(units.count > 0) & (reading.nearest > delete.STRAY * reach),
        winner=reading.winner,
        point=jnp.concatenate([found.seen, y]),
        error=y - found.mean,
    )
    short = (novel | ripe) & market.is_crowded(units.count, capacity)
    return request, Wish(familiar, short, request.produce & (units.count == capacity - 1))


def restructure(memory: Memory, request: Request, config: "Config") -> tuple[Memory, Changes]:
    """Produce or split if that was the request, and refresh whichever units are stale."""
    (units, shared), point = memory, request.point
    prior, n = shared.prior, len(shared.prior.widths)

    def bear(units: Pool) -> Pool:
        parent, first = units.copy_of(request.winner), units.count == 0
        halves = split.children(parent.statistics, prior, config.curvature)
        new = produce.offspring(parent.statistics.moments, point, request.error, prior, first)

        def place(index: Array, units: Pool) -> Pool:
            side = 2 * index.astype(point.dtype) - 1
            kernel, statistics = unit.reborn(parent, select(request.produce, new, halves(side)))
            kernel = kernel._replace(
                noise=jnp.where(request.produce, jnp.finfo(point.dtype).max / 8, kernel.noise),
                loneliness=(request.produce & request.stray).astype(point.dtype),
            )
            slot = jnp.where(index == 0, units.free_slot(), request.winner)
            return units.put(slot, Unit(kernel, statistics))

        return repeat(jnp.where(request.produce, 1, 2), place, units)

    def refresh(old: Unit) -> Unit:
        fires = once(change.fires(old.statistics, config.alarm))
        old = select(fires, change.renewed(old, point[n:]), old)
        old = old._replace(
            statistics=old.statistics._replace(**once(old.statistics.sample)._asdict())
        )
        return unit.refreshed(old, prior, unproven=shared.opens)

    units = rarely(request.produce | request.split, bear, units).each(unit.is_stale, refresh)
    return Memory(units, shared), Changes(produced=request.produce, split=request.split)

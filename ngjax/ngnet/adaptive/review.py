"""The review, every few rows: free a slot, answer an upheaval, and update what the units share."""

import jax
import jax.numpy as jnp
from jax import Array

from ngjax._engine.learner import Changes, Memory
from ngjax._gaussian.linalg import total
from ngjax._gaussian.moments import pooled
from ngjax._inputs import Levels
from ngjax._units import Pool, once
from ngjax._xla.compiler import rarely, select
from ngjax.ngnet.adaptive import (
    categories,
    columns,
    delete,
    floor,
    market,
    merge,
    order,
    prior,
    split,
    trend,
    unit,
    upheaval,
)
from ngjax.ngnet.adaptive.shared import Clock, Shared
from ngjax.ngnet.adaptive.view import Funnel

_REVIEW_EVERY, _SURVEY_EVERY, _GROWTH = 32, 256, 1 / 16
"""Rows between reviews and between surveys, unless the stream grows by `_GROWTH` sooner."""
_WHEN_SORTED = 8.0
"""Rows between reviews: see `order`."""
_FIRST_ROWS, _SPOILED = 32, 100.0
"""The first rows have no precedent. If they leave a column's deviation at `_SPOILED` scales, one
of them was wild."""
_AFTER_UPHEAVAL = 100
"""The rows that the trend and the record of errors then count as: the correction was a guess."""
_FEW_LEFT = 0.25
"""If an upheaval leaves no more of the units, the trend is as outdated as those that went."""


def review(memory: Memory, blur: Array, levels: Levels) -> tuple[Memory, Changes]:
    units, shared = memory
    found = merge.search(units, shared.cursor.astype(jnp.int32), shared.prior)
    units, changes = _thin(units, shared, found)
    shared = shared._replace(columns=columns.magnify_tiny(shared.columns))
    spoiled, before = _is_spoiled(shared), units.count
    units, shared = rarely(
        spoiled | shared.unrest.is_upheaval,
        lambda old: _corrected(old, spoiled),
        Memory(units, shared),
    )
    changes = changes._replace(deleted=changes.deleted + before - units.count)

    clock, dimension = shared.clock, shared.prior.dimension
    promise = split.promise(floor.gain(shared.floor), clock.rows, dimension)
    sorting = order.of(_sorted_columns(shared), len(shared.prior.noise))
    interval = jnp.where(sorting.is_sorted, _WHEN_SORTED, _REVIEW_EVERY)
    shared = shared._replace(
        order=sorting,
        sharpness=order.steadied(sorting, shared.sharpness),
        market=market.repriced(shared.market),
        clock=clock._replace(review=jnp.minimum(_GROWTH * clock.rows, interval)),
        promise=promise,
        wait=split.usual_wait(dimension, units.count.astype(blur.dtype), promise),
        cursor=found.cursor.astype(blur.dtype),
    )
    # Kernels that were derived under very different scales could not be compared.
    scale, old = shared.columns.scale, shared.trend.scale
    rescaled = ((scale > 2 * old) | (2 * scale < old)).any()
    due = rescaled | (clock.survey <= 0)
    units, shared = rarely(due, lambda old: surveyed(old, blur, levels), Memory(units, shared))

    def call(kernels: unit.Kernel, slots: Array) -> tuple[unit.Kernel, tuple[()]]:
        """One unit in turn is refreshed too, in case no row comes its way."""
        staleness = jnp.where(rescaled | (slots == found.cursor), 1, kernels.staleness)
        loneliness = kernels.loneliness + (kernels.loneliness > 0)
        return kernels._replace(staleness=staleness, loneliness=loneliness), ()

    return Memory(units.after(shared.prior.noise).rewrite(call, units.slots)[0], shared), changes


def surveyed(memory: Memory, blur: Array, levels: Levels) -> Memory:
    units, shared = memory
    known, view, noise = shared.columns, shared.view, shared.prior.noise
    fitted = trend.refitted(trend.rescaled(shared.trend, known.scale))
    if isinstance(view, Funnel):
        view, new = view.reconsidered(total(shared.prior.importance / noise[:, None], axis=0))
        centre, scale = view.of_columns(fitted.centre), view.of_columns(known.scale)
        units = units.each(lambda _: new.any(), lambda old: unit.refilled(old, new, centre, scale))
    # The values of a rare flag are far apart, for all that they differ by one.
    gap = jnp.minimum(known.gap, 2 * fitted.deviations)
    scale, gap = view.scales(known.scale, fitted), view.of_columns(gap)
    resolution = categories.RESOLUTION * jnp.asarray(
        levels.bounds(fitted.input_dim) > 0, blur.dtype
    )
    swept = order.least_widths(known, shared.travel.creeping, shared.clock.rows)
    resolution = view.of_inputs(resolution + swept[: fitted.input_dim])
    stream = prior.Stream(scale, gap, resolution, view.slopes(fitted))
    return Memory(
        units,
        shared._replace(
            columns=columns.recentred(known, at_once=shared.clock.rows < _FIRST_ROWS),
            trend=fitted,
            view=view,
            prior=prior.survey(units, noise, stream, blur),
            clock=shared.clock._replace(
                survey=jnp.minimum(_GROWTH * shared.clock.rows, _SURVEY_EVERY)
            ),
        ),
    )


def _sorted_columns(shared: Shared) -> Array:
    return once(
        shared.view.of_columns(order.sorted_columns(shared.columns, shared.travel.creeping))
    )


def _thin(units: Pool, shared: Shared, found: merge.Search) -> tuple[Pool, Changes]:
    """Free at most one slot."""
    first, second = units.copy_of(found.first), units.copy_of(found.second)
    joined = pooled(first.statistics.sample, second.statistics.sample)
    redundant, cost = merge.judge(
        first.statistics, second.statistics, joined, shared.prior, shared.promise
    )
    has_stray, stray = delete.find_stray(units)
    possible, short = units.count > 1, shared.market.demand > 0
    deletes = possible & short & has_stray
    wanted = redundant | (short & (cost < shared.market.price)) | ~units.has_room
    joins = possible & wanted & ~deletes
    kept = jnp.where(joins, found.first, -1)
    units = units.after((deletes, stray)).at([kept], lambda old, _: unit.reborn(old, joined))
    units = units.remove_slot(jnp.where(joins, found.second, jnp.where(deletes, stray, -1)))
    return units, Changes(deleted=jnp.int32(deletes), merged=joins)


def _is_spoiled(shared: Shared) -> Array:
    deviations, scale = shared.trend.deviations, shared.columns.scale
    wild = (shared.clock.rows < _FIRST_ROWS) & ((scale > 0) & (deviations > _SPOILED * scale)).any()
    return wild | columns.is_outgrown(shared.columns)


def _corrected(memory: Memory, spoiled: Array) -> Memory:
    """Answer an upheaval, or drop everything if the model is spoiled."""
    units, shared = memory
    n, unrest, known, before = len(shared.prior.widths), shared.unrest, shared.columns, units.count
    shift = upheaval.level_shift(unrest, n)
    shifts = (shift != 0).any()

    def within(kernels: unit.Kernel) -> Array:
        return spoiled | upheaval.is_within(kernels, unrest, shared.prior, _sorted_columns(shared))

    units = units.each(within, lambda old: unit.moved(old, -jnp.pad(shift, (n, 0))))
    units = units.remove(lambda kernels: within(kernels) & (spoiled | ~shifts))

    restarts, fitted = units.count <= _FEW_LEFT * before, shared.trend
    last = jnp.where(spoiled, known.last / known.magnification, known.last)
    blank = jax.tree.map(lambda part: part.astype(last.dtype), columns.blank(len(last)))
    kept = jnp.where(restarts, 0, _AFTER_UPHEAVAL).astype(last.dtype)
    fitted = trend.lightened(fitted, kept)._replace(
        anchor=jnp.where(restarts, last, fitted.anchor + jnp.pad(shift, (fitted.input_dim, 0))),
        mean=jnp.where(restarts, 0, fitted.mean),
    )
    rows = jnp.minimum(shared.clock.rows, kept)
    return Memory(
        units,
        shared._replace(
            columns=select(spoiled, blank.moved(-last), known),
            trend=fitted,
            unrest=unrest._replace(share=jnp.zeros_like(unrest.share)),
            market=jax.tree.map(jnp.zeros_like, shared.market),
            clock=Clock(rows, *jnp.zeros((2,), rows.dtype)),
        ),
    )

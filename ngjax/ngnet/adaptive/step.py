"""Learning one row."""

from dataclasses import replace
from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array

from ngjax._engine.learner import Memory, Outcome, Row
from ngjax._gaussian.linalg import lowest, ratio
from ngjax._units import once
from ngjax.ngnet.adaptive import (
    calibration,
    categories,
    change,
    columns,
    floor,
    growth,
    order,
    sharpness,
    travel,
    trend,
    unit,
    upheaval,
)
from ngjax.ngnet.adaptive.answer import answer
from ngjax.ngnet.adaptive.maximisation import Lesson, maximise
from ngjax.ngnet.adaptive.prior import LEAST_VARIANCE

if TYPE_CHECKING:
    from ngjax.ngnet.config import Config

_PATH_ROWS = 36.0
"""At one place, which the floor counts in full. A longer standstill must not erase its record."""
_RESTLESS = 0.08
"""The share of surprising rows at which the units stop cooperating."""
_LEAST_CLARITY = 0.1
"""Of a row with gaps or new levels, which is a noisier witness, and still one."""


def observe(memory: Memory, row: Row, config: "Config") -> tuple[Memory, Outcome]:
    (units, shared), query, targets = memory, row.x, slice(len(row.x.x), None)
    y = once(shared.columns.magnified(row.y, targets) - query.effect)
    found, clock = answer(memory, query, y), shared.clock
    x, reading, error = found.seen, found.reading, y - found.mean
    miss, unknown = y - reading.mean, query.gap_noise + query.level_doubt

    point, present = once(jnp.concatenate([query.x, y])), jnp.pad(query.missing, (0, len(y))) == 0
    admitted = columns.admitted(shared.columns, point)
    credits = once(columns.credit(shared.columns, point, admitted))
    moved, novelty = travel.follow(shared.travel, x, shared.prior, clock.rate)
    weight, credible = row.weight * lowest(credits), lowest(credits[targets])
    # A wild input is no excuse for a wild prediction, so only a wild target spares the floor.
    rate = jnp.minimum(
        clock.rate * row.weight * credible * jnp.minimum(_PATH_ROWS / moved.stay, 1), 1
    )
    trust = jnp.minimum(weight * moved.worth, 1)
    surprise = change.surprise(miss, reading, shared.prior, unknown)
    surprise = once(jnp.where(shared.opens | (shared.order.by_target > 0), 0, surprise))
    detail = order.is_detail(shared.order, miss, shared.prior.scale[len(x) :])
    unforeseen, surprise = (detail & (surprise != 0)).any(), once(jnp.where(detail, 0, surprise))
    request, wish = growth.consider(memory, found, y, credible == 1, unforeseen, config)

    variance, on_known_ground = found.noise + found.doubt, once(jnp.where(wish.familiar, trust, 0))
    local_variance = reading.noise + reading.doubt + LEAST_VARIANCE
    tuning = config.sharpening * on_known_ground
    surprising = (surprise != 0).any().astype(x.dtype)
    has_erred = shared.floor.losses[-1].min() > 0
    after = shared._replace(
        columns=columns.follow(shared.columns, point, admitted, present),
        trend=trend.learn(shared.trend, found.offsets, y, jnp.where(units.learning, weight, 0)),
        view=shared.view.learn(found.standardised, error, variance + LEAST_VARIANCE, trust),
        floor=floor.learn(shared.floor, found.path, y, rate),
        sharpness=sharpness.learn(
            shared.sharpness, miss, reading.sensitivity, local_variance, tuning
        ),
        calibration=calibration.learn(
            shared.calibration,
            found.calibration_terms,
            error,
            variance,
            clock.rows,
            trust * has_erred,
        ),
        unrest=upheaval.follow(shared.unrest, x, miss, surprising, on_known_ground),
        travel=moved,
        market=shared.market._replace(demand=jnp.where(wish.short, 1, shared.market.demand)),
        clock=clock.tick(),
    )
    entries = None
    if query.effects is not None:
        known, scale = shared.categories, shared.trend.scale[targets]
        taught = categories.Lesson(row.cells.levels, query.effects, error, weight)
        forgetting = jnp.where(shared.order.by_target > 0, 0, config.forgetting)
        entries = categories.learn_levels(known, taught, forgetting, config.memory)
        after = after._replace(categories=categories.learn(known, taught, rate, clock.rows, scale))

    weight *= moved.worth * _clarity(unknown, reading.noise)
    # Units that lean on each other must go on learning together, in a steady stream.
    steady = jnp.maximum(1 - shared.unrest.share / _RESTLESS, 0) / moved.stay
    forgetting = jnp.where(shared.order.is_sorted, 0, config.forgetting)
    cooperation = jnp.where(shared.order.is_sorted, 0, config.cooperation * steady)
    lesson = Lesson(x, y, weight, novelty, surprise, forgetting, cooperation, shared.unrest.share)
    learning = units.after(request.split).learning_if(~request.produce)
    learning = maximise(learning, lesson, reading, config)
    stale = unit.any_stale(learning)
    awakens = ((after.columns.steps > 0) & (shared.trend.scale == 0)).any()
    return Memory(replace(learning, learning=units.learning), after), Outcome(
        (found.mean + query.effect) / shared.columns.magnification[targets],
        request,
        restructure=request.produce | request.split | stale,
        review=wish.fills | (after.clock.review <= 0) | awakens | after.unrest.is_upheaval,
        full=wish.short,
        levels=entries,
    )


def _clarity(unknown: Array, noise: Array) -> Array:
    return jnp.maximum(1 - ratio(unknown, unknown + noise).mean(), _LEAST_CLARITY)

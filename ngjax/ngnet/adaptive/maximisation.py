"""The M-step with local forgetting, on the few units that have a part in the row."""

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.linalg import outer, ratio, total
from ngjax._gaussian.moments import Moments, absorb, weight_ceiling
from ngjax._units import Pool, Unit, once
from ngjax.ngnet.adaptive import change
from ngjax.ngnet.adaptive.gates import Claim, Reading
from ngjax.ngnet.adaptive.unit import Kernel

if TYPE_CHECKING:
    from ngjax.ngnet.config import Config

_LEAST_GATE = 0.3
"""A unit this near the largest gate answers for the row, even if its error disowns it."""
_LARGEST_RESIDUAL = 8.0
"""In deviations of the unit's noise: one row must not decide the direction of a split."""
_YOUNG = 1.6
"""The weight at which a unit forgets at half the full rate."""
_CORRECTION = 0.67
"""Of the cooperation: a centre takes this much more of the blend's error, which flattens peaks."""
_LARGEST_LOAN = 3.0
"""In deviations: a unit that has missed a change must not mislead all around it."""


class Lesson(NamedTuple):
    x: Array
    y: Array
    weight: Array
    novelty: Array
    """The share of the weight that counts toward a split."""
    surprise: Array
    """See `change.surprise`."""
    forgetting: Array
    cooperation: Array
    unrest: Array
    """The share of the latest rows that were surprising."""


def maximise(units: Pool, lesson: Lesson, reading: Reading, config: "Config") -> Pool:
    (x, y), n = lesson[:2], len(lesson.x)
    ceiling = jnp.minimum(config.memory, weight_ceiling(x.dtype))

    def has_a_part(_: Kernel, claim: Claim) -> Array:
        return (claim.responsibility > 0) | (claim.gate > _LEAST_GATE)

    def learn(unit: Unit, claim: Claim) -> Unit:
        old = unit.statistics
        responsibility = lesson.weight * claim.responsibility / reading.total_responsibility
        # Equation 21 to first order, at a discount of 1 - forgetting / weight.
        kept = 1 - lesson.forgetting * old.weight / (old.weight + _YOUNG)
        weight = jnp.minimum(old.weight + kept * responsibility, ceiling)
        least = old.weight * (1 - lesson.forgetting) + responsibility
        share = responsibility / jnp.maximum(weight, least)
        age = jnp.minimum(old.age + lesson.novelty * responsibility, weight_ceiling(x.dtype))

        offset, own = x - old.moments.mean[:n], jnp.stack(claim.means)
        residual = total(old.focus * (y - own))
        residual = residual.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        rate = ratio(lesson.novelty * responsibility, age)
        bend = rate * residual * (outer(offset, offset) - old.moments.covariance[:n, :n])
        # Part of the residual to be fitted is the blend's, so that neighbours' errors cancel.
        limit = _LARGEST_LOAN * jnp.sqrt(unit.kernel.noise)
        loan = (own - reading.mean).clip(-limit, limit)
        target, miss = y + lesson.cooperation * loan, lesson.cooperation * (y - own + loan)
        mean, covariance = absorb(old.moments, jnp.concatenate([x, target]), share)
        gate = claim.gate / reading.total_gate
        blame = change.blame(claim, y, lesson.surprise, reading.total_gate)
        new = old._replace(
            moments=Moments(mean + share * _CORRECTION * jnp.pad(miss, (n, 0)), covariance),
            weight=weight,
            age=age,
            alarm=change.raised_alarm(old.alarm, blame, gate, lesson.weight, lesson.unrest),
            curvature=once((1 - rate) * old.curvature + bend),
        )
        kernel = unit.kernel._replace(
            staleness=unit.kernel.staleness + share + change.fires(new, config.alarm),
            loneliness=jnp.where(claim.responsibility == 1, 0, unit.kernel.loneliness),
        )
        return Unit(kernel, new)

    return units.each(has_a_part, learn, reading.claims)

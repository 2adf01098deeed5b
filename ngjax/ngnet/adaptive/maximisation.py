"""The M-step with local forgetting, on the few units that have a part in the row."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ngjax.gaussian.linalg import outer, total
from ngjax.gaussian.moments import absorb, weight_ceiling
from ngjax.learner import Row
from ngjax.ngnet.adaptive import change
from ngjax.ngnet.adaptive.expectation import Claim, Expectation
from ngjax.ngnet.adaptive.prior import Prior
from ngjax.units import Pool, Unit

_YOUNG = 1.3
"""The weight at which a unit forgets at half the full rate."""
_LEAST_GATE = 0.3
"""A unit this near the largest gate answers for the row, even if its error disowns it."""


def maximise(
    units: Pool, row: Row, trust: Array, expected: Expectation, prior: Prior, config: Any
) -> Pool:
    """Learn a row that counts as `trust` rows."""
    n, ceiling = len(row.x), jnp.minimum(config.memory, weight_ceiling(row.x.dtype))

    def learn(unit: Unit, claim: Claim) -> Unit:
        old, own = unit.statistics, jnp.stack(claim.means)
        responsibility = trust * claim.responsibility / expected.total_responsibility
        # Equation 21 to first order, at a discount of 1 - forgetting / weight.
        kept = 1 - config.forgetting * old.weight / (old.weight + _YOUNG)
        weight = jnp.minimum(old.weight + kept * responsibility, ceiling)
        share = responsibility / jnp.maximum(weight, 1.5 * responsibility)
        age = jnp.minimum(old.age + responsibility, weight_ceiling(row.x.dtype))

        offset = row.x - old.moments.mean[:n]
        residual = total(old.fit.focus * (row.y - own))
        bend = residual * (outer(offset, offset) - old.moments.covariance[:n, :n])
        rate = responsibility / jnp.where(age > 0, age, 1)
        # Part of the residual to be fitted is the blend's, so that neighbours' errors cancel.
        target = row.y + config.cooperation * (own - expected.prediction)
        new = old._replace(
            moments=absorb(old.moments, jnp.concatenate([row.x, target]), share),
            weight=weight,
            age=age,
            curvature=(1 - rate) * old.curvature + rate * bend,
        )
        kernel = unit.kernel._replace(staleness=unit.kernel.staleness + share)
        witness = change.Witness(
            row.y, own, expected.prediction, claim.gate / expected.total_gate, claim.distance / n
        )
        return change.watch(Unit(kernel, new), witness, prior.scale[n:], config.alarm)

    def has_a_part(_: Any, claim: Claim) -> Array:
        return (claim.responsibility > 0) | (claim.gate > _LEAST_GATE)

    return units.each(has_a_part, learn, expected.claims)

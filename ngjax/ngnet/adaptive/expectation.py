"""The E-step: two passes over the units give the prediction and every responsibility."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax.gaussian.projection import bounded
from ngjax.learner import Row
from ngjax.ngnet.adaptive import gates
from ngjax.ngnet.adaptive.unit import Kernel
from ngjax.units import ArgMax, Max, Pool, Sum

_LEAST_CLAIM = 0.02
"""A unit with less than this part of the winner's responsibility has none."""
_INPUT_POWER = 1.3
_TARGET_POWER = 0.4
"""At full power the units would sort the rows by their noise, and predict none of them well."""
_TARGET_TAILS = 22


class Claim(NamedTuple):
    """A unit's part in a row. Each field is a column."""

    responsibility: Any
    """Over the winner's."""
    gate: Any
    """Over the largest."""
    distance: Any
    means: Any


class Expectation(NamedTuple):
    prediction: Array
    variance: Array
    sensitivity: Array
    """The prediction's derivative in the log of the sharpness."""
    nearest: Array
    """The least squared distance."""
    winner: Array
    claims: Claim
    total_responsibility: Array
    total_gate: Array


def expect(units: Pool, row: Row, log_sharpness: Array, owner: Array) -> Expectation:
    """Unless `owner` is negative, the unit in that slot takes the whole responsibility."""
    outputs, sharpness = range(len(row.y)), jnp.exp(log_sharpness)
    # Where smooth blending predicts best, the units are short of rows, so they share more of them.
    input_power = _INPUT_POWER * jnp.exp(0.18 * log_sharpness)
    target_power = _TARGET_POWER / len(row.y) ** 0.4

    def densities(kernels: Kernel) -> tuple[Any, ...]:
        """Equation 4, tempered."""
        log_gate, distance, means = gates.read(kernels, row.x)
        misfit = bounded(sum((row.y[i] - means[i]) ** 2 / kernels.noise[i] for i in outputs))
        log_fit = kernels.log_noise_peak + gates.log_student(misfit, len(row.y), _TARGET_TAILS)
        log_joint = input_power * log_gate + target_power * log_fit
        return (
            (log_gate, log_joint, distance, means),
            Max(log_gate),
            ArgMax(log_joint),
            Max(-distance),
        )

    columns, gate_peak, (joint_peak, winner), nearness = units.across(densities)

    def weigh(kernels: Kernel, columns: tuple[Any, ...], slots: Array) -> tuple[Any, ...]:
        """Equations 2 and 5. Only a free slot can lie above a peak."""
        log_gate, log_joint, distance, means = columns
        exponent = sharpness * jnp.where(log_gate > gate_peak, 0, log_gate - gate_peak)
        gate, claim = jnp.exp(exponent), jnp.exp(log_joint - joint_peak)
        claim = jnp.where(claim >= _LEAST_CLAIM, claim, 0)
        claim = jnp.where(owner < 0, claim, slots == owner)
        errors = [means[i] - row.y[i] for i in outputs]
        squares = [gates.local_variance(kernels, distance, i) + errors[i] ** 2 for i in outputs]
        sums = [
            [Sum(gate * value) for value in values]
            for values in (means, squares, [exponent * mean for mean in means], [exponent])
        ]
        return claim, gate, Sum(claim), Sum(gate), sums

    claims, weights, total_claim, total_gate, sums = units.across(weigh, columns, units.slots)
    total_gate = jnp.maximum(total_gate, 1)
    prediction, square, product, exponent = (jnp.stack(part) / total_gate for part in sums)
    return Expectation(
        prediction,
        variance=square - (prediction - row.y) ** 2,
        sensitivity=product - exponent * prediction,
        nearest=-nearness,
        winner=winner,
        claims=Claim(claims, weights, *columns[2:]),
        total_responsibility=jnp.maximum(total_claim, 1),
        total_gate=total_gate,
    )

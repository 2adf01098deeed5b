"""The E-step (equations 4 and 5)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.projection import bounded
from ngjax._units import ArgMax, Column, Max, Pool, once
from ngjax._units.blending import posterior
from ngjax._xla.elementary import log_of_positive
from ngjax.ngnet.paper import network
from ngjax.ngnet.paper.unit import Kernel


class Expectation(NamedTuple):
    prediction: Array
    """Equation 1, from the same pass over the units."""
    log_density: Array
    """The log of P(x, y): equation 4, summed over the units."""
    densities: Column
    scale: Array
    """A unit's responsibility (equation 5) is its density times this."""
    winner: Array
    """The slot of the most responsible unit."""


def expect(units: Pool, x: Array, y: Array) -> Expectation:
    def log_joint(kernels: Kernel) -> tuple[tuple[Array, Max, list[Array]], Array, ArgMax]:
        """Equation 4, without its factor 1 / M."""
        log_gate, means = network.gate(kernels, x, len(y))
        error = sum((y[output] - mean) ** 2 for output, mean in enumerate(means))
        misfit = bounded(error / kernels.noise_variance)
        logs = once(log_gate + kernels.log_noise_peak - 0.5 * misfit)
        return (log_gate, Max(log_gate), means), logs, ArgMax(logs)

    gates, log_joints, (peak, winner) = units.across(log_joint)
    prediction = network.output(units, network.Gates(*gates))
    densities, scale = posterior(units, log_joints, peak)
    log_density = peak - log_of_positive(jnp.maximum(units.count, 1).astype(x.dtype) * scale)
    return Expectation(prediction, log_density, densities, scale, winner)

"""Delete: give up a unit that takes too little of the rows that reach it."""

import jax.numpy as jnp
from jax import Array

from ngjax.ngnet.paper.unit import Kernel

NUMERICALLY_IMPORTANT = 1e-16


def count_update(rule: str, updates: Array, decay: Array, responsibility: Array) -> Array:
    """Equation 22. Under global forgetting every row counts, which makes it a lifetime."""
    counted = 1 + decay * updates
    if rule.startswith("global"):
        return counted
    return jnp.where(responsibility > NUMERICALLY_IMPORTANT, counted, updates)


def is_idle(kernels: Kernel, threshold: Array) -> Array:
    return kernels.weight < threshold * kernels.updates

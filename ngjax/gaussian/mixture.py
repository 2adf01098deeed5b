"""Normalising densities across the units, in the log domain."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ngjax.compiler import exp_at_most_one
from ngjax.units import Column, Pool, Sum


class Blend(NamedTuple):
    log_total: Array
    """The log of the summed densities: -inf in an empty pool."""
    means: Any
    """The density-weighted mean of each column: zero in an empty pool."""
    weights: Column
    """Each unit's density over the largest. Times `scale`, they sum to one."""
    scale: Array


def blend(units: Pool, log_densities: Column, peak: Array, columns: Any = ()) -> Blend:
    """Equations 2 and 5. `peak` is the largest log density; `columns` is a pytree of scalars."""
    level = jnp.maximum(jax.lax.stop_gradient(peak), jnp.finfo(peak.dtype).min)

    def weigh(_: Any, log_density: Array, values: Any) -> tuple[Array, Sum, Any]:
        weight = exp_at_most_one(log_density - level)  # only a free slot can lie above the peak
        return weight, Sum(weight), jax.tree.map(lambda value: Sum(weight * value), values)

    weights, total, sums = units.across(weigh, log_densities, columns)
    scale = 1 / jnp.where(total > 0, total, 1)
    return Blend(level + jnp.log(total), jax.tree.map(lambda s: s * scale, sums), weights, scale)

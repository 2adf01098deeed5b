"""Predicting targets, such as timestamps, whose offset leaves float32 no digits for the signal."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ngjax._engine.arguments import is_traced
from ngjax._engine.origin import Precise
from ngjax._engine.state import State
from ngjax._units.dense import DensePool

_TOLERABLE = 1e-3
"""Rounding, as a share of a target's spread, or of 1 for a target that has none."""
_CONSTANT = 1e-12
"""A target with less spread than this has none."""


def is_host_64_bit(values: ArrayLike) -> bool:
    """Whether making a JAX array of `values` could drop digits."""
    on_host = not (isinstance(values, Array) or is_traced(values))
    return on_host and np.asarray(values).dtype.itemsize > 4


def offset_swamps_targets(state: State) -> Array | None:
    if state.classifies or state.dtype != np.float32:
        return None
    memory, origin, *_ = state.open(DensePool)
    offset, lost = map(jnp.abs, origin.point.columns(slice(state.input_dim, None)))
    spread = state.learner.target_spread(memory)
    varies = origin.settled & (memory.units.count > 0) & (spread > _CONSTANT)
    rounding = offset * jnp.finfo(state.dtype).eps
    return jnp.where(varies, rounding > _TOLERABLE * spread, lost > _TOLERABLE).any()


def without_offset(state: State) -> tuple[State, Precise]:
    """A regression whose predictions are measured from the targets' origin, and that origin.

    Under `jit`, their sum keeps the digits that a prediction in float32 would drop.
    """
    model, n = state.open(DensePool), state.input_dim
    point = model.origin.point
    inputs_only = jax.tree.map(lambda part: jnp.where(jnp.arange(len(part)) < n, part, 0), point)
    centred = state.close(model._replace(origin=model.origin._replace(point=inputs_only)))
    return replace(state, shared=centred.shared), point.columns(slice(n, None))


def without_loss(prediction: Any, swamped: Array | bool | None) -> Any:
    """Labels as they are, and means in the model's precision unless they are `swamped`.

    Outside `jit`, swamped means come back as a NumPy float64 array.
    """
    if not isinstance(prediction, Precise):
        return prediction
    traced = isinstance(prediction.high, jax.core.Tracer)
    if swamped is None or traced or not np.asarray(swamped):  # faster than JAX's own `bool`
        return prediction.high
    return np.asarray(prediction.high, np.float64) + np.asarray(prediction.low, np.float64)


def offset_swamps_columns(origin: Precise, spreads: Array) -> Array:
    """Whether rounding would hide a column's spread, or change a column that has none."""
    rounding = jnp.abs(origin.high) * jnp.finfo(spreads.dtype).eps
    varies = spreads > _CONSTANT
    return jnp.where(varies, rounding > _TOLERABLE * spreads, abs(origin.low) > _TOLERABLE).any()

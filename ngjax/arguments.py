"""Taking in the caller's arrays: their shapes, and float64 digits that a cast would drop."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax.origin import Precise

_FLOAT32, _FLOAT64, _WORD = np.dtype("f4"), np.dtype("<f8"), np.dtype("<u4")


class Float64Words(NamedTuple):
    """Host float64 values as pairs of 32-bit words, which `jit` passes on whole."""

    words: Any


def receive(name: str, values: Any) -> Any:
    """On the host: `values` in a form that `jit` takes without loss.

    It is a copy, because JAX may read a NumPy array after the call has returned, by when the
    caller may have filled it again.
    """
    if type(values) is not np.ndarray:
        if isinstance(values, Array):
            return values
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)):
            return jnp.asarray(values)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(_FLOAT64), np.nan)
    elif values.dtype == _FLOAT32:
        return values.copy()
    try:
        array = _as_float64(np.asarray(values))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    return Float64Words(array[..., None].view(_WORD))


def _as_float64(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "cSUMm":
        raise TypeError(f"got dtype {array.dtype}")
    return array.astype(_FLOAT64)


def precise(name: str, received: Any, dtype: np.dtype) -> Precise:
    """Under `jit`: what `receive` gave, in the model's precision plus a remainder."""
    if isinstance(received, Float64Words):
        if dtype == _FLOAT32:
            return _split_words(received.words)
        received = lax.bitcast_convert_type(received.words, dtype)
    if jnp.iscomplexobj(received):
        raise TypeError(f"{name} must be an array of real numbers: got dtype {received.dtype}")
    if jnp.issubdtype(received.dtype, jnp.integer) and received.dtype.itemsize >= dtype.itemsize:
        units = received & 0xFF  # what remains of an int32 fits a float32
        rough, rest = (received - units).astype(dtype), units.astype(dtype)
        return Precise(rough, jnp.zeros_like(rough)).plus(rest)
    if received.dtype.itemsize > dtype.itemsize:
        high = lax.reduce_precision(received, 8, 23)
        return Precise(high.astype(dtype), (received - high).astype(dtype))
    return Precise(received.astype(dtype), jnp.zeros(received.shape, dtype))


def _split_words(words: Array) -> Precise:
    """IEEE doubles as two floats: the leading 24 binary digits, and the rest."""
    lower, upper = words[..., 0], words[..., 1]
    exponent = ((upper >> 20) & 0x7FF).astype(jnp.int32) - (1023 - 127)
    power_bits = (upper >> 31 << 31) | (jnp.clip(exponent, 0, 255).astype(jnp.uint32) << 23)
    fraction = (upper & 0xFFFFF) << 3 | lower >> 29
    high = lax.bitcast_convert_type(power_bits | jnp.where(exponent > 0, fraction, 0), jnp.float32)
    rest = (lower & 0x1FFFFFFF).astype(jnp.int32).astype(jnp.float32) * 2.0**-52
    return Precise(high, rest * lax.bitcast_convert_type(power_bits, jnp.float32))


def in_range(values: Array) -> Array:
    """False for NaN, and for values so large that the square of a difference could overflow."""
    return jnp.abs(values) <= 2.0 ** (jnp.finfo(values.dtype).maxexp // 2 - 2)


def require_shape(name: str, got: tuple[int, ...], *allowed: tuple[int, ...]) -> None:
    if got not in allowed:
        raise ValueError(f"{name} must have shape {' or '.join(map(str, allowed))}, got {got}")

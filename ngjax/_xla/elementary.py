"""Elementary functions that run for each unit and row.

XLA's spend most of their instructions on arguments that never occur here. In a float32 CPU kernel
the exponential and the logarithm are short polynomials, which err about as much as float32 rounds.
"""

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._xla.compiler import in_kernel, traced_once

_FRACTION_BITS, _BIAS = 23, 127
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


def _quotient(function: Callable, degree: int, low: float, high: float) -> list[float]:
    """The terms of a polynomial near `function(x) / x`. Times x, it is exact at zero."""
    fit = np.polynomial.Chebyshev.interpolate(lambda x: function(x) / x, degree, (low, high))
    return list(map(float, fit.convert(kind=np.polynomial.Polynomial).coef))


_EXP2_LESS_ONE = _quotient(lambda x: np.expm1(x * math.log(2)), 5, -0.5, 0.5)
_LOG_ONE_PLUS = _quotient(np.log1p, 7, 0.5**0.5 - 1, 2**0.5 - 1)


def _polynomial(terms: Sequence[Array | float], x: Array) -> Array:
    """Estrin's scheme, whose steps wait less for each other than Horner's."""
    pairs = [terms[i] + terms[i + 1] * x for i in range(0, len(terms) - 1, 2)]
    if len(terms) == 2:
        return pairs[0]
    return _polynomial([*pairs, *terms[2 * len(pairs) :]], x * x)


def _is_short(values: Array) -> bool:
    return in_kernel() and values.dtype == jnp.float32


def larger(first: Array, second: Array) -> Array:
    """In one instruction, unlike `jnp.maximum`. It passes over a `second` that is NaN."""
    return lax.select(second > first, second, first)


def smaller(first: Array, second: Array) -> Array:
    return lax.select(second < first, second, first)


@traced_once
def exp_at_most_one(exponent: Array) -> Array:
    """`min(exp(exponent), 1)`."""
    if not _is_short(exponent):
        return jnp.exp(jnp.where(exponent > 0, 0, exponent))
    power = exponent * math.log2(math.e)
    power = jnp.where(power > -_BIAS, power, -_BIAS)  # whose bits, below, are those of zero
    power = jnp.where(power < 0, power, 0)
    whole = jnp.round(power)
    fraction = power - whole
    scale = (whole.astype(jnp.int32) + _BIAS) << _FRACTION_BITS
    rest = 1 + fraction * _polynomial(_EXP2_LESS_ONE, fraction)
    return rest * lax.bitcast_convert_type(scale, jnp.float32)


@traced_once
def log_of_positive(values: Array) -> Array:
    """The log of numbers that are finite, positive and not subnormal."""
    if not _is_short(values):
        return jnp.log(values)
    bits = lax.bitcast_convert_type(values, jnp.int32) - _ROOT_HALF_BITS
    whole = (bits >> _FRACTION_BITS).astype(jnp.float32)
    near_one = (bits & ((1 << _FRACTION_BITS) - 1)) + _ROOT_HALF_BITS
    fraction = lax.bitcast_convert_type(near_one, jnp.float32) - 1
    return whole * math.log(2) + fraction * _polynomial(_LOG_ONE_PLUS, fraction)

"""What differs between a full covariance, (N, N), and a diagonal one, (N,)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax.gaussian import projection
from ngjax.gaussian.linalg import Factors, factorise, matvec, total


def projection_shape(covariance_shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(covariance_shape) == 1:
        return (2, covariance_shape[0])
    return projection.projection_shape(covariance_shape[0], 0)


def free_numbers(covariance: Array, dimension: Array) -> Array:
    return dimension if covariance.ndim == 1 else dimension * (dimension + 1) / 2


def whiten(covariance: Array, floor: Array) -> tuple[Array, Array]:
    """The inverse Cholesky factor of the covariance plus its floor, and the log determinant."""
    if covariance.ndim == 1:
        return 1 / jnp.sqrt(covariance + floor), total(jnp.log(covariance + floor))
    factors = factorise(covariance, len(covariance), floor)
    return factors.whitening, factors.log_determinant


def pack(whitening: Array, inverse_scales: Array, mean: Array) -> Array:
    """The projection that scales the offset from `mean`, then whitens it."""
    if whitening.ndim == 1:
        return jnp.stack([mean, whitening * inverse_scales])
    nothing = whitening[:0]
    factors = Factors(whitening * inverse_scales[None, :], nothing, nothing, nothing)
    return projection.make_projection(factors, mean)


def distance(projections: Any, x: Array, *, diagonal: bool) -> Array:
    """Across kernels: the squared Mahalanobis distance of x."""
    if diagonal:
        whitened = (x[:, None] - projections[0]) * projections[1]
        return projection.bounded(total(whitened**2, axis=0))
    return projection.project(projections, x)[0]


def precision_terms(packed: Array, x: Array, *, diagonal: bool) -> tuple[Array, Array]:
    """For one kernel with precision P and mean m: P (x - m), and the diagonal of P."""
    if diagonal:
        return (x - packed[0]) * packed[1] * packed[1], packed[1] ** 2
    n = len(x)
    if packed.ndim == 2:
        affine = packed.T
    else:
        used = np.arange(n + 1) <= np.arange(1, n + 1)[:, None]
        places = np.cumsum(used).reshape(used.shape) - 1
        affine = jnp.where(used, packed.at[places].get(mode="promise_in_bounds"), 0)
    whitening = affine[:, 1:]
    whitened = affine[:, 0] + matvec(whitening, x)
    return total(whitening * whitened[:, None], axis=0), total(whitening**2, axis=0)

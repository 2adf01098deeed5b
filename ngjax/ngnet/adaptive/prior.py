"""What the units have in common: a typical shape and noise, and the directions that matter.

It is pooled from the units now and then. Each unit's say is limited in the columns' scales, so
none, however wild, can sway it far.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._gaussian import linalg
from ngjax._gaussian.linalg import diagonal, matmul, outer, ratio, total
from ngjax._units import Pool, Unit
from ngjax._xla.compiler import repeat

FINEST = 1e-6
"""In squared scales: the least variance of anything, about what float32 resolves."""
LEAST_VARIANCE = float(np.finfo(np.float32).tiny) ** 0.75
_WIDEST = 3.0
"""In scales: the most that a unit's deviation, or its line's rise along a column, counts as."""
_GRAIN = 0.1
"""Of a discrete column's squared gap, added to the shape: its values may share a unit."""
_SHAPE_RIDGE = 0.03
"""On the typical unit's correlations, so that twin columns leave it invertible."""
_RELEVANT = 0.7
"""The blur fades in directions that have this share of a leading direction's relevance."""
_FADINGS = 4
"""The power of that fading, which makes it nearly a step."""
_STEEPEST = 100
"""In scales: it keeps the products of a wild unit's slopes finite."""
_LEAST_BEND = 0.1
"""In noise variances: about what chance gives."""
_FEW_UNITS = 5.0
"""Half the blur is applied at about this size: fewer units cannot tell what is relevant."""


class Prior(NamedTuple):
    scale: Array
    """Each column's, and zero for a constant one, which the units ignore."""
    dimension: Array
    """The number of inputs that vary."""
    slopes: Array
    """Of the stream's line."""
    noise: Array
    """The typical unit's noise variances."""
    widths: Array
    """The typical unit's variance in each input."""
    grain: Array
    """The part of that which is granted to a discrete column."""
    finest: Array
    """The least variance of a gate in each input."""
    blur: Array
    """The typical unit's covariance, kept only along the directions in which slopes agree."""
    importance: Array
    """(D, N): the units' mean squared slopes, times the inputs' squared scales."""


class Stream(NamedTuple):
    """What the survey is told of the units' columns."""

    scale: Array
    gap: Array
    resolution: Array
    slopes: Array


def blank(input_dim: int, output_dim: int) -> Prior:
    n, noise = input_dim, np.full(output_dim, LEAST_VARIANCE)
    slopes, square = np.zeros((output_dim, n)), np.zeros((n, n))
    scale, widths = np.zeros(n + output_dim), np.zeros(n)
    return Prior._make([scale, 0.0, slopes, noise, widths, widths, widths, square, slopes])


def survey(units: Pool, noise: Array, stream: Stream, blur: Array) -> Prior:
    """`noise` is the last survey's."""
    scale, n = stream.scale, stream.slopes.shape[1]
    per_scale = ratio(1, scale)
    clarity = jnp.minimum(scale[n:] * lax.rsqrt(noise), FINEST**-0.5)[:, None]

    def terms(unit: Unit) -> tuple[Array, ...]:
        """In the columns' scales."""
        statistics, weight = unit.statistics, unit.statistics.weight
        extent = jnp.maximum(scale[:n], jnp.sqrt(statistics.moments.variances[:n]) / _WIDEST)
        shrink = jnp.where(scale[:n] > 0, 1 / extent, 0)
        covariance = statistics.moments.covariance[:n, :n] * shrink[:, None] * shrink[None, :]
        # A tilt is how far the unit's line departs from the stream's, in deviations of the noise.
        rises = outer(per_scale[n:], extent)
        tilt = ((statistics.slopes - stream.slopes) * rises).clip(-_STEEPEST, _STEEPEST) * clarity
        noise = jnp.minimum(statistics.residual, unit.kernel.noise) * per_scale[n:] ** 2
        rise = (statistics.slopes * rises).clip(-_WIDEST, _WIDEST)
        parts = (
            covariance,
            tilt[:, :, None] * tilt[:, None, :],
            jnp.minimum(noise, _WIDEST**2),
            rise**2,
        )
        return weight, *(weight * part for part in parts)

    weight, *sums = units.total(terms)
    within, tilts, noise, importance = (part * ratio(1, weight) for part in sums)

    # The rest is done on the typical unit's correlations.
    grain = _GRAIN * jnp.minimum(stream.gap * per_scale, 1)[:n] ** 2 + FINEST
    variances = diagonal(within) + grain
    widths = outer(jnp.sqrt(variances), jnp.sqrt(variances))
    shape = jnp.where(jnp.eye(n, dtype=bool), 1 + _SHAPE_RIDGE, within / widths)
    # Every target that bends by more than its noise gets an equal say in what is relevant.
    tilts *= widths
    bends = total(jnp.where(jnp.eye(n, dtype=bool), tilts, 0).reshape(len(tilts), -1), axis=1)
    tilts = total(tilts / (bends + _LEAST_BEND)[:, None, None], axis=0)
    count = units.count.astype(scale.dtype)
    blur *= jnp.maximum(count - 1, 0) / (count + _FEW_UNITS)
    return Prior(
        scale=scale,
        dimension=total((scale[:n] > 0).astype(scale.dtype)),
        slopes=stream.slopes,
        noise=(noise + FINEST) * scale[n:] ** 2 + LEAST_VARIANCE,
        widths=variances * scale[:n] ** 2,
        grain=grain * scale[:n] ** 2,
        finest=FINEST * scale[:n] ** 2 + stream.resolution**2,
        blur=blur * _irrelevant(shape, tilts) * widths * outer(scale[:n], scale[:n]),
        importance=importance * scale[n:, None] ** 2,
    )


def _irrelevant(shape: Array, tilts: Array) -> Array:
    """The part of `shape` along which the units' slopes do not differ."""
    relevance = matmul(tilts, shape)
    relevance = ratio(relevance, total(diagonal(relevance)))
    relevance = ratio(relevance, _RELEVANT * total(relevance * relevance.T))
    widened = shape + matmul(shape, relevance)
    whitening = linalg.factorise(widened, len(shape), FINEST * diagonal(shape)).whitening
    fading = matmul(matmul(whitening.T, whitening), shape)
    kept = repeat(_FADINGS, lambda _, kept: matmul(kept, fading), shape)
    return (kept + kept.T) / 2

"""Merge: pool two units that one line fits as well, or that cost least when slots are short."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._gaussian.linalg import diagonal, over_columns, ratio
from ngjax._gaussian.moments import Sample
from ngjax._gaussian.projection import bounded, local_means
from ngjax._units import ArgMax, Min, Pool
from ngjax._xla.compiler import repeat, select, take
from ngjax.ngnet.adaptive.prior import Prior
from ngjax.ngnet.adaptive.unit import Kernel, Statistics, fit, stake

_CANDIDATES = 7
"""Units that look for a partner in one search. The next search goes on from the last of them."""
_SEPARATION = 1.5
"""What a squared distance of one typical unit costs, in noise variances."""
_TRIAL = 8.0
"""Rows per coefficient that a pair gets to prove itself."""
_NEEDLESS, _LENIENT = 5.0, 0.75
"""Twice the log-likelihood that each coefficient of a second line must gain, and the share of that
which is waived at full promise."""
_OPTIMISM = 1.5
"""Noise variances for each coefficient, by which two lines seem better than one by chance."""
_SLOTS = 1 << 20


class Search(NamedTuple):
    cursor: Array
    """The slot of the last candidate."""
    saving: Array
    """Minus the best pair's cost."""
    first: Array
    second: Array


def search(units: Pool, cursor: Array, prior: Prior) -> Search:
    """The closest pair, in place and in prediction, that includes one of the next few units."""
    n = len(prior.widths)
    metric = _SEPARATION * ratio(1, prior.dimension * (prior.widths + diagonal(prior.blur)))

    def consider(_: Array, best: Search) -> Search:
        def steps_ahead(_: Kernel, slots: Array) -> Min:
            return Min(((slots - best.cursor - 1) & (_SLOTS - 1)).astype(metric.dtype))

        ahead = jnp.minimum(units.across(steps_ahead, units.slots), _SLOTS).astype(jnp.int32)
        slot = (best.cursor + 1 + ahead) & (_SLOTS - 1)
        one = units.get(slot).kernel

        def saving(others: Kernel, slots: Array) -> ArgMax:
            means = local_means(others.projection, one.centre[:n], len(prior.noise))
            misses = [
                2 * (mean - one.centre[n + i]) ** 2 / prior.noise[i] for i, mean in enumerate(means)
            ]

            def apart(column: Array | int) -> Array:
                offset = others.centre[column] - take(one.centre, column)
                return offset**2 * take(metric, column)

            weight = one.weight * others.weight / (one.weight + others.weight)
            cost = weight * (over_columns(apart, n) + sum(misses) / len(misses))
            cost = bounded(cost)
            return ArgMax(jnp.where(slots == slot, -jnp.inf, -cost))

        value, partner = units.across(saving, units.slots)
        found = Search(slot, value, slot, partner)
        return select(value > best.saving, found, best._replace(cursor=slot))

    nothing = Search(cursor, jnp.array(-jnp.inf, metric.dtype), cursor, cursor)
    return repeat(_CANDIDATES, consider, nothing)


def judge(
    first: Statistics, second: Statistics, joined: Sample, prior: Prior, promise: Array
) -> tuple[Array, Array]:
    """Whether the pair is redundant, and what merging it would cost."""
    share, coefficients = second.weight / joined.weight, prior.dimension + 1
    apart = (1 - share) * first.residual + share * second.residual
    together = fit(joined, prior).residual
    loss, threshold = together - apart, _NEEDLESS * coefficients * (1 - _LENIENT * promise)
    needless = joined.weight * (loss / apart).mean() < threshold
    tried = first.age + second.age > _TRIAL * (coefficients + 1)
    loss -= _OPTIMISM * apart * coefficients / joined.weight
    error = (together / prior.noise).mean()
    return needless & tried, stake(joined.weight, error) * (loss / prior.noise).mean() / error

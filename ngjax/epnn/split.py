"""Split: a kernel gives way to its halves once the evidence keeps them apart."""

import jax.numpy as jnp
from jax import Array, lax

from ngjax.compiler import finished
from ngjax.epnn.evidence import Judge
from ngjax.epnn.kernel import Kernel, from_sample
from ngjax.epnn.sample import member
from ngjax.units import ArgMax, Pool, Unit

_LEAST_TOGETHER, _LEAST_EACH = 16.0, 2.0


def split(units: Pool, judge: Judge, limit: Array) -> Pool:
    """Split the kernels with the most evidence first, up to `limit` kernels."""

    def weigh(unit: Unit) -> Unit:
        kernel, halves = unit.kernel, unit.statistics.halves
        first, second = halves.weight
        ripe = (first + second >= _LEAST_TOGETHER) & (jnp.minimum(first, second) >= _LEAST_EACH)
        evidence = jnp.where(ripe, judge.separation(halves, kernel.label, kernel.weight), 0)
        return unit._replace(kernel=kernel._replace(evidence=evidence))

    def might_be_ripe(kernels: Kernel) -> Array:
        return kernels.weight >= _LEAST_TOGETHER / 2

    def strongest(units: Pool) -> tuple[Pool, Array, Array]:
        return units, *units.across(
            lambda kernels: ArgMax(jnp.where(might_be_ripe(kernels), kernels.evidence, 0))
        )

    def divide(carry: tuple[Pool, Array, Array]) -> tuple[Pool, Array, Array]:
        units, _, slot = carry
        kernel, (_, halves) = finished(lambda: units.get(slot))
        halves = halves._replace(weight=halves.weight * kernel.weight / sum(halves.weight))
        first, second = (
            from_sample(member(halves, i), label=kernel.label, gain=kernel.gain) for i in (0, 1)
        )
        return strongest(units.put(slot, first).add(second))

    start = strongest(units.each(might_be_ripe, weigh))
    return lax.while_loop(lambda c: (c[1] > 0) & (c[0].count < limit), divide, start)[0]

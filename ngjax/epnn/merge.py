"""Merge: two kernels of a class become one unless the evidence keeps them apart."""

import jax.numpy as jnp
from jax import Array, lax

from ngjax.compiler import select
from ngjax.epnn.evidence import Judge
from ngjax.epnn.kernel import Kernel, Statistics, sample_of
from ngjax.epnn.sample import Sample, pair_of, pooled
from ngjax.epnn.stream import HORIZON
from ngjax.gaussian.linalg import total
from ngjax.gaussian.projection import bounded
from ngjax.units import ArgMax, Pool, Unit

_UNTESTED, _SETTLED = -1.0, 1e30
"""Marks in a kernel's `evidence`, either side of that of any pair that stays apart."""
_PULL = 6.0
"""How much a heavy kernel is preferred as a partner, in squared distance per log weight."""
_SLIGHT = 0.2
"""A partner this much lighter leaves a kernel's halves as they are."""


def merge(units: Pool, judge: Judge, limit: Array, enabled: Array) -> Pool:
    """Test each kernel against its neighbour; then, while over `limit`, merge the weakest pairs."""

    def next_kernel(units: Pool) -> tuple[Pool, Array, Array]:
        negated, slot = units.across(lambda kernels: ArgMax(-kernels.evidence))
        return units, -negated, slot

    def unfinished(carry: tuple[Pool, Array, Array]) -> Array:
        units, evidence, _ = carry
        return enabled & ((evidence == _UNTESTED) | ((units.count > limit) & (evidence < _SETTLED)))

    def visit(carry: tuple[Pool, Array, Array]) -> tuple[Pool, Array, Array]:
        units, evidence, slot = carry
        return next_kernel(_test(units, slot, judge, forced=evidence != _UNTESTED))

    units, _ = units.rewrite(lambda k: (k._replace(evidence=jnp.full_like(k.gain, _UNTESTED)), ()))
    return lax.while_loop(unfinished, visit, next_kernel(units))[0]


def _test(units: Pool, slot: Array, judge: Judge, forced: Array) -> Pool:
    one = units.get(slot)

    def closeness(other: Unit, _: Array) -> Array:
        offset = other.statistics.moments.mean - one.statistics.moments.mean
        distance = bounded(total((offset * judge.prior.inverse_scales) ** 2))
        return _PULL * jnp.log(other.kernel.weight) - distance

    def is_sibling(kernels: Kernel, slots: Array) -> Array:
        return (kernels.label == one.kernel.label) & (slots != slot)

    nearest, partner = units.best(is_sibling, closeness, units.slots)
    other = units.get(partner)
    pair = pair_of(sample_of(one), sample_of(other))
    evidence = judge.separation(pair, one.kernel.label, total(pair.weight))
    paired = nearest > -jnp.inf
    merges = paired & (forced | (evidence < 0))
    # The lower slot survives, which keeps the live kernels together.
    kept, freed = jnp.minimum(slot, partner), jnp.maximum(slot, partner)
    units = units.each(
        lambda _, slots: merges & (slots == kept),
        lambda unit, _: _union(unit, one, other, pair),
        units.slots,
    )
    mark = jnp.where(paired & (evidence < _SETTLED), evidence, _SETTLED)

    def note(kernels: Kernel, slots: Array) -> tuple[Kernel, tuple[()]]:
        noted = jnp.where(~merges & (slots == slot), mark, kernels.evidence)
        return kernels._replace(evidence=noted), ()

    units, _ = units.rewrite(note, units.slots)
    return units.remove(lambda _, slots: merges & (slots == freed), units.slots)


def _union(survivor: Unit, one: Unit, other: Unit, pair: Sample) -> Unit:
    """Two kernels of like weight become the halves of their union, so a split can undo it."""
    whole, (first, second) = pooled(pair), pair.weight
    heavier = select(first >= second, one.statistics.halves, other.statistics.halves)
    alike = jnp.minimum(first, second) > _SLIGHT * jnp.maximum(first, second)
    kernel = survivor.kernel._replace(
        weight=jnp.minimum(whole.weight, HORIZON),
        gain=(first * one.kernel.gain + second * other.kernel.gain) / whole.weight,
        evidence=jnp.where(other.kernel.evidence == _UNTESTED, other.kernel.evidence, _SETTLED),
    )
    return Unit(kernel, Statistics(whole.moments, select(alike, pair, heavier)))

"""The pool for CPUs: loops over the blocks that hold live units, and over the chosen units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax.compiler import finished, overwrite, repeat, select, window
from ngjax.units.layout import Layout
from ngjax.units.pool import (
    BLOCK,
    ArgMax,
    Column,
    Format,
    Max,
    Pool,
    Sum,
    Unit,
    is_reduction,
    register_pool,
)

T = TypeVar("T")


@dataclass(frozen=True)
class _Field:
    """An array field of one block, read an index at a time.

    XLA copies a slice that is used twice, and the copy costs more than the arithmetic.
    """

    table: Array
    block: Array
    start: int
    size: int
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Array | int) -> Array:
        if len(self.shape) == 1:
            return _row(self.table, self.block, self.start + index)
        stride = self.size // self.shape[0]
        start = (self.block, (self.start + index * stride) * BLOCK)
        return window(self.table, start, (1, stride * BLOCK)).reshape(*self.shape[1:], BLOCK)


class _Slots:
    """The column of slot numbers, which needs no storage."""


def _lanes() -> Array:
    return jnp.arange(BLOCK, dtype=jnp.int32)


def _in_block(columns: Any, block: Array) -> Any:
    def part(column: Any) -> Array:
        if isinstance(column, _Slots):
            return block * BLOCK + _lanes()
        return window(column, (block,), (1, *column.shape[1:]))[0]

    return jax.tree.map(part, columns)


def _larger(first: Array, second: Array) -> Array:
    return jnp.where(second > first, second, first)  # one instruction, unlike jnp.maximum


def _fold_lanes(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    while (half := values.shape[-1] // 2) > 0:
        values = combine(values[..., :half], values[..., half:])
    return values[..., 0]


def _begin(output: Any, blocks: int) -> Any:
    match output:
        case Sum(values):
            return jnp.zeros(values.shape, values.dtype)
        case Max(values):
            return jnp.full(values.shape, -jnp.inf, values.dtype)
        case ArgMax(values):
            return jnp.full(values.shape, -jnp.inf, values.dtype), jnp.zeros(BLOCK, jnp.int32)
    return jnp.zeros((blocks, *output.shape), output.dtype)


def _accumulate(output: Any, so_far: Any, block: Array, active: Array) -> Any:
    match output:
        case Sum(values):
            return so_far + jnp.where(jnp.broadcast_to(active, values.shape), values, 0)
        case Max(values):
            return jnp.where(
                (values > so_far) & jnp.broadcast_to(active, values.shape), values, so_far
            )
        case ArgMax(values):
            return select((values > so_far[0]) & active, (values, block), so_far)
    return overwrite(so_far, (block,), output[None])


def _finish(output: Any, lanes: Any) -> Any:
    match output:
        case Sum():
            return _fold_lanes(jnp.add, lanes)
        case Max():
            return _fold_lanes(_larger, lanes)
        case ArgMax():
            values, blocks = lanes
            top = _fold_lanes(_larger, values)
            slots = jnp.where(values == top, blocks * BLOCK + _lanes(), jnp.iinfo(jnp.int32).max)
            return top, slots.min()
    return lanes


@register_pool
@dataclass(frozen=True)
class BlockedPool(Pool):
    kernels: Array
    statistics: Array
    active: Array
    """Kept apart from the kernels while the pool is open, so that reading it orders nothing."""
    extent: Array
    """Blocks up to the last one with a live unit."""

    @classmethod
    def open(cls, kernels: Array, statistics: Array, format: Format) -> Self:
        blocks, active = jnp.int32(format.blocks), kernels[:, -1]
        return cls(blocks, jnp.bool_(True), format, kernels, statistics, active, blocks)._recount()

    def close(self) -> tuple[Array, Array]:
        kernels = overwrite(self.kernels, (0, self.format.kernel.size), self.active[:, None])
        return kernels, self.statistics

    @property
    def slots(self) -> Column:
        return _Slots()

    def rewrite(self, function: Callable[..., Any], *columns: Column) -> tuple[Self, Any]:
        replaced: dict[int, None] = {}

        @jax.jit(inline=True)  # traced once for its shapes and for the loop
        def apply(table: Array, block: Array) -> tuple[dict[int, Array], Any]:
            old = self._block(table, block)
            new, outputs = function(old, *_in_block(columns, block))
            changes = {
                start: jnp.where(self.learning & self._active(block), after, before)
                for start, before, after in _replaced(self.format.kernel, old, new)
            }
            replaced.update(dict.fromkeys(changes))
            return changes, outputs

        def over_outputs(step: Callable[..., Any], *trees: Any) -> Any:
            return jax.tree.map(step, *trees, is_leaf=is_reduction)

        def visit(block: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            table, totals = carry

            def read() -> tuple[dict[int, Array], Any]:
                return apply(table, block)

            changes, outputs = finished(read) if replaced else read()
            active = self._active(block)
            totals = over_outputs(lambda o, t: _accumulate(o, t, block, active), outputs, totals)
            for start, values in changes.items():
                table = overwrite(table, (block, start), values[None, None])
            return table, totals

        _, shapes = apply.eval_shape(self.kernels, self.extent)
        totals = over_outputs(lambda output: _begin(output, self.format.blocks), shapes)
        table, totals = repeat(self.extent, visit, (self.kernels, totals))
        pool = replace(self, kernels=table) if replaced else self
        return pool, over_outputs(_finish, shapes, totals)

    def each(
        self, chosen: Callable[..., Array], function: Callable[..., Unit], *columns: Column
    ) -> Self:
        def learn(pool: Self, slot: Array) -> Self:
            def changes() -> tuple[dict[int, Array], dict[int, Array]]:
                old = pool.get(slot)
                return self._changes(old, function(old, *self.value(columns, slot)))

            return pool._write(slot, *finished(changes))

        extent = jnp.where(self.learning, self.extent, 0)
        return self._fold_chosen(chosen, columns, extent, learn, self, lambda pool: pool.kernels)

    def best(
        self, chosen: Callable[..., Array], score: Callable[..., Array], *columns: Column
    ) -> tuple[Array, Array]:
        def compare(leader: tuple[Array, Array], slot: Array) -> tuple[Array, Array]:
            value = score(self.get(slot), *self.value(columns, slot))
            return select(value > leader[0], (value, slot), leader)

        nobody = (jnp.array(-jnp.inf, self.kernels.dtype), jnp.int32(0))
        return self._fold_chosen(chosen, columns, self.extent, compare, nobody)

    def best_of_slots(self, score: Callable[[Array], tuple[Array, Array]]) -> tuple[Array, ...]:
        def compare(leader: tuple[Array, ...], slot: Array) -> tuple[Array, ...]:
            value, partner = score(slot)
            return select(value > leader[0], (value, slot, partner), leader)

        nobody = (jnp.array(-jnp.inf, self.kernels.dtype), jnp.int32(0), jnp.int32(0))
        return self._fold_chosen(lambda _: jnp.bool_(True), (), self.extent, compare, nobody)

    def total(self, function: Callable[[Unit], Any]) -> Any:
        term = jax.jit(lambda slot: function(self.get(slot)), inline=True)
        zero = jax.tree.map(jnp.zeros_like, term.eval_shape(self.extent))

        def add(so_far: Any, slot: Array) -> Any:
            return jax.tree.map(jnp.add, so_far, term(slot))

        return self._fold_chosen(lambda _: jnp.bool_(True), (), self.extent, add, zero)

    def after(self, reads: Any) -> Self:
        nonzero = sum(jnp.int32(read.reshape(-1)[0] != 0) for read in jax.tree.leaves(reads))
        return replace(self, extent=jnp.maximum(self.extent, -nonzero))

    def get(self, slot: Array) -> Unit:
        block, lane = _place(slot)
        kernel, statistics = self.format.kernel, self.format.statistics
        return Unit(
            kernel.structure.unflatten(
                window(self.kernels, (block, start, lane), (1, size, 1)).reshape(shape)
                for start, size, shape in kernel.spans
            ),
            statistics.structure.unflatten(
                window(self.statistics, (slot, start), (1, size)).reshape(shape)
                for start, size, shape in statistics.spans
            ),
        )

    def put(self, slot: Array, unit: Unit) -> Self:
        block, lane = _place(slot)
        blank = jax.tree.map(lambda _: False, unit)
        pool = self._write(slot, *finished(lambda: self._changes(blank, unit)))
        active = overwrite(self.active, (block, lane), jnp.ones((1, 1), self.active.dtype))
        return replace(pool, active=active, extent=jnp.maximum(self.extent, block + 1))._recount()

    def remove(self, chosen: Callable[..., Array], *columns: Column) -> Self:
        def thin(block: Array, active: Array) -> Array:
            doomed = chosen(self._block(self.kernels, block), *_in_block(columns, block))
            return overwrite(active, (block,), jnp.where(doomed, 0, _in_block(active, block))[None])

        return replace(self, active=repeat(self.extent, thin, self.active))._recount()

    def value(self, column: Column, slot: Array) -> Any:
        block, lane = _place(slot)

        def entry(values: Any) -> Array:
            if isinstance(values, _Slots):
                return slot
            shape = values.shape[1:-1]
            return window(values, (block, *[0] * len(shape), lane), (1, *shape, 1)).reshape(shape)

        return jax.tree.map(entry, column)

    def free_slot(self) -> Array:
        def first_gap(block: Array, lowest: Array) -> Array:
            slots = block * BLOCK + _lanes()
            return jnp.where(self._active(block), lowest, slots).min().clip(max=lowest)

        return repeat(self.extent, first_gap, self.extent * BLOCK)

    def _block(self, table: Array, block: Array) -> Any:
        layout, flat = self.format.kernel, table.reshape(len(table), -1)
        return layout.structure.unflatten(
            _Field(table if len(shape) == 1 else flat, block, start, size, shape)
            if shape
            else _row(table, block, start)
            for start, size, shape in layout.spans
        )

    def _active(self, block: Array) -> Array:
        return _in_block(self.active, block) > 0

    def _changes(self, old: Unit, new: Unit) -> tuple[dict[int, Array], dict[int, Array]]:
        """The kernel's and the statistics' replaced fields, flat, by where they start."""

        def of(layout: Layout, old: Any, new: Any) -> dict[int, Array]:
            return {
                start: jnp.asarray(after, self.kernels.dtype).reshape(-1)
                for start, _, after in _replaced(layout, old, new)
            }

        return (
            of(self.format.kernel, old.kernel, new.kernel),
            of(self.format.statistics, old.statistics, new.statistics),
        )

    def _write(self, slot: Array, kernel: dict[int, Array], moments: dict[int, Array]) -> Self:
        block, lane = _place(slot)
        kernels, statistics = self.kernels, self.statistics
        for start, field in kernel.items():
            kernels = overwrite(kernels, (block, start, lane), field[None, :, None])
        for start, field in moments.items():
            statistics = overwrite(statistics, (slot, start), field[None])
        return replace(self, kernels=kernels, statistics=statistics)

    def _recount(self) -> Self:
        def tally(block: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
            live = self._active(block).sum(dtype=jnp.int32)
            return so_far[0] + live, jnp.where(live > 0, block + 1, so_far[1])

        count, extent = repeat(self.extent, tally, (jnp.int32(0), jnp.int32(0)))
        return replace(self, count=count, extent=extent)

    def _fold_chosen(
        self,
        chosen: Callable[..., Array],
        columns: tuple[Column, ...],
        extent: Array,
        step: Callable[[T, Array], T],
        carry: T,
        table_of: Callable[[T], Array] | None = None,
    ) -> T:
        """Fold `step` over the chosen live slots in order, finding them from a bit mask."""

        def visit(block: Array, carry: T) -> T:
            table = self.kernels if table_of is None else table_of(carry)
            mask = chosen(self._block(table, block), *_in_block(columns, block))
            flags = jnp.where(mask & self._active(block), 1 << (_lanes() & 31), 0)
            low, high = flags.reshape(2, 32).sum(1, dtype=jnp.int32)

            def next_unit(state: tuple[Array, Array, T]) -> tuple[Array, Array, T]:
                low, high, carry = state
                word = jnp.where(low != 0, low, high)
                lane = jnp.where(low != 0, 31, 63) - lax.clz(word & -word)
                high = jnp.where(low != 0, high, high & (high - 1))
                return low & (low - 1), high, step(carry, block * BLOCK + lane)

            return lax.while_loop(lambda s: s[0] | s[1] != 0, next_unit, (low, high, carry))[2]

        return repeat(extent, visit, carry)


def _replaced(layout: Layout, old: Any, new: Any) -> list[tuple[int, Any, Any]]:
    fields = zip(layout.spans, jax.tree.leaves(old), jax.tree.leaves(new), strict=True)
    return [(span[0], before, after) for span, before, after in fields if after is not before]


def _place(slot: Array) -> tuple[Array, Array]:
    """A slot's block and its lane within the block."""
    return slot >> (BLOCK.bit_length() - 1), slot & (BLOCK - 1)


def _row(table: Array, block: Array, field: Array | int) -> Array:
    return window(table, (block, field), (1, 1, BLOCK)).reshape(BLOCK)

"""The pool for CPUs: loops over the blocks that hold live units, and over the chosen units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from typing import Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ngjax._units import lanes, scratch
from ngjax._units.layout import Layout, Record
from ngjax._units.pool import (
    BLOCK,
    Column,
    Format,
    Pool,
    Reduction,
    Unit,
    is_reduction,
    register_pool,
)
from ngjax._xla.compiler import (
    alone,
    depending_on,
    finished,
    is_read_apart,
    overwrite,
    repeat,
    select,
    stored,
    take,
    window,
)

T = TypeVar("T")
_Sweep = tuple[Array, list[lanes.Running], list[Array]]
_SMALL_FIELD, _LONGEST_RUN = 1, 8
_COPIED_AS_SCALARS = range(24, 2 * BLOCK + 1)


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


def _in_block(columns: Column, block: Array) -> Record:
    def part(column: Array | _Slots) -> Array:
        if isinstance(column, _Slots):
            return block * BLOCK + lanes.numbers()
        return window(column, (block,), (1, *column.shape[1:]))[0]

    return jax.tree.map(part, columns)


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

    @property
    def live(self) -> Column:
        return self.active

    def rewrite(self, function: Callable[..., Record], *columns: Column) -> tuple[Self, Record]:
        replaced: dict[int, None] = {}

        @jax.jit(inline=True)  # traced once for its shapes and for the loop
        def apply(table: Array, block: Array) -> tuple[dict[int, Array], Record]:
            old = self._block(table, block)
            new, outputs = function(old, *_in_block(columns, block))
            changes = {
                start: jnp.where(self._active(block) & self.learning, after, before)
                for start, before, after in _replaced(self.format.kernel, old, new)
            }
            replaced.update(dict.fromkeys(changes))
            return changes, outputs

        def visit(block: Array, carry: _Sweep) -> _Sweep:
            table, totals, results = carry

            def read() -> tuple[dict[int, Array], Record]:
                return apply(table, block)

            changes, outputs = finished(read) if replaced else read()
            reductions, plain = _parted(outputs)
            live = partial(self._active, block)
            totals = [
                lanes.accumulate(*pair, block, live)
                for pair in zip(reductions, totals, strict=True)
            ]
            results = [
                overwrite(column, (block,), lanes.vectorised(values, block)[None])
                for column, values in zip(results, plain, strict=True)
            ]
            for start, values in changes.items():
                table = overwrite(
                    table, (block, start), lanes.vectorised(values, block)[None, None]
                )
            return table, totals, results

        def sweep(blanks: list[Array]) -> tuple[Record, list[Array]]:
            start = (self.kernels, list(map(lanes.begin, reductions)), blanks)
            *rest, results = repeat(self.extent, visit, start)
            return rest, results

        _, shapes = apply.eval_shape(self.kernels, self.extent)
        reductions, plain = _parted(shapes)
        (table, totals), results = scratch.lend([jnp.zeros_like(self.active) for _ in plain], sweep)
        reduced, filled = map(lanes.finish, reductions, totals), iter(results)
        outputs = jax.tree.map(
            lambda output: next(reduced if is_reduction(output) else filled),
            shapes,
            is_leaf=is_reduction,
        )
        return replace(self, kernels=table) if replaced else self, outputs

    def each(
        self, chosen: Callable[..., Array], function: Callable[..., Unit], *columns: Column
    ) -> Self:
        def learn(pool: Self, slot: Array) -> Self:
            return pool._replace_unit(slot, lambda old: function(old, *self.value(columns, slot)))

        extent = jnp.where(self.learning, self.extent, 0)
        return self._fold_chosen(chosen, columns, extent, learn, self, lambda pool: pool.kernels)

    def at(self, slots: Sequence[Array], function: Callable[[Unit, Array], Unit]) -> Self:
        def learn(index: Array, pool: Self) -> Self:
            slot = jnp.where((index == 0) & (slots[0] >= 0), slots[0], slots[-1])
            return pool._replace_unit(slot, lambda old: function(old, slot))

        count = sum(jnp.int32(slot >= 0) for slot in slots)
        return repeat(jnp.where(self.learning & (self.extent > 0), count, 0), learn, self)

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

    def total(self, function: Callable[[Unit], T]) -> T:
        term = jax.jit(lambda slot: function(self.get(slot)), inline=True)
        zero = jax.tree.map(jnp.zeros_like, term.eval_shape(self.extent))

        def add(so_far: T, slot: Array) -> T:
            return jax.tree.map(jnp.add, so_far, term(slot))

        return self._fold_chosen(lambda _: jnp.bool_(True), (), self.extent, add, zero)

    def after(self, reads: object) -> Self:
        return replace(self, extent=depending_on(reads, self.extent))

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

    def copy_of(self, slot: Array) -> Unit:
        block, lane = _place(slot)
        kernel, statistics = self.format.kernel, self.format.statistics
        column = window(self.kernels, (block, 0, lane), (1, kernel.size, 1)).reshape(-1)
        column, row = stored((column, take(self.statistics, slot)))
        return Unit(kernel.unpack(column), statistics.unpack(row))

    def put(self, slot: Array, unit: Unit) -> Self:
        block, lane = _place(slot)
        blank = jax.tree.map(lambda _: False, unit)
        pool = self._write(slot, *finished(lambda: self._changes(blank, unit)))
        was_free = jnp.int32(self.value(self.active, slot) == 0)
        live = depending_on(was_free, jnp.int32(1)).astype(
            self.active.dtype
        )  # orders the read before the write
        return replace(
            pool,
            active=overwrite(self.active, (block, lane), live.reshape(1, 1)),
            count=self.count + was_free,
            extent=jnp.maximum(self.extent, block + 1),
        )

    def remove(self, chosen: Callable[..., Array], *columns: Column) -> Self:
        def thin(block: Array, active: Array) -> Array:
            doomed = chosen(self._block(self.kernels, block), *_in_block(columns, block))
            return overwrite(active, (block,), jnp.where(doomed, 0, _in_block(active, block))[None])

        return replace(self, active=repeat(self.extent, thin, self.active))._recount()

    def value(self, column: Column, slot: Array) -> Record:
        block, lane = _place(slot)

        def entry(values: Array | _Slots) -> Array:
            if isinstance(values, _Slots):
                return slot
            shape = values.shape[1:-1]
            return window(values, (block, *[0] * len(shape), lane), (1, *shape, 1)).reshape(shape)

        return jax.tree.map(entry, column)

    def free_slot(self) -> Array:
        def first_gap(block: Array, lowest: Array) -> Array:
            low, high = lanes.to_bits(~self._active(block))
            slot = block * BLOCK + lanes.pop_lowest(low, high)[0]
            return jnp.where(low | high != 0, jnp.minimum(slot, lowest), lowest)

        return repeat(self.extent, first_gap, self.extent * BLOCK)

    def _block(self, table: Array, block: Array) -> Record:
        layout, flat = self.format.kernel, table.reshape(len(table), -1)
        return layout.structure.unflatten(
            _Field(table if len(shape) == 1 else flat, block, start, size, shape)
            if shape
            else _row(table, block, start)
            for start, size, shape in layout.spans
        )

    def _active(self, block: Array) -> Array:
        return _in_block(self.active, block) > 0

    def _replace_unit(self, slot: Array, function: Callable[[Unit], Unit]) -> Self:
        def changes() -> tuple[dict[int, Array], dict[int, Array]]:
            old = self.get(slot)
            return self._changes(old, function(old))

        return self._write(slot, *finished(changes))

    def _changes(self, old: Unit, new: Unit) -> tuple[dict[int, Array], dict[int, Array]]:
        """The two records' replaced fields, shaped for their tables, by where they start."""

        def of(
            layout: Layout, old: Record, new: Record, shape: tuple[int, ...]
        ) -> dict[int, Array]:
            fields = [
                (start, jnp.asarray(after, self.kernels.dtype).reshape(-1))
                for start, _, after in _replaced(layout, old, new)
            ]
            return {start: run.reshape(shape) for start, run in _runs(fields)}

        return (
            of(self.format.kernel, old.kernel, new.kernel, (1, -1, 1)),
            of(self.format.statistics, old.statistics, new.statistics, (1, -1)),
        )

    def _write(self, slot: Array, kernel: dict[int, Array], moments: dict[int, Array]) -> Self:
        block, lane = _place(slot)
        kernels, statistics = self.kernels, self.statistics
        for start, field in kernel.items():
            kernels = overwrite(kernels, (block, start, lane), field)
        for start, field in moments.items():
            part = lanes.vectorised(field, slot) if field.size in _COPIED_AS_SCALARS else field
            statistics = overwrite(statistics, (slot, start), part)
        return replace(self, kernels=kernels, statistics=statistics)

    def _recount(self) -> Self:
        def tally(block: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
            live = lanes.count(self._active(block))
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
            low, high = lanes.to_bits(mask & self._active(block))

            def next_unit(state: tuple[Array, Array, T]) -> tuple[Array, Array, T]:
                lane, low, high = lanes.pop_lowest(*state[:2])
                return low, high, step(state[2], block * BLOCK + lane)

            return lax.while_loop(lambda s: s[0] | s[1] != 0, next_unit, (low, high, carry))[2]

        return repeat(extent, visit, carry)


def _parted(outputs: Record) -> tuple[list[Reduction], list[Array]]:
    """The reductions among the outputs of `across`, and the plain arrays."""
    leaves = jax.tree.leaves(outputs, is_leaf=is_reduction)
    return [*filter(is_reduction, leaves)], [*filterfalse(is_reduction, leaves)]


def _replaced(layout: Layout, old: Record, new: Record) -> list[tuple[int, Array, Array]]:
    fields = zip(layout.spans, jax.tree.leaves(old), jax.tree.leaves(new), strict=True)
    return [(span[0], before, after) for span, before, after in fields if after is not before]


def _runs(fields: list[tuple[int, Array]]) -> list[tuple[int, Array]]:
    """Join small fields that lie side by side: each write adds to the time to compile."""
    runs: list[tuple[int, list[Array]]] = []
    for start, field in fields:
        first, run = runs[-1] if runs else (0, [])
        adjacent = first + sum(map(len, run)) == start
        small = all(len(part) <= _SMALL_FIELD for part in (*run, field))
        if adjacent and small and 0 < len(run) < _LONGEST_RUN:
            run.append(field)
        else:
            runs.append((start, [field]))
    return [(start, jnp.concatenate(run)) for start, run in runs]


def _place(slot: Array) -> tuple[Array, Array]:
    """A slot's block and its lane within the block."""
    return slot >> (BLOCK.bit_length() - 1), slot & (BLOCK - 1)


def _row(table: Array, block: Array, field: Array | int) -> Array:
    def read() -> Array:
        return window(table, (block, field), (1, 1, BLOCK)).reshape(BLOCK)

    return alone(lambda: lanes.vectorised(read(), block)) if is_read_apart(table) else read()

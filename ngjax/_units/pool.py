"""What a model may do with its units, whatever the device.

A unit has two records. Its *kernel* is read for every row, so kernels are stored with the unit
axis last and handled many at a time. Its *statistics* are touched only when the unit learns, so
they are stored unit by unit.

Functions "across" the units get kernels whose fields have a trailing unit axis, and must be
elementwise along it. They may only index the first axis of a field that is not a scalar.
Functions of one `Unit` get plain arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import jax
from jax import Array

from ngjax._units.layout import Layout, Record, namespace
from ngjax._xla.compiler import finished, stored

T = TypeVar("T")
P = TypeVar("P", bound="Pool")

BLOCK = 64
"""Units whose kernels are stored, and on a CPU processed, together."""

Column = Any
"""One number for each unit, in the pool's own arrangement: pass it back to the pool to use it."""


class Unit(NamedTuple):
    kernel: Record
    statistics: Record


class Sum(NamedTuple):
    """Asks `Pool.across` for the sum over the live units."""

    values: Array


class Count(NamedTuple):
    """Asks how many live units are true in a mask."""

    values: Array


class Dot(NamedTuple):
    """Asks for the sum of products. The `weights` must be zero in free slots: see `Pool.live`."""

    weights: Array
    values: Array


class Min(NamedTuple):
    """Asks for the least value among the live units, which is inf if there are none."""

    values: Array


class Max(NamedTuple):
    """Asks for the largest value among the live units, which is -inf if there are none."""

    values: Array


class ArgMax(NamedTuple):
    """Asks for the largest value and the first slot that has it, as a pair."""

    values: Array


Reduction = Sum | Count | Dot | Min | Max | ArgMax


def once(values: T) -> T:
    """The same values. Within a pass over the units, name a costly one that is used twice."""
    return stored(values)


def is_reduction(output: object) -> bool:
    return isinstance(output, Reduction)


@dataclass(frozen=True)
class Format:
    """The fixed shape of a pool."""

    kernel: Layout
    statistics: Layout
    capacity: int

    @property
    def blocks(self) -> int:
        return -(-self.capacity // BLOCK)

    @property
    def slots(self) -> int:
        return self.blocks * BLOCK

    def pack(self, units: Unit, active: Array) -> tuple[Array, Array]:
        """The two stored tables of units whose fields have a trailing slot axis.

        Kernels are `(blocks, fields + 1, BLOCK)`, the last field being the active mask.
        Statistics are `(slots, fields)`.
        """
        kernels = self.kernel.pack(units.kernel, (self.slots,))
        kernels = namespace(kernels).concatenate([kernels, active[None].astype(kernels.dtype)])
        return (
            kernels.reshape(-1, self.blocks, BLOCK).swapaxes(0, 1),
            self.statistics.pack(units.statistics, (self.slots,)).T,
        )

    def unpack(self, kernels: Array, statistics: Array) -> tuple[Unit, Array]:
        fields = kernels.swapaxes(0, 1).reshape(-1, self.slots)
        units = Unit(self.kernel.unpack(fields), self.statistics.unpack(statistics.T))
        return units, fields[-1] > 0


@dataclass(frozen=True)
class Pool(ABC):
    """Slots of units. Every method returns a new pool and leaves this one as it was."""

    count: Array
    """Live units."""
    learning: Array
    """While false, `rewrite` and `each` change nothing: that is how a row is skipped."""
    format: Format

    @classmethod
    @abstractmethod
    def open(cls, kernels: Array, statistics: Array, format: Format) -> Self:
        """The pool stored in a state's tables."""

    @abstractmethod
    def close(self) -> tuple[Array, Array]:
        """The tables to store."""

    @abstractmethod
    def rewrite(self, function: Callable[..., Record], *columns: Column) -> tuple[Self, Record]:
        """`across`, where `function` returns `(kernel, outputs)` and may replace scalar fields."""

    @abstractmethod
    def each(
        self, chosen: Callable[..., Array], function: Callable[..., Unit], *columns: Column
    ) -> Self:
        """Replace units by `function(unit, *values)` where `chosen(kernels, *values)` holds.

        On a CPU the others cost nothing, nor do the fields that `function` passes through.
        """

    @abstractmethod
    def best(
        self, chosen: Callable[..., Array], score: Callable[..., Array], *columns: Column
    ) -> tuple[Array, Array]:
        """The highest `score(unit, *values)` among the chosen units (or -inf), and its slot."""

    @abstractmethod
    def best_of_slots(self, score: Callable[[Array], tuple[Array, Array]]) -> tuple[Array, ...]:
        """`(score, slot, partner)` for the live slot with the highest `(score, partner)`."""

    @abstractmethod
    def total(self, function: Callable[[Unit], T]) -> T:
        """The sum over the live units of the pytree `function(unit)`."""

    @abstractmethod
    def get(self, slot: Array) -> Unit:
        """The unit in a slot."""

    @abstractmethod
    def put(self, slot: Array, unit: Unit) -> Self:
        """Fill a slot, live or free."""

    @abstractmethod
    def remove(self, chosen: Callable[..., Array], *columns: Column) -> Self:
        """Free the slots where `chosen(kernels, *values)` holds."""

    @abstractmethod
    def value(self, column: Column, slot: Array) -> Record:
        """One unit's entry in a column."""

    @abstractmethod
    def free_slot(self) -> Array:
        """The lowest free slot, provided that the pool `has_room`."""

    @property
    @abstractmethod
    def slots(self) -> Column:
        """The column of slot numbers."""

    @property
    @abstractmethod
    def live(self) -> Column:
        """The column that is positive in live slots and zero in free ones."""

    def across(self, function: Callable[..., Record], *columns: Column) -> Record:
        """Apply `function(kernels, *values)` to all live units.

        Of the pytree that it returns, each reduction, such as `Sum`, comes back reduced, and
        each plain array as a `Column`.
        """
        return self.rewrite(lambda kernel, *v: (kernel, function(kernel, *v)), *columns)[1]

    @property
    def has_room(self) -> Array:
        return self.count < self.format.capacity

    def at(self, slots: Sequence[Array], function: Callable[[Unit, Array], Unit]) -> Self:
        """`each`, for the live units in one or two slots that differ. A slot of -1 is none."""

        def chosen(_: Record, own: Array) -> Array:
            return (own == slots[0]) | (own == slots[-1])

        return self.each(chosen, function, self.slots)

    def read(self, function: Callable[[], T]) -> T:
        """`function()`, which reads units by `get` or `value` and may be followed by a write."""
        return finished(function)

    def copy_of(self, slot: Array) -> Unit:
        """`get`, for when most fields are wanted, or the pool is written before they are used."""
        return self.get(slot)

    def after(self, reads: object) -> Self:
        """The same pool, whose next pass waits for `reads`: arrays computed from its units.

        XLA copies a whole table before a write, unless every earlier read feeds that write.
        """
        return self

    def learning_if(self, condition: Array) -> Self:
        return replace(self, learning=self.learning & condition)

    def add(self, unit: Unit) -> Self:
        """Put a unit in the lowest free slot, provided that the pool `has_room`."""
        return self.put(self.free_slot(), unit)

    def remove_slot(self, slot: Array) -> Self:
        return self.remove(lambda _, slots: slots == slot, self.slots)

    def best_pair(
        self, plausible: Callable[[Unit, Record], Array], score: Callable[[Unit, Unit], Array]
    ) -> tuple[Array, ...]:
        """`(score, first slot, second slot)` of the best pair; the score is -inf if there is none.

        `plausible(unit, kernels)` is a cheap test that spares a CPU most calls of `score`.
        """

        def best_partner(slot: Array) -> tuple[Array, Array]:
            unit = self.get(slot)
            return self.best(
                lambda kernels, slots: (slots > slot) & plausible(unit, kernels),
                lambda other, _: score(unit, other),
                self.slots,
            )

        return self.best_of_slots(best_partner)


def register_pool(cls: type[P]) -> type[P]:
    names = [name for name in cls.__dataclass_fields__ if name != "format"]
    return jax.tree_util.register_dataclass(cls, data_fields=names, meta_fields=["format"])

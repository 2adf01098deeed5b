"""river's dictionaries as rows of numbers, for features that come and go."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ngjax._engine.arguments import largest_value
from ngjax._tables.cells import Cells, value_of
from ngjax._tables.columns import Category, Column, Input, Number
from ngjax._tables.dialect import Dialect
from ngjax._tables.faults import Fault, UnreadableError
from ngjax._tables.survey import column_for
from ngjax._tables.wording import quoted

Row = Mapping[Any, object]

LARGEST = largest_value(np.dtype("float32"))
_DIALECT = Dialect()
_PLAIN = (float, int, bool, np.float64)


@dataclass(frozen=True)
class Features:
    """Columns in the order of their arrival. Each is read as its first value suggests."""

    fill: float = math.nan
    columns: dict[Hashable, Column] = field(default_factory=dict)
    flags: frozenset[Hashable] = frozenset()
    """Those that have only been 0 or 1, as from a one-hot encoder. To be absent is to be 0."""

    @cached_property
    def inputs(self) -> list[Input]:
        return [each for column in self.columns.values() for each in column.inputs]

    @cached_property
    def starts(self) -> dict[Hashable, int]:
        widths = [len(column.inputs) for column in self.columns.values()]
        return dict(zip(self.columns, np.cumsum([0, *widths]).tolist(), strict=False))

    @cached_property
    def absent(self) -> list[float]:
        """The row of an empty dictionary."""
        zero = 0.0 if math.isnan(self.fill) else self.fill
        row = [math.nan] * len(self.inputs)
        for key, start in self._numbers.items():
            row[start] = zero if key in self.flags else self.fill
        return row

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {key: at for key, at in self.starts.items() if isinstance(self.columns[key], Number)}

    def row(self, x: Row) -> list[float]:
        """Features that are not known yet are passed over."""
        row, numbers, faults = self.absent.copy(), self._numbers, []
        for key, cell in x.items():
            if key in numbers and type(cell) in _PLAIN and -LARGEST <= cell <= LARGEST:  # type: ignore[operator]
                row[numbers[key]] = cell  # type: ignore[call-overload]
            elif column := self.columns.get(key):
                value, start = value_of(cell), self.starts[key]
                number = column.read_one(value, _DIALECT)
                if number is None:
                    faults.append(Fault.at(column, Cells.of_values([value]), 0, _DIALECT))
                elif abs(number) > LARGEST:
                    raise ValueError(f"feature {quoted(key)} is an infinity or too large: {cell!r}")
                elif key in numbers:
                    row[start] = self.fill if math.isnan(number) else number
                else:
                    values = column.expanded(np.array([number]))[0].tolist()
                    row[start : start + len(values)] = values
        if faults:
            raise UnreadableError(faults)
        return row

    def having_seen(
        self,
        x: Row,
        declared: Iterable[Hashable] | None,
        kinds: Mapping[Hashable, str],
    ) -> "Features":
        """With the row's new features and levels. `declared` features are the only ones."""
        if x.keys() == self._settled:
            return self
        changed: dict[Hashable, Column] = {}
        if declared is None:
            new = sorted(
                (key for key in x.keys() - self.columns.keys() if _has_value(x[key])), key=repr
            )
        else:
            new = [] if self.columns else list(declared)
        for key in new:
            cells = Cells.of_values([value_of(x.get(key))])
            column = column_for(str(key), cells, _DIALECT, kinds.get(key, "auto"))
            changed[key] = column.having_seen(cells, _DIALECT)
        for key, column in self._categories.items():
            value = value_of(x.get(key))
            if column.read_one(value, _DIALECT) == len(column.codes):
                changed[key] = column.having_seen(Cells.of_values([value]), _DIALECT)
        flags = {key for key in new if _is_flag(x.get(key))}
        varied = {
            key for key in self.flags.intersection(x) if not _is_flag(x[key]) and _has_value(x[key])
        }
        if not (changed or varied):
            return self
        return replace(self, columns=self.columns | changed, flags=(self.flags | flags) - varied)

    @cached_property
    def _settled(self) -> frozenset[Hashable] | None:
        """The keys, if no value of theirs can change a column."""
        return None if self.flags or self._categories else frozenset(self.columns) or None

    @cached_property
    def _categories(self) -> dict[Hashable, Category]:
        return {key: column for key, column in self.columns.items() if isinstance(column, Category)}


def _has_value(cell: object) -> bool:
    value = value_of(cell)
    return not _DIALECT.is_missing(value) if isinstance(value, str) else not math.isnan(value)


def _is_flag(cell: object) -> bool:
    return (cell if type(cell) in _PLAIN else value_of(cell)) in (0, 1)

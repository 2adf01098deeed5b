"""A table's rows as the float64 arrays that a model takes, in chunks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ngjax.cli.errors import UsageError, quoted
from ngjax.cli.schema import Schema
from ngjax.cli.tables.cells import Cells

MOST_ROWS = 1 << 14
_MOST_CELLS = 1 << 20
_TOTALS = re.compile(r"(?i)\s*(grand )?(totals?|sum):?\s*")


class Chunk(NamedTuple):
    start: int
    """The rows before this chunk."""
    xs: np.ndarray
    ys: np.ndarray
    """Targets, or the number of each label. NaN marks a missing value, here and in `xs`."""
    ready: np.ndarray
    """False for the first rows of a table, which only fill the lags."""
    originals: list[pa.Array]


@dataclass(frozen=True)
class Chunks:
    schema: Schema
    cells: Cells
    skip_unreadable: bool
    learning: bool
    """Whether the targets are read. If not, the table's own columns come along."""

    @property
    def length(self) -> int:
        outputs = len(self.schema.labels or self.schema.targets)
        width = len(self.schema.inputs) + outputs + len(self.cells.table.names)
        return max(1, min(MOST_ROWS, _MOST_CELLS // width))

    def __iter__(self) -> Iterator[Chunk]:
        schema, cells, table = self.schema, self.cells, self.cells.table
        regresses = self.learning and schema.labels is None
        names = list(dict.fromkeys(schema.sources + schema.targets * regresses))
        columns = table.positions(names)
        numbers = [
            cells.seconds(column) if name in schema.dates else cells.number(column)
            for name, column in zip(names, columns, strict=True)
        ]
        features, lagged, targets = (
            [names.index(name) for name in group]
            for group in (schema.features, schema.lagged, schema.targets * regresses)
        )
        reach = max(schema.lags, default=0)
        past, start = np.full((reach, len(lagged)), np.nan), 0
        for batch, last in table.batches(numbers + self._other_columns(), self.length):
            rows, others = len(batch), batch.columns[len(names) :]
            values = self._numbers(batch, start, names)
            past = np.concatenate([past[len(past) - reach :], values[:, lagged]])
            xs = np.hstack([values[:, features], *(past[reach - n :][:rows] for n in schema.lags)])
            ys = values[:, targets]
            if self.learning and schema.labels is not None:
                known = pa.array(schema.labels, pa.string())
                ys = _floats(pyarrow.compute.index_in(others[0], known))
            if self.learning and last and _TOTALS.fullmatch(others[-1][-1].as_py() or ""):
                ys[-1] = np.nan  # a spreadsheet's last row of sums is no observation
            ready = np.arange(start, start + rows) >= reach
            yield Chunk(start, xs, ys, ready, [] if self.learning else others)
            start += rows
        if not start:
            raise UsageError(f"{table.path} has a header but no rows")

    def _other_columns(self) -> list[str]:
        cells, table = self.cells, self.cells.table
        if not self.learning:
            return [f"c{index}" for index in range(len(table.names))]
        targets = table.positions(self.schema.targets)
        labels = [] if self.schema.labels is None else targets
        caption = "NULL" if 0 in targets or not table.source.separator else "c0"
        return [cells.label(column, self.schema.exact_labels) for column in labels] + [caption]

    def _numbers(self, batch: pa.RecordBatch, start: int, names: list[str]) -> np.ndarray:
        arrays = batch.columns[: len(names)]
        unreadable = [
            (pyarrow.compute.index(array.is_null(), True).as_py(), name)
            for name, array in zip(names, arrays, strict=True)
            if array.null_count and not self.skip_unreadable
        ]
        if unreadable:
            row, name = min(unreadable)
            [column] = self.cells.table.positions([name])
            remedy = "if it marks a gap, pass it to --missing, or pass --skip-unreadable"
            if self.learning and not np.isfinite(_floats(arrays[names.index(name)])).any():
                remedy = f"to leave the column out, pass --ignore {quoted(name)}"
                if name in self.schema.targets:
                    remedy = "if the column holds classes, pass --classify"
            is_date = name in self.schema.dates
            raise UsageError(self.cells.why_unreadable(column, start + row, is_date, remedy))
        return np.stack([_floats(array) for array in arrays], axis=1)


def _floats(array: pa.Array) -> np.ndarray:
    return np.array(array.to_numpy(zero_copy_only=False), np.float64)

"""Counting the rows that a model could not use."""

from dataclasses import dataclass

import numpy as np

from ngjax.cli.chunks import Chunk
from ngjax.cli.errors import quoted
from ngjax.cli.schema import Schema


@dataclass(frozen=True)
class Skips:
    rows: int = 0
    first_row: int | None = None
    """Counted from 1 among the data rows."""
    first_column: str | None = None

    def plus(self, skipped: np.ndarray, chunk: Chunk, schema: Schema) -> "Skips":
        rows = self.rows + int(skipped.sum())
        if self.rows or not rows:
            return Skips(rows, self.first_row, self.first_column)
        row = int(skipped.argmax())
        cells = np.abs(np.append(chunk.xs[row], chunk.ys[row]))
        worst = int(cells.argmax())  # a NaN if there is one
        return Skips(rows, chunk.start + row + 1, (schema.inputs + schema.targets)[worst])

    def __str__(self) -> str:
        if not self.rows:
            return "none"
        return (
            f"{self.rows:,} with a missing or unusable value; the first is data row "
            f"{self.first_row:,}, at column {quoted(self.first_column or '')}"
        )

"""The classes in a column."""

import re
from dataclasses import replace

from ngjax.cli.errors import UsageError, listed, quoted
from ngjax.cli.schema import Schema
from ngjax.cli.tables.cells import Cells
from ngjax.cli.tables.names import folded

MAX_CLASSES = 1_024
_BATCH_ROWS = 1 << 16


def with_labels(schema: Schema, cells: Cells) -> Schema:
    """The schema with the column's labels after those that it has, so that one program serves."""
    known, [column] = schema.labels or [], cells.table.positions(schema.targets)
    where = f"column {quoted(schema.targets[0])} of {cells.table.path}"
    found = set(known)
    for batch, _ in cells.table.batches([cells.label(column, schema.exact_labels)], _BATCH_ROWS):
        found.update(batch.column(0).unique().drop_null().to_pylist())
        if len(found) > MAX_CLASSES:
            raise UsageError(
                f"{where} has more than the limit of {MAX_CLASSES:,} labels: if it holds "
                "measurements, leave out --classify"
            )
    if not found:
        raise UsageError(f"{where} has no labels")
    labels = known + sorted(found.difference(known), key=_in_natural_order)
    spellings: dict[str, str] = {}
    for label in [] if schema.exact_labels else labels:
        if (other := spellings.setdefault(folded(label).rstrip("."), label)) != label:
            raise UsageError(
                f"{where} has the labels {listed([other, label])}: spell them alike, or pass "
                "--exact-labels if they are two classes"
            )
    return replace(schema, labels=labels)


def _in_natural_order(label: str) -> tuple[float, str]:
    return float(label) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", label) else float("inf"), label

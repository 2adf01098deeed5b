"""Writing a table batch by batch, as CSV, TSV, JSON Lines or Parquet."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ngjax.cli.tables.cells import as_strings

Write = Callable[[Sequence[pa.Array]], None]

_FORMULA = r"^\s*[-+=@].|^[\t\r]"
_NUMBER = r"^\s*[-+]([0-9.,]+([eE][-+]?[0-9]+)?|(?i:inf|infinity|nan)|-)\s*$"


class Delimited(NamedTuple):
    separator: str
    decimal_comma: bool


@contextmanager
def parquet(file: BinaryIO, names: Sequence[str]) -> Iterator[Write]:
    import pyarrow.parquet  # a slow import

    with ExitStack() as stack:
        writer = None

        def write(columns: Sequence[pa.Array]) -> None:
            nonlocal writer
            batch = pa.record_batch(columns, names=names)
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, batch.schema)
            )
            writer.write_batch(batch)

        yield write


@contextmanager
def json_lines(file: BinaryIO, names: Sequence[str]) -> Iterator[Write]:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode

    def write(columns: Sequence[pa.Array]) -> None:
        rows = pa.record_batch([*map(_for_json, columns)], names=names).to_pylist()
        file.write("".join(encode(row) + "\n" for row in rows).encode())

    yield write


@contextmanager
def delimited(file: BinaryIO, names: Sequence[str], form: Delimited) -> Iterator[Write]:
    header = [[pa.array([name or None], pa.string()) for name in names]]

    def write(columns: Sequence[pa.Array]) -> None:
        while header:  # with the first rows, so that a refused table gives no output
            write(header.pop())
        batch = pa.record_batch([_for_sheets(column, form) for column in columns], names=names)
        try:
            file.write(_csv(batch, form.separator, "none"))
        except pa.ArrowInvalid:  # some cell needs quotes, and Arrow can only quote them all
            file.write(_csv(batch, form.separator, "needed"))

    yield write


def _csv(batch: pa.RecordBatch, separator: str, quoting: str) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting
    )
    pyarrow.csv.write_csv(batch, sink, options)
    return sink.getvalue()


def _for_json(column: pa.Array) -> pa.Array:
    """JSON has no NaN, and a float32 should not gain digits."""
    if not (pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)):
        return column
    column = column.cast(pa.string()).cast(pa.float64())
    return pc.if_else(pc.is_finite(column), column, None)


def _for_sheets(column: pa.Array, form: Delimited) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return pc.replace_substring(as_strings(column), ".", ",") if form.decimal_comma else column
    # A spreadsheet would run such text as a formula, unless an apostrophe comes first.
    text = as_strings(column)
    runs = pc.and_not(*(pc.match_substring_regex(text, form) for form in (_FORMULA, _NUMBER)))
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)

"""Writing a table batch by batch, as CSV, TSV, JSON Lines or Parquet."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet

from ngjax.cli.errors import UsageError
from ngjax.cli.tables.sql import connect, identifier, literal

_FORMULA = r"^\s*[-+=@].|^[\t\r]"
_NUMBER = r"\s*[-+]([0-9.,]+([eE][-+]?[0-9]+)?|(?i:inf|infinity|nan)|-)\s*"


class Delimited(NamedTuple):
    separator: str
    decimal_comma: bool


def write_parquet(batches: Iterable[pa.RecordBatch], names: Sequence[str], file: BinaryIO) -> None:
    with _writing(), ExitStack() as stack:
        writer = None
        for batch in batches:
            named = batch.rename_columns(names)
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, named.schema)
            )
            writer.write_batch(named)


def write_text(
    batches: Iterable[pa.RecordBatch], names: Sequence[str], file: BinaryIO, form: Delimited | None
) -> None:
    """Write delimited text, or JSON Lines if `form` is None."""
    with (
        _writing(),
        closing(connect()) as connection,
        TemporaryDirectory(prefix="ngjax-") as scratch,
    ):
        piece = Path(scratch, "piece")

        def append(batch: pa.RecordBatch) -> None:
            numbered = batch.rename_columns([f"c{index}" for index in range(len(names))])
            connection.register("batch", pa.table(numbered))
            if form is None:
                columns = [f"c{i} AS {identifier(name)}" for i, name in enumerate(names)]
                format = "FORMAT json"
            else:
                columns = [_cell(field, form) for field in numbered.schema]
                format = f"FORMAT csv, HEADER false, DELIMITER {literal(form.separator)}"
            rows = f"SELECT {', '.join(columns)} FROM batch"
            connection.execute(f"COPY ({rows}) TO {literal(str(piece))} ({format})")
            with piece.open("rb") as written:
                shutil.copyfileobj(written, file)

        for index, batch in enumerate(batches):
            if index == 0 and form is not None:
                header = [pa.array([name or None], pa.string()) for name in names]
                append(pa.record_batch(header, names=list(names)))
            append(batch)


def _cell(field: pa.Field, form: Delimited) -> str:
    text = f"CAST({field.name} AS VARCHAR)"
    if pa.types.is_floating(field.type) or pa.types.is_decimal(field.type):
        return f"replace({text}, '.', ',')" if form.decimal_comma else field.name
    # A spreadsheet would run such text as a formula, unless an apostrophe comes first.
    return (
        f"CASE WHEN regexp_matches({text}, '{_FORMULA}') "
        f"AND NOT regexp_full_match({text}, '{_NUMBER}') THEN '''' || {text} ELSE {text} END"
    )


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException) as error:
        raise UsageError(f"cannot write the table: {error}") from None

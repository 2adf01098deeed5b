"""Opening a table of any format, and reading it in batches."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from ngjax.cli.errors import UsageError
from ngjax.cli.tables import names, source
from ngjax.cli.tables.delimited import delimited, rewrite_as_utf8, uncompressed_suffix
from ngjax.cli.tables.source import Source
from ngjax.cli.tables.sql import connect

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_NOT_UTF8 = "is not UTF-8 text: pass its encoding, such as --encoding cp1252 or --encoding utf-16"


@dataclass(frozen=True)
class Table:
    path: Path
    source: Source
    connection: duckdb.DuckDBPyConnection

    @property
    def names(self) -> list[str]:
        return self.source.names

    def positions(self, wanted: Sequence[str]) -> list[int]:
        return names.positions(wanted, self.names, self.path)

    def rows(self, expressions: Sequence[str], count: int, start: int = 0) -> list[tuple[Any, ...]]:
        """A few rows of SQL expressions over the columns c0, c1, ..."""
        with _reading(self.path), self.connection.cursor() as cursor:
            query = f"{self._select(expressions)} LIMIT {count} OFFSET {start}"
            return cursor.execute(query).fetchall()

    def batches(
        self, expressions: Sequence[str], size: int
    ) -> Iterator[tuple[pa.RecordBatch, bool]]:
        """Every row, and whether its batch is the last. Reading overlaps the caller's work."""
        cursor = self.connection.cursor()
        with _reading(self.path), cursor, ThreadPoolExecutor(1) as worker:
            reader = cursor.sql(self._select(expressions)).to_arrow_reader(size)
            batch, following = next(reader, None), worker.submit(next, reader, None)
            while batch is not None:
                if (after := following.result()) is not None:
                    following = worker.submit(next, reader, None)
                yield batch, after is None
                batch = after

    def _select(self, expressions: Sequence[str]) -> str:
        named = ", ".join(f"{each} AS e{index}" for index, each in enumerate(expressions))
        return f"SELECT {named} FROM ({self.source.query})"


@contextmanager
def open_table(
    path: Path, wanted: Sequence[str], separator: str | None = None, encoding: str | None = None
) -> Iterator[Table]:
    """The table in this file, whose header must hold the `wanted` names."""
    suffix = uncompressed_suffix(path)
    separator = "\t" if separator in ("\\t", "tab") else separator
    _check(path, separator, encoding)
    if suffix in _WORKBOOK_SUFFIXES:
        raise UsageError(f"{path} is a workbook: export its sheet as CSV")
    with TemporaryDirectory(prefix="ngjax-") as scratch, closing(connect()) as connection:
        copy = Path(scratch, "table")
        with _reading(path):
            if suffix in PARQUET_SUFFIXES:
                found = source.parquet(connection, path)
            elif suffix in JSON_SUFFIXES:
                readable = rewrite_as_utf8(path, encoding, copy) if encoding else path
                found = source.json_lines(connection, readable)
            else:
                found = delimited(path, wanted, separator, encoding, copy)
        table = Table(path, found, connection)
        table.positions(wanted)
        yield table


def table_of(options: Namespace, wanted: Sequence[str]) -> AbstractContextManager[Table]:
    return open_table(options.file, wanted, options.separator, options.encoding)


def _check(path: Path, separator: str | None, encoding: str | None) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file: a folder or a pipe cannot be read")
    if not size:
        raise UsageError(f"{path} is empty")
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise UsageError(f"--separator must be one character or 'tab', got {separator!r}")
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UsageError(f"--encoding {encoding} is unknown: try cp1252 or utf-16") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UsageError(f"{path} {_NOT_UTF8} ({error})") from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        message = str(error)
        if "Invalid unicode" in message:
            raise UsageError(f"{path} {_NOT_UTF8}") from None
        cause = _cause(message)
        counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
        if counts and int(counts[2]) > int(counts[1]):
            cause += (
                ". The row has more cells than the header: if its numbers have decimal commas, "
                "pass --decimal-comma and --separator ';'"
            )
        raise UsageError(f"cannot read {path}: {cause}") from None


def _cause(message: str) -> str:
    """DuckDB's message without its advice on its own options, and with little of the table."""
    statement = re.split(r"\n\s*(Possible |Try |LINE [0-9]|file = )", message)[0]
    lines = [line.strip()[:200] for line in statement.splitlines() if line.strip()]
    return "; ".join(lines[:2] + lines[2:][-1:])

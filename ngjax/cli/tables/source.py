"""A table as DuckDB reads it, and how the files with typed columns become one."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from ngjax.cli.tables.names import tidy
from ngjax.cli.tables.sql import exact_path, identifier, literal


@dataclass(frozen=True)
class Source:
    query: str
    """Gives the data rows in order, in columns named c0, c1, ..."""
    names: list[str]
    types: list[str]
    rows: int | None = None
    """About how many there are, where that is cheap to know."""
    separator: str | None = None


def parquet(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    reader = f"read_parquet({exact_path(path)}, hive_partitioning = false)"
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {reader}").fetchall()
    return _numbered(reader, _columns(connection, reader), rows)


def json_lines(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    start = f"read_json({exact_path(path)}, hive_partitioning = false, records = true"
    whole_file = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"
    # Dates stay text, so that nothing guesses whether the day or the month comes first.
    columns = {
        name: "VARCHAR" if kind.startswith(("DATE", "TIME")) else kind
        for name, kind in _columns(connection, f"{start}, {whole_file})").items()
    }
    declared = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return _numbered(f"{start}, columns = {{{declared}}})", columns, None)


def _columns(connection: duckdb.DuckDBPyConnection, reader: str) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE SELECT * FROM {reader}").fetchall()
    return {name: kind for name, kind, *_ in described}


def _numbered(reader: str, columns: dict[str, str], rows: int | None) -> Source:
    renamed = ", ".join(f"{identifier(name)} AS c{index}" for index, name in enumerate(columns))
    names = [tidy(name) for name in columns]
    return Source(f"SELECT {renamed} FROM {reader}", names, list(columns.values()), rows)

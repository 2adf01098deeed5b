"""A table as DuckDB reads it, and how the files with typed columns become one."""

import json
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

import duckdb

from ngjax._tables.wording import listed
from ngjax.cli.errors import UsageError
from ngjax.cli.tables import text
from ngjax.cli.tables.names import tidy
from ngjax.cli.tables.sql import exact_path, identifier, literal


class Ending(Enum):
    CLOSED = auto()
    OPEN = auto()
    """The last row has no line end, so it may be whole or still being written."""
    CUT = auto()
    """The last line cannot be whole, and is left out."""


@dataclass(frozen=True)
class Source:
    query: str
    """Gives the data rows in order, in columns named c0, c1, ..."""
    names: list[str]
    types: list[str]
    rows: int | None = None
    """About how many there are, where that is cheap to know."""
    separator: str | None = None
    ending: Ending = Ending.CLOSED


def parquet(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    import pyarrow.parquet  # a slow import

    reader = f"read_parquet({exact_path(path)}, hive_partitioning = false)"
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {reader}").fetchall()
    with path.open("rb") as file:  # DuckDB renames columns that differ only in letter case
        names = pyarrow.parquet.read_schema(file).names
    return _numbered(reader, _columns(connection, reader), names, rows)


def json_lines(connection: duckdb.DuckDBPyConnection, path: Path, copy: Path) -> Source:
    """`copy` is scratch space."""
    tail = b"" if path.suffix.lower() in text.CODECS else text.tail_of(path)
    try:
        if tail.startswith(b"{"):
            json.JSONDecoder().raw_decode(tail.decode())
    except ValueError:
        whole_lines = text.edited(path, bytes, False, copy)
        return replace(_json_objects(connection, whole_lines), ending=Ending.CUT)
    return _json_objects(connection, path)


def _json_objects(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    start = f"read_json({exact_path(path)}, hive_partitioning = false, records = true"
    whole_file = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"
    # Dates stay text, so that nothing guesses whether the day or the month comes first.
    columns = {
        name: "VARCHAR" if kind.startswith(("DATE", "TIME")) else kind
        for name, kind in _columns(connection, f"{start}, {whole_file})").items()
    }
    _refuse_renamed_keys(connection, path, list(columns))
    declared = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return _numbered(f"{start}, columns = {{{declared}}})", columns, list(columns), None)


def _refuse_renamed_keys(
    connection: duckdb.DuckDBPyConnection, path: Path, keys: list[str]
) -> None:
    """DuckDB calls a key `V` that follows a key `v` by the name `V_1`, and cannot then read it."""
    spellings = {key.lower(): key for key in keys}
    objects = f"read_json_objects({exact_path(path)}, hive_partitioning = false)"
    for stem in {key.rpartition("_")[0] for key in keys}:
        if (other := spellings.get(stem.lower(), stem)) != stem:
            query = f"FROM {objects} WHERE list_contains(json_keys(json), {literal(stem)}) LIMIT 1"
            if connection.execute(query).fetchall():
                raise UsageError(
                    f"its keys {listed([other, stem])} differ only in letter case: rename one"
                )


def _columns(connection: duckdb.DuckDBPyConnection, reader: str) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE SELECT * FROM {reader}").fetchall()
    return {name: kind for name, kind, *_ in described}


def _numbered(reader: str, columns: dict[str, str], names: list[str], rows: int | None) -> Source:
    renamed = ", ".join(
        identifier(name) + (" ->> '$'" if kind == "JSON" else "") + f" AS c{index}"
        for index, (name, kind) in enumerate(columns.items())
    )
    names = [tidy(name) for name in names]
    return Source(f"SELECT {renamed} FROM {reader}", names, list(columns.values()), rows)

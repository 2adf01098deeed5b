"""A DuckDB connection that stays on this machine, and users' text as SQL."""

import glob
from pathlib import Path

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # it would grow with the file
            "temp_directory": "",
            "threads": 1,  # more would buffer rows to keep them in order
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def exact_path(path: Path) -> str:
    """A path that DuckDB takes for neither a pattern nor a URL."""
    return literal(glob.escape(str(path.absolute())))

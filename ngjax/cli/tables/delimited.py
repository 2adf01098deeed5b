"""CSV and its kin: where the header stands, and what separates the cells.

DuckDB's own guess goes by which rows have equally many cells, which a title or decimal commas
mislead. The command line knows names that the header must hold, and goes by those.
"""

import csv
import io
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from ngjax.cli.errors import UsageError
from ngjax.cli.tables.names import folded, tidy
from ngjax.cli.tables.source import Source
from ngjax.cli.tables.sql import exact_path, literal

SEPARATORS = (",", ";", "\t", "|")
HEADER_WITHIN_ROWS = 200
_BLOCK_BYTES = 1 << 20
_NUMBER = re.compile(r"\s*[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?\s*")
_PLAIN_BYTES = bytes(set(range(256)) - set(b'"\r\n'))
_CODECS = {".gz": "gzip", ".zst": "zstd"}


class _Header(NamedTuple):
    separator: str
    row: int
    cells: list[str]


class _Survey(NamedTuple):
    lines: int
    mixed_line_ends: bool
    open_quotes: bool
    """Some line has an odd number of quotes."""


def uncompressed_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in _CODECS else path).suffix.lower()


def rewrite_as_utf8(path: Path, encoding: str | None, copy: Path) -> Path:
    """Write the text again in the one encoding, with the one line end, that DuckDB takes."""
    with _text(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as output:
        shutil.copyfileobj(text, output)
    return copy


def delimited(
    path: Path, wanted: Sequence[str], separator: str | None, encoding: str | None, copy: Path
) -> Source:
    """The rows below the header that holds the `wanted` names. `copy` is scratch space."""
    header = _find_header(path, wanted, [separator] if separator else SEPARATORS, encoding)
    readable = rewrite_as_utf8(path, encoding, copy) if encoding else path
    survey = _survey(readable)
    if survey.mixed_line_ends:
        readable = rewrite_as_utf8(path, encoding, copy)
    names = [tidy(cell) for cell in header.cells]
    columns = [f"c{index}" for index in range(len(names))]
    declared = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
    # Short rows are padded, unless a cell may span lines: there DuckDB's padding either holds the
    # whole file in memory, or lets an unclosed quote swallow the rows below it.
    reader = (
        f"read_csv({exact_path(readable)}, auto_detect = false, hive_partitioning = false, "
        f"compression = '{_CODECS.get(readable.suffix.lower(), 'none')}', "
        f"delim = {literal(header.separator)}, quote = '\"', escape = '\"', skip = {header.row}, "
        f"header = true, null_padding = {not survey.open_quotes}, "
        f"buffer_size = {4 * _BLOCK_BYTES}, columns = {{{declared}}})"
    )
    query = f"SELECT * FROM {reader} WHERE {_is_data(columns, header.cells)}"
    rows = max(survey.lines - header.row - 1, 0)
    return Source(query, names, ["VARCHAR"] * len(names), rows, header.separator)


def _is_data(columns: list[str], header: list[str]) -> str:
    """False for an empty row, and for the header again, as where logs were joined."""
    if len(columns) == 1:  # here a row with no value is a gap in a series
        return f"c0 IS DISTINCT FROM {literal(header[0])}"
    joined = f"concat({', '.join(columns)})"
    # The first test is only a short cut: it passes nearly every row without joining its cells.
    return (
        f"CASE WHEN c0 >= '!' AND c0 <> {literal(header[0])} THEN true "
        f"ELSE trim({joined}, ' ' || chr(9)) NOT IN ('', {literal(''.join(header).strip())}) END"
    )


def _find_header(
    path: Path, wanted: Sequence[str], separators: Sequence[str], encoding: str | None
) -> _Header:
    with _text(path, encoding) as text:
        start = text.read(2 * _BLOCK_BYTES).removeprefix("\ufeff")
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError("its first line holds NUL bytes")
    names = set(map(folded, wanted))

    def promise(header: _Header) -> tuple[int, int, int]:
        """A header outdoes a title by its many words, and a data row by having no numbers."""
        found = len(names.intersection(map(folded, header.cells)))
        filled = [cell for cell in header.cells if cell.strip()]
        words = 0 if any(map(_NUMBER.fullmatch, filled)) else len(filled)
        return found, words, 0 if found else len(filled)

    candidates = [header for each in separators for header in _first_rows(start, each)]
    if not candidates:
        raise UsageError(f"{path} is empty")
    return max(candidates, key=promise)


def _first_rows(text: str, separator: str) -> Iterator[_Header]:
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row, cells in enumerate(islice(rows, HEADER_WITHIN_ROWS)):
            if any(map(str.strip, cells)):
                yield _Header(separator, row, cells)
    except csv.Error:  # a cell of absurd length: this separator, or this row, gives no header
        return


def _survey(path: Path) -> _Survey:
    feeds = returns = pairs = 0
    open_quotes = False
    with _bytes(path) as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            feeds += block.count(b"\n")
            if b"\r" in block:
                returns, pairs = returns + block.count(b"\r"), pairs + block.count(b"\r\n")
            if b'"' in block and not open_quotes:
                open_quotes = b'"' in block.translate(None, _PLAIN_BYTES).replace(b'""', b"")
    kinds = sum(map(bool, (feeds - pairs, returns - pairs, pairs)))
    return _Survey(max(feeds, returns), kinds > 1, open_quotes)


def _bytes(path: Path) -> BinaryIO:
    if codec := _CODECS.get(path.suffix.lower()):
        return io.BufferedReader(pa.input_stream(path.open("rb"), compression=codec))
    return path.open("rb")


def _text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    return io.TextIOWrapper(_bytes(path), encoding or "utf-8")

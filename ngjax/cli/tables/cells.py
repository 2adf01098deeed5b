"""What a cell's text means, as SQL. A missing number is NaN, and an unreadable one is NULL."""

import re
from dataclasses import dataclass

from ngjax.cli.errors import quoted
from ngjax.cli.tables.sql import literal
from ngjax.cli.tables.table import Table

_NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null")
_NO_NUMBER = (*_NO_LABEL, "none", "<na>", "nat", "?", "-", "--", "#div/0!", "#value!", "#num!")
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")
_YEAR_FIRST = r"\s*[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}.*"
_OTHER_DATE = r"\s*[0-9]{1,2}[-/. ]\w+[-/. ][0-9]{2,4}.*"
_PADDING = " \t\r\n\0\u00a0"
_ROWS_THAT_SHOW_DATES = 1000


@dataclass(frozen=True)
class Cells:
    table: Table
    decimal_comma: bool
    missing: tuple[str, ...]
    """The user's own marks for no value."""

    def text(self, column: int) -> str:
        if self.table.source.types[column] == "JSON":
            return f"(c{column} ->> '$')"
        return f"CAST(c{column} AS VARCHAR)"

    def number(self, column: int) -> str:
        text = self.text(column)
        if _NUMERIC_TYPE.fullmatch(self.table.source.types[column]):
            value = f"coalesce(CAST(c{column} AS DOUBLE), 'NaN')"
        else:
            # A point among decimal commas may group thousands, so it is made unreadable.
            digits = f"translate({text}, ',.', '.!')" if self.decimal_comma else text
            value = (
                f"coalesce(TRY_CAST({digits} AS DOUBLE), "
                f"TRY_CAST(translate({digits}, '\u2212\u00a0', '- ') AS DOUBLE), "
                f"CASE lower(trim({text})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END, "
                f"{self._nan_if_missing(text)})"
            )
        if marks := self._numeric_marks():
            value = f"CASE WHEN {value} IN ({marks}) THEN 'NaN' ELSE {value} END"
        return value

    def seconds(self, column: int) -> str:
        """A date as Unix time. One with no zone is in UTC."""
        text = self.text(column)
        return (
            f"coalesce(CASE WHEN regexp_full_match({text}, '{_YEAR_FIRST}') "
            f"THEN epoch(TRY_CAST({text} AS TIMESTAMPTZ)) END, {self._nan_if_missing(text)})"
        )

    def label(self, column: int, exact: bool) -> str:
        """Tidied text, or NULL. A whole number is one label with or without a trailing `.0`."""
        text = f"nfc_normalize(trim({self.text(column)}, {literal(_PADDING)}))"
        if not exact:
            text = rf"regexp_replace({text}, '^(-?[0-9]+)[.,]0+$', '\1')"
        marks = self._marks(("",) if exact else _NO_LABEL)
        return f"CASE WHEN lower({text}) NOT IN ({marks}) THEN {text} END"

    def with_dates(self, columns: list[int]) -> list[int]:
        """Those of the columns whose first value is a date that starts with its year."""
        types = self.table.source.types
        columns = [column for column in columns if not _NUMERIC_TYPE.fullmatch(types[column])]
        rows = self.table.rows([*map(self.text, columns), "0"], _ROWS_THAT_SHOW_DATES)
        firsts = (
            next((row[index] for row in rows if re.search("[0-9]", row[index] or "")), "")
            for index in range(len(columns))
        )
        return [c for c, text in zip(columns, firsts, strict=True) if re.match(_YEAR_FIRST, text)]

    def why_unreadable(self, column: int, row: int, wants_date: bool, remedy: str) -> str:
        """`remedy` is for text that resembles no number or date."""
        [(text,)] = self.table.rows([self.text(column)], 1, row)
        found = (
            f"column {quoted(self.table.names[column])} of {self.table.path} holds {quoted(text)} "
            f"in data row {row + 1:,}, which is not a {'date' if wants_date else 'number'}"
        )
        if wants_date or re.match(_OTHER_DATE, text):
            return f"{found}: a date must start with its year, as in 2024-01-31 10:00:00"
        if not self.decimal_comma and re.fullmatch(r"\s*[-+]?[0-9]*,[0-9]+([eE].*)?\s*", text):
            return f"{found}: pass --decimal-comma if the comma marks decimals, not thousands"
        if self.decimal_comma and re.fullmatch(r"\s*[-+]?[0-9]*\.[0-9]+\s*", text):
            return f"{found}: with --decimal-comma a number may have no point"
        if re.fullmatch(r"[-+]?[0-9]{1,3}([.,'\s][0-9]{3})+([.,][0-9]+)?", text.strip()):
            return f"{found}: save the table without thousands separators"
        return f"{found}: {remedy}"

    def _nan_if_missing(self, text: str) -> str:
        marks = self._marks(_NO_NUMBER)
        return f"CASE WHEN lower(trim(coalesce({text}, ''))) IN ({marks}) THEN 'NaN'::DOUBLE END"

    def _marks(self, usual: tuple[str, ...]) -> str:
        return ", ".join(f"lower({literal(mark.strip())})" for mark in (*usual, *self.missing))

    def _numeric_marks(self) -> str:
        marks = [mark.replace(",", ".") for mark in self.missing]
        numbers = (mark for mark in marks if re.fullmatch(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?", mark))
        return ", ".join(f"coalesce(TRY_CAST({literal(n)} AS DOUBLE), 'NaN')" for n in numbers)

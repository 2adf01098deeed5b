"""Finding columns by name, whatever the letter case or the spaces around it."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ngjax.cli.errors import UsageError, listed, quoted


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def positions(wanted: Sequence[str], names: Sequence[str], path: Path) -> list[int]:
    """Where each wanted name stands among `names`. An exact match beats another letter case."""
    alike = defaultdict(list)
    for position, name in enumerate(names):
        alike[folded(name)].append(position)

    def find(name: str) -> int:
        found = alike.get(folded(name), [])
        found = [position for position in found if names[position] == tidy(name)] or found
        if len(found) > 1:
            raise UsageError(f"{path} has {len(found)} columns named {quoted(name)}: rename them")
        if not found:
            close = difflib.get_close_matches(name, names, 1)
            raise UsageError(
                f"{path} has no column {quoted(name)}"
                + (f" (did you mean {quoted(close[0])}?)" if close else "")
                + f"; its header names {listed(names)}"
                + (". If that is several columns, pass --separator" if len(names) == 1 else "")
            )
        return found[0]

    return [find(name) for name in wanted]

"""What the command line tells a user who must change something."""

from collections.abc import Sequence

_MOST_LISTED = 12


class UsageError(ValueError):
    """The message names the cause and, where there is one, the remedy."""


def listed(names: Sequence[str]) -> str:
    """The first few names, quoted so that spaces and control characters show."""
    shown = ", ".join(map(quoted, names[:_MOST_LISTED]))
    more = len(names) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")

"""Timing JAX calls."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np


class Timing(NamedTuple):
    seconds: float
    """The best of the repeats."""
    compiling: float
    """How much longer the first call took."""
    result: Any


def once(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - start, result


def timed(call: Callable[[], Any], repeats: int = 3) -> Timing:
    first, result = once(call)
    best = min(once(call)[0] for _ in range(repeats))
    return Timing(best, max(first - best, 0), result)


def print_row(*cells: Any) -> None:
    """One line of a Markdown table, with three significant digits."""

    def shown(cell: Any) -> str:
        if not isinstance(cell, float | np.floating):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"

    print("|", " | ".join(map(shown, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))

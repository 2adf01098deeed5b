"""Which functions a compiled `replay` owes its operations to. Compile time follows their number."""

import argparse
import re
from collections import Counter
from pathlib import Path

import jax

import ngjax
from experiments.speed.calls import empty
from experiments.speed.program import callers, operations, replay_programs
from experiments.timing import print_header, print_row

_PACKAGE = Path(ngjax.__file__).parent
_HELPERS = ("_xla", "_units", "_gaussian")
"""Their operations count for whoever called them."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.speed.parts", description=__doc__)
    parser.add_argument("model", choices=("ngnet", "epnn", "paper"))
    parser.add_argument("inputs", type=int)
    options = parser.parse_args()
    jax.config.update("jax_traceback_in_locations_limit", -1)
    counts = Counter()
    for compiled in replay_programs(empty(options.model, options.inputs)[0]):
        stacks = callers(program := compiled.as_text())
        for operation in operations(program):
            frame = re.search(r"stack_frame_id=(\d+)", operation.text)
            counts[_owner(stacks[int(frame[1])] if frame else [])] += 1
    print_header("Function", "Operations")
    for owner, count in [("All", counts.total()), *counts.most_common(40)]:
        print_row(owner, count)


def _owner(stack: list[tuple[str, str]]) -> str:
    for file, function in stack:
        if Path(file).is_relative_to(_PACKAGE):
            path = Path(file).relative_to(_PACKAGE)
            if path.parts[0] not in _HELPERS:
                return f"{path.as_posix()}: {function.partition('.<locals>')[0]}"
    return "XLA's own"


if __name__ == "__main__":
    main()

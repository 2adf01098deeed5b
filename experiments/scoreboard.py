"""The command line that the regression and classification scoreboards share."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from experiments.datasets import Split, load

Sets = dict[str, Split]


def run(
    parser: argparse.ArgumentParser,
    sections: Mapping[str, Callable[[Sets], None]],
    names: Sequence[str],
) -> tuple[argparse.Namespace, Sets]:
    """Print the sections that were asked for. `names` are those of the real data sets."""
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default all")
    parser.add_argument("--data", type=Path, help=f"a folder with NAME.csv for {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown sections: {', '.join(sorted(unknown))}")
    sets = {name: load(arguments.data, name) for name in names} if arguments.data else {}
    for name in arguments.sections or sections:
        print(f"\n## {name}")
        sections[name](sets)
    return arguments, sets

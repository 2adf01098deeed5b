"""Reproduce Tables 2 to 8 and Figures 1 to 4 of Backhus et al. (2017)."""

import argparse
import os
import time
from pathlib import Path

import jax

from experiments.paper import figures, outcomes, report
from experiments.paper.cases import TABLES, cases


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.paper", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few seeds, and no Table 8b")
    parser.add_argument("--tables", nargs="+", choices=TABLES)
    parser.add_argument("--out", type=Path, default=Path("results/paper"), metavar="FOLDER")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot use --out {options.out}: {error.strerror}")
    if jax.config.values["jax_num_cpu_devices"] < 1:
        jax.config.update("jax_num_cpu_devices", _cores())

    started = time.perf_counter()
    seeds, lorenz_seeds = (4, 1) if options.quick else (50, 10)
    tables = options.tables or [name for name in TABLES if not (options.quick and name == "8b")]
    found = outcomes.run(cases(tables), seeds, lorenz_seeds, options.out / "runs")
    paths = figures.draw(found, options.out / "images")
    verdicts = report.verdicts(found)
    (options.out / "report.md").write_text(
        f"## Results\n\nMean ±standard error over {seeds} seeds ({lorenz_seeds} for Lorenz), with "
        f"the paper's figure in brackets. Misses are bold.\n\n{verdicts}\n"
        + report.comparisons(found)
        + "".join(f"\n![{path.stem}](images/{path.name})\n" for path in paths),
        encoding="utf-8",
    )
    print(f"{verdicts}\nWrote {options.out / 'report.md'}", end=" ")
    print(f"in {time.perf_counter() - started:.0f} s, with {time.process_time():.0f} s of CPU.")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


if __name__ == "__main__":
    main()

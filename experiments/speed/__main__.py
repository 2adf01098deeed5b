import argparse
import os
import platform
from pathlib import Path

from experiments import speed

SECTIONS = ("cross", "real", "sizes", "interfaces", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.speed", description=speed.__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--data", type=Path, help="the folder of real data sets; see docs/speed.md")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # before JAX counts the cores
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process: JAX may use more than one core.")

    import jax
    import river

    from experiments.speed import sections

    jax.config.update("jax_platforms", "cpu")
    print(f"Python {platform.python_version()}, JAX {jax.__version__}, river {river.__version__}")
    print("Times are microseconds a row unless marked.")
    for name in options.only:
        if name != "real":
            getattr(sections, name)()
        elif options.data:
            sections.real(options.data)


if __name__ == "__main__":
    main()

"""The tables of docs/speed.md."""

import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from experiments import datasets
from experiments.speed.calls import table
from experiments.speed.checkouts import HERE, Checkout, in_turn, seconds
from experiments.timing import print_header, print_row

_SIZES = (1_000, 10_000, 100_000, 1_000_000)
_TURNS = 5
"""A whole process takes up to a third longer in one run than in another."""
_PATIENCE = 30.0
"""Seconds. Another library is not run on a table that would take it longer."""


def _csv(folder: Path, inputs: int, rows: int, seed: int = 0) -> Path:
    path, names = folder / f"{inputs}-{rows}-{seed}.csv", [f"x{i}" for i in range(inputs)]
    cells, header = np.column_stack(table(inputs, rows, seed)), ",".join([*names, "y"])
    np.savetxt(path, cells, "%.5f", ",", header=header, comments="")
    return path


def start(this: Checkout, other: Checkout) -> None:
    print_header(
        "Whole process, 5,000 rows", "Earlier, s", "First, s", "Ratio", "Later, s", "Ratio"
    )
    other.warm_up()
    for inputs in (4, 33):
        first, second = (_csv(this.scratch, inputs, 5000, seed) for seed in (0, 1))
        commands = {
            "replay": lambda file, model: [file, "--target", "y", "--save", model],
            "predict": lambda file, model: [model, file, "--output", "predictions.csv"],
        }
        for name, arguments in commands.items():
            rounds = []
            for cache in (f"start-{inputs}-{turn}" for turn in range(_TURNS)):
                before = other.command(name, *arguments(first, "other.ngjax"), cache="other")
                run = partial(this.command, name, cache=cache)
                rounds.append(
                    [before, *(run(*arguments(f, "this.ngjax")) for f in (first, second))]
                )
            before, cold, warm = np.min(rounds, axis=0).tolist()
            label = f"`ngjax {name}`, {inputs} inputs"
            print_row(label, before, cold, cold / before, warm, warm / before)
    before, now = (min(c.command("--help", cache="") for _ in range(2)) for c in (other, this))
    print_row("`ngjax --help`", before, now, now / before, "", "")


def rows(this: Checkout, other: Checkout) -> None:
    print_header("Microseconds a row", "Earlier", "Now", "Ratio")
    for label, call in {
        "`replay`, `Config.paper`, 2 inputs": ("replay", "paper", 2),
        "`replay`, NGnet, 3 inputs": ("replay", "ngnet", 3),
        "`replay`, ePNN, 3 inputs": ("replay", "epnn", 3),
        "`predict`, NGnet": ("ask", "predict"),
        "`update` from Python, with its prediction read": ("update", "ngnet"),
        "The same for the ePNN": ("update", "epnn"),
        "The river adapter, `predict_one` then `learn_one`": ("river", "ngjax"),
    }.items():
        before, now = in_turn(call, other, this, repeats=30)
        print_row(label, before, now, now / before)
    print_row("river's AMF, the same loop", "", *in_turn(("river", "amf"), this, repeats=30), "")


def wide(this: Checkout, other: Checkout) -> None:
    print_header("Inputs, of which 3 matter", "Earlier", "Now", "Ratio", "Error", "Over 3 inputs'")
    narrow = this.measure(("error", 3))
    for inputs in (41, 100, 400):
        checkouts = (this, other) if inputs == 100 else (this,)
        now, *before = in_turn(("replay", "ngnet", inputs), *checkouts, repeats=2)
        error = this.measure(("error", inputs))
        earlier, ratio = (before[0], now / before[0]) if before else ("", "")
        print_row(inputs, earlier, now, ratio, error, error / narrow)


def functions(this: Checkout, _: Checkout) -> None:
    print_header("3 inputs, capacity 256", "Microseconds", "For each")
    for label, each, call in (
        ("`replay` with `weights`", "row", ("replay_with", "weights")),
        ("`replay` with a fifth of the cells missing", "row", ("replay_with", "gaps")),
        ("`replay` with a category of 12 `levels`", "row", ("replay_with", "levels")),
        ("`predict` with `next_row=True`", "row", ("ask", "predict", "ngnet", True)),
        ("`predict_distribution`", "row", ("ask", "predict_distribution")),
        ("`predict_uncertainty`", "row", ("ask", "predict_uncertainty")),
        ("`predict_proba`", "row", ("ask", "predict_proba", "epnn")),
        ("`input_log_density`", "row", ("ask", "input_log_density")),
        ("`predict` of one row", "call", ("once", "predict")),
        ("`condition`, and its mean", "call", ("once", "condition")),
        ("`describe_units`", "call", ("once", "describe_units")),
        ("`combine` of four models", "call", ("combine",)),
    ):
        print_row(label, *in_turn(call, this, repeats=3), each)


def peers(this: Checkout, capymoa_python: Path | None) -> None:
    libraries = {"river": ("river", sys.executable), "CapyMOA": ("capymoa", capymoa_python)}
    libraries = {name: library for name, library in libraries.items() if library[1]}
    ours, theirs = {"ngjax, first": [], "ngjax, later": []}, {name: [] for name in libraries}
    print_header("Whole process in seconds, by rows", *ours, *theirs)
    for size in _SIZES:
        path = _csv(this.scratch, 4, size)
        header, _, cells = path.read_text().partition("\n")
        columns = "".join(f"@attribute {name} numeric\n" for name in header.split(","))
        path.with_suffix(".arff").write_text(f"@relation table\n{columns}@data\n{cells}")
        for times in ours.values():
            times.append(this.command("replay", path, "--target", "y", cache=f"peers-{size}"))
        for name, (library, python) in libraries.items():
            run = partial(seconds, [python, HERE / "peers.py", library, path], this.scratch)
            if size == _SIZES[0]:
                run()  # as `Checkout.warm_up`
            if len(theirs[name]) < 2 or _expected(theirs[name], size) < _PATIENCE:
                theirs[name].append(run())
        index = _SIZES.index(size)
        print_row(f"{size:,}", *((t[index:] or [""])[0] for t in (ours | theirs).values()))
    print_header("Rows from which ngjax finishes first", *theirs)
    for name, times in ours.items():
        print_row(name, *(_overtaking(times, peer) for peer in theirs.values()))


def _expected(times: list[float], rows: np.ndarray | int) -> np.ndarray:
    """Along straight lines between the sizes that were timed, and on along the last."""
    sizes = _SIZES[: len(times)]
    slope = max(times[-1] - times[-2], 0) / (sizes[-1] - sizes[-2])
    return np.interp(rows, sizes, times) + slope * np.maximum(rows - sizes[-1], 0)


def _overtaking(ours: list[float], theirs: list[float]) -> str:
    rows = np.geomspace(_SIZES[0], _SIZES[-1], 1000)
    behind = rows[_expected(ours, rows) > _expected(theirs, rows)]
    if not len(behind):
        return f"under {_SIZES[0]:,}"
    if behind[-1] == rows[-1]:
        return f"over {_SIZES[-1]:,}"
    return f"{float(f'{behind[-1]:.2g}'):,.0f}"


def real(this: Checkout, other: Checkout, folder: Path) -> None:
    print_header("`replay`, microseconds a row", "Inputs", "Earlier", "Now", "Ratio")
    for names in (datasets.REGRESSION, datasets.CLASSIFICATION):
        ratios = []
        for name in names:
            xs, ys, _, _ = datasets.load(folder, name)
            np.savez(path := this.scratch / f"{name}.npz", xs=xs, ys=ys)
            before, now = in_turn(("recorded", str(path)), other, this)
            ratios.append(now / before)
            print_row(name, xs.shape[1], before, now, ratios[-1])
        print_row("Geometric mean", "", "", "", geometric_mean(ratios))

"""Each cell of Tables 2 to 8: the model that it starts from, and what the paper found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.paper import published
from ngjax import State, ngnet, streams

MANIPULATIONS = ("num_produced", "num_deleted", "num_split", "num_merged")
TABLES = ("2", "3", "4", "5", "6", "7", "8", "8b")
"""Table 8 learns the change of the series, and Table 8b its next value."""

_GLOBAL = {"merge": None, "split_rule": "fixed"}
_THRESHOLDS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # Table 1: local, then global
    "balanced": ({"delete": 0.05}, _GLOBAL | {"delete": 1e-5, "split": 0.12}),
    "imbalanced": ({"delete": 1e-4, "merge": 0.9}, _GLOBAL | {"delete": 1e-5, "split": 0.12}),
    "drifting": ({"delete": 0.01}, _GLOBAL | {"delete": 1e-3, "split": 0.1}),
    "lorenz": (
        {"produce": 1e-5, "delete": 1e-4},
        _GLOBAL | {"produce": 1e-5, "delete": 1e-4, "split": 10.0, "split_rule": "mean"},
    ),
}
_OFF = dict.fromkeys(("produce", "delete", "split", "merge"))
_GRID_SPREAD, _GRID_WEIGHT = 0.1, 0.1


@dataclass(frozen=True, eq=False)
class Case:
    table: str
    row: str
    task: str
    method: str
    """The forgetting rule."""
    settings: dict[str, Any]
    paper: dict[str, float]
    """By the name of a column of the results. `p` compares the method with local forgetting."""
    noise: float = 0.01
    grid_side: int | None = None
    """For a model of fixed size."""

    def start(self) -> State:
        if self.grid_side is not None:
            return self._on_grid(self.grid_side)
        local = self.method == "local"
        settings = _THRESHOLDS[self.task][not local] | self.settings
        config = ngnet.Config.paper(forgetting=self.method, **settings)
        return ngnet.init(3 if self.task == "lorenz" else 2, 1, 512 if local else 2048, config)

    def _on_grid(self, side: int) -> State:
        axis = (2 * np.arange(side) + 1) / side - 1
        centres = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        config = ngnet.Config.paper(forgetting=self.method, **_OFF, **self.settings)
        units: dict[str, Any] = {"centres": centres, "values": streams.cross(centres)}
        return ngnet.init(2, 1, 128, config, spread=_GRID_SPREAD, weight=_GRID_WEIGHT, **units)


def cases(tables: Sequence[str] = TABLES) -> list[Case]:
    every = [
        *_fixed_size(),
        *_without_forgetting("3", "balanced", published.TABLE_3, (0.02, 0.01)),
        *_with_forgetting("4", "balanced", published.TABLE_4),
        *_without_forgetting("5", "imbalanced", published.TABLE_5, (0.001, 0.001)),
        *_with_forgetting("6", "imbalanced", published.TABLE_6),
        *_drifting(),
        *_lorenz("8"),
        *_lorenz("8b"),
    ]
    return [case for case in every if case.table in tables]


def _named(names: Sequence[str], figures: Sequence[float]) -> dict[str, float]:
    """Local forgetting's figures stop short of the p-value."""
    return dict(zip([*names, "p"], figures, strict=False))


def _schedule(a: float, b: float) -> str:
    return "discount 1" if a == 1 else f"a={a}, b={b}"


def _fixed_size() -> Iterator[Case]:
    for size, side in enumerate((5, 10)):
        for (a, b), by_size in published.TABLE_2.items():
            row, figures = f"{side**2} units, {_schedule(a, b)}", by_size[size]
            for method, own in (("local", figures[:1]), ("local_celaya", figures[1:])):
                paper = _named(["rmse"], own)
                yield Case("2", row, "balanced", method, {"a": a, "b": b}, paper, grid_side=side)


def _without_forgetting(
    table: str, task: str, figures: dict[int, Any], second_deletes: tuple[float, float]
) -> Iterator[Case]:
    for setting, deletes in ((1, (1e-4, 1e-4)), (2, second_deletes)):
        for method, delete, own in zip(("local", "global"), deletes, figures[setting], strict=True):
            paper = _named(["rmse", "units", *MANIPULATIONS], own)
            yield Case(table, f"setting {setting}", task, method, {"a": 1, "delete": delete}, paper)


def _with_forgetting(table: str, task: str, figures: dict[Any, Any]) -> Iterator[Case]:
    for (a, b), by_method in figures.items():
        for method, own in zip(("local", "global_normalized", "global"), by_method, strict=True):
            paper = _named(["rmse", "units"], own)
            yield Case(table, _schedule(a, b), task, method, {"a": a, "b": b}, paper)


def _drifting() -> Iterator[Case]:
    for discount, by_method in published.TABLE_7.items():
        for method, own in zip(("local", "global"), by_method, strict=True):
            paper = _named(["rmse", "rmse_last", "units", *MANIPULATIONS], own)
            yield Case(
                "7", f"discount {discount}", "drifting", method, {"discount": discount}, paper
            )


def _lorenz(table: str) -> Iterator[Case]:
    for (a, b, noise), by_method in published.TABLE_8.items():
        for method, own in zip(("local", "global"), by_method, strict=True):
            paper = _named(["rmse", "rmse_noisy", "units", "dimension"], own)
            row = f"{_schedule(a, b)}, noise {noise}"
            yield Case(table, row, "lorenz", method, {"a": a, "b": b}, paper, noise)

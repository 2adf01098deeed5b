"""Running the cases as studies: one for each table, with every method on the same streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.paper import lorenz
from experiments.paper.cases import Case
from ngjax import streams, studies
from ngjax.studies import Table

RMSE_LIMIT, SIZE_LIMIT = 1.15, 1.5
"""A local-forgetting cell is reproduced if it is within these multiples of the paper's."""


@dataclass(frozen=True)
class Outcome:
    case: Case
    runs: Table
    summary: Table
    curve: Table

    def mean(self, column: str) -> float:
        return float(self.summary[column][0])

    def standard_error(self, column: str) -> float:
        return float(self.summary[f"{column}_se"][0])

    def ratio(self, column: str) -> float:
        return self.mean(column) / self.case.paper[column]

    @property
    def limits(self) -> dict[str, float]:
        if self.case.method != "local":
            return {}
        judged = [name for name in self.case.paper if name.startswith(("rmse", "units"))]
        return {name: SIZE_LIMIT if name == "units" else RMSE_LIMIT for name in judged}

    @property
    def misses(self) -> list[str]:
        return [name for name, limit in self.limits.items() if not self.ratio(name) <= limit]

    def p_value(self, other: "Outcome") -> float:
        """One-tailed, in the direction of whichever has the lower RMSE, as in the paper."""
        lower, higher = sorted((self.runs["rmse"], other.runs["rmse"]), key=np.mean)
        return float(studies.permutation_test(jax.random.key(0), lower, higher))


class Outcomes(list[Outcome]):
    def pick(self, **fields: Any) -> "Outcomes":
        return Outcomes(o for o in self if all(getattr(o.case, k) == v for k, v in fields.items()))

    def one(self, table: str, row: str, method: str = "local") -> Outcome:
        (outcome,) = self.pick(table=table, row=row, method=method)
        return outcome

    def means(self, column: str = "rmse") -> np.ndarray:
        return np.array([outcome.mean(column) for outcome in self])


def run(cases: Sequence[Case], seeds: int, lorenz_seeds: int, folder: Path | None) -> Outcomes:
    outcomes = Outcomes()
    for table in dict.fromkeys(case.table for case in cases):
        own = [case for case in cases if case.table == table]
        study = _study(own, lorenz_seeds if own[0].task == "lorenz" else seeds)
        results = studies.run(study, folder, progress=f"Table {table}")
        tables = (results.runs, results.summary(), results.mean_curves())
        outcomes += (Outcome(c, *(t.where(case=i) for t in tables)) for i, c in enumerate(own))
    return outcomes


def _study(cases: Sequence[Case], seeds: int) -> studies.Study:
    grid = [{"case": index, "noise": case.noise} for index, case in enumerate(cases)]
    study = partial(studies.Study, lambda case: cases[case].start(), grid=grid, seeds=seeds)
    task = cases[0].task
    if task == "lorenz":
        change = cases[0].table == "8"
        return study(
            stream=partial(streams.embedded_lorenz, change=change),
            test=lorenz.held_out(change=change),
            measure=partial(lorenz.long_term, starts=lorenz.histories(), change=change),
        )
    if task == "drifting":
        tests = {"": streams.cross_grid(), "last": streams.cross_grid(start=0.2)}
        return study(stream=streams.drifting, test=tests, checkpoints=50)
    return study(stream=getattr(streams, task), test=streams.cross_grid())

"""The paper's conclusions, each as a test of the outcomes."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

import ngjax
from experiments.paper.outcomes import Outcomes
from ngjax import streams

GOOD_DIMENSION = 1.8
_GLOBAL = ("global_normalized", "global")

Finding = tuple[bool, str]
"""Whether a claim holds, and the evidence."""


class Claim(NamedTuple):
    text: str
    tables: tuple[str, ...]
    test: Callable[[Outcomes], Finding]


def _celaya_cannot_learn(outcomes: Outcomes) -> Finding:
    holds, evidence = True, []
    for size in (25, 100):
        row = f"{size} units, discount 1"
        local, celaya = outcomes.one("2", row), outcomes.one("2", row, "local_celaya")
        xs, ys = streams.cross_grid()
        errors = jax.device_get(ngjax.predict(celaya.case.start(), xs) - ys)
        untrained = np.sqrt(np.mean(errors**2))
        holds &= np.allclose(celaya.runs["rmse"], untrained, rtol=1e-4)
        holds &= local.mean("rmse") < untrained / 2
        evidence.append(
            f"{size} units: {untrained:.4f} untrained, {celaya.mean('rmse'):.4f} with it, "
            f"{local.mean('rmse'):.4f} with the paper's rule"
        )
    return holds, "; ".join(evidence)


def _local_rules_agree(outcomes: Outcomes) -> Finding:
    forgetting = Outcomes(o for o in outcomes.pick(table="2") if o.case.settings["a"] < 1)
    ratios = (
        forgetting.pick(method="local").means() / forgetting.pick(method="local_celaya").means()
    )
    gap = np.abs(ratios - 1).max()
    return gap < 0.02, f"Their RMSEs differ by at most {gap:.1%}"


def _construction_beats_grids(outcomes: Outcomes) -> Finding:
    worst = outcomes.pick(table="4", method="local").means().max()
    best = outcomes.pick(table="2", method="local").means().min()
    return worst < best, f"Its worst RMSE is {worst:.4f}, and the grids' best is {best:.4f}"


def _global_degrades(outcomes: Outcomes) -> Finding:
    rivals = [rival for method in _GLOBAL for rival in outcomes.pick(table="6", method=method)]
    pairs = [(outcomes.one("6", rival.case.row), rival) for rival in rivals]
    ratios = np.array([rival.mean("rmse") / local.mean("rmse") for local, rival in pairs])
    sure = (ratios > 1) & np.array([local.p_value(rival) < 0.01 for local, rival in pairs])
    return (ratios > 1).mean() > 0.8, (
        f"Worse than local in {(ratios > 1).sum()} of {len(pairs)} cells ({sure.sum()} at "
        f"p < 0.01), by up to {ratios.max():.1f} times"
    )


def _global_collapses(outcomes: Outcomes) -> Finding:
    local, rival = (outcomes.one("7", "discount 0.999", method) for method in ("local", "global"))
    return rival.mean("rmse") > 10 * local.mean("rmse"), (
        f"RMSE {rival.mean('rmse'):.3f} against {local.mean('rmse'):.3f}"
    )


def _local_is_steady(outcomes: Outcomes) -> Finding:
    holds, evidence = True, []
    for table in ("4", "6"):
        errors = [outcomes.pick(table=table, method=m).means() for m in ("local", *_GLOBAL)]
        local, *rivals = (error.max() / error.min() for error in errors)
        holds &= local <= 1.5 and local < min(rivals)
        evidence.append(f"{local:.2f} against {rivals[0]:.2f} and {rivals[1]:.2f} in Table {table}")
    return holds, "Worst over best RMSE, against the global rules: " + "; ".join(evidence)


def _rollouts_stay_chaotic(outcomes: Outcomes) -> Finding:
    local = outcomes.pick(table="8", method="local")
    means, runs = local.means("dimension"), np.concatenate([o.runs["dimension"] for o in local])
    return means.min() >= GOOD_DIMENSION, (
        f"Cells average {means.min():.2f} to {means.max():.2f}; "
        f"{(runs >= GOOD_DIMENSION).sum()} of {len(runs)} models reach it"
    )


CLAIMS = (
    Claim("Celaya's rule cannot learn at discount 1", ("2",), _celaya_cannot_learn),
    Claim("Below discount 1 the two local rules are alike", ("2",), _local_rules_agree),
    Claim("Self-construction beats a fixed grid", ("2", "4"), _construction_beats_grids),
    Claim("Global forgetting degrades on the imbalanced stream", ("6",), _global_degrades),
    Claim("Global forgetting collapses on the drifting stream", ("7",), _global_collapses),
    Claim("Local forgetting is steady across schedules", ("4", "6"), _local_is_steady),
    Claim("Lorenz rollouts keep a dimension of at least 1.8", ("8",), _rollouts_stay_chaotic),
)

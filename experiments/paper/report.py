"""The outcomes as Markdown, with the paper's figures in brackets beside ours."""

import math
from collections.abc import Iterable, Sequence

from experiments.paper.cases import TABLES
from experiments.paper.claims import CLAIMS
from experiments.paper.outcomes import Outcome, Outcomes

METHODS = {
    "local": "local",
    "local_celaya": "Celaya",
    "global": "global",
    "global_normalized": "normalised",
}
_TITLES = {
    "2": "balanced stream, fixed grid of units",
    "3": "balanced stream, no forgetting",
    "4": "balanced stream",
    "5": "imbalanced stream, no forgetting",
    "6": "imbalanced stream",
    "7": "drifting stream",
    "8": "Lorenz, learning the change",
    "8b": "Lorenz, learning the next value",
}
_COLUMNS = {  # heading, decimals
    "rmse": ("RMSE", 4),
    "rmse_last": ("RMSE, last interval", 4),
    "rmse_noisy": ("RMSE, noisy inputs", 4),
    "units": ("units", 1),
    "dimension": ("dimension", 2),
    "num_produced": ("produced", 1),
    "num_deleted": ("deleted", 1),
    "num_split": ("split", 1),
    "num_merged": ("merged", 1),
    "p": ("p", 2),
}
_SIDE_BY_SIDE = ("2", "4", "6", "8", "8b")
"""These have few columns and many rows, so their methods share a row."""


def verdicts(outcomes: Outcomes) -> str:
    """How near each table came, and which of the paper's conclusions hold."""
    tables = _tables(outcomes)
    scores = _markdown(
        ["Table", "Cells reproduced", "Worst RMSE ratio", "Worst size ratio", "Runs at capacity"],
        [_score(table, outcomes.pick(table=table)) for table in tables],
    )
    findings = [(c.text, *c.test(outcomes)) for c in CLAIMS if set(c.tables) <= set(tables)]
    claims = _markdown(
        ["The paper's conclusion", "Holds", "Evidence"],
        [(text, "yes" if holds else "**no**", evidence) for text, holds, evidence in findings],
    )
    return f"{scores}\n{claims}"


def comparisons(outcomes: Outcomes) -> str:
    return "\n".join(
        f"### Table {table}: {_TITLES[table]}\n\n{_comparison(outcomes.pick(table=table))}"
        for table in _tables(outcomes)
    )


def _tables(outcomes: Outcomes) -> list[str]:
    return [table for table in TABLES if outcomes.pick(table=table)]


def _score(table: str, outcomes: Outcomes) -> list[str]:
    local = outcomes.pick(method="local")
    ratios = [(name, outcome.ratio(name)) for outcome in local for name in outcome.limits]
    errors = [ratio for name, ratio in ratios if name != "units"]
    sizes = [ratio for name, ratio in ratios if name == "units"]
    full = sum(int((outcome.runs["num_full"] > 0).sum()) for outcome in outcomes)
    return [
        f"{table}: {_TITLES[table]}",
        f"{sum(not outcome.misses for outcome in local)} of {len(local)}",
        f"{max(errors):.2f}",
        f"{max(sizes):.2f}" if sizes else "fixed",
        f"{full} of {sum(len(outcome.runs['seed']) for outcome in outcomes):,}",
    ]


def _comparison(outcomes: Outcomes) -> str:
    rows: dict[str, dict[str, str]] = {}
    for outcome in outcomes:
        case = outcome.case
        method, beside = METHODS[case.method], case.table in _SIDE_BY_SIDE
        row = rows.setdefault(case.row if beside else f"{case.row}, {method}", {})
        for name in case.paper:
            heading = f"{method} {_COLUMNS[name][0]}" if beside else _COLUMNS[name][0]
            row[heading] = _figure(outcome, name, outcomes.one(case.table, case.row))
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    lines = [[label, *(row.get(name, "") for name in headings)] for label, row in rows.items()]
    return _markdown(["", *headings], lines)


def _figure(outcome: Outcome, name: str, local: Outcome) -> str:
    decimals, paper = _COLUMNS[name][1], f"({outcome.case.paper[name]:g})"
    if name == "p":
        return f"{outcome.p_value(local):.{decimals}f} {paper}"
    text, error = f"{outcome.mean(name):.{decimals}f}", outcome.standard_error(name)
    if not math.isnan(error):
        text += f" ±{error:.{decimals}f}"
    return f"**{text}** {paper}" if name in outcome.misses else f"{text} {paper}"


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)

"""What `replay` and `inspect` print and draw."""

import json
from collections import defaultdict
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import jax

import ngjax
from ngjax._api.history import MANIPULATIONS
from ngjax._tables.wording import listed
from ngjax.cli import scores
from ngjax.cli.models import Model
from ngjax.cli.printing import print_lines


def show(model: Model, path: Path | None, as_json: bool, run: dict[str, Any] | None = None) -> None:
    """Describe a model. `run` holds the facts of the replay that has just made it."""
    facts: dict[str, Any] = {"model": path and str(path)}
    facts |= _about_model(model) | _about_pass(model) | (run or {})
    if as_json:
        print(json.dumps(facts, indent=1))
        return
    schema, counts, done = model.schema, facts["counts"], model.progress
    lines = {
        "model": f"{facts['kind']}, {f'in {path}' if path else 'not saved: pass --save MODEL'}",
        "columns": _columns(facts["columns"]) if schema.inputs else "",
        "inputs": "" if schema.inputs else f"{model.state.input_dim}, with no names",
        "lags": listed(facts["inputs"][len(schema.encoder.inputs) :]),
        "targets": listed(schema.targets),
        "horizon": f"{schema.horizon:,} rows ahead" if schema.horizon else "",
        "classes": listed(schema.labels or []),
        "units": f"{facts['units']:,} of {facts['capacity']:,}; "
        + ", ".join(f"{counts[name]:,} {name}" for name in MANIPULATIONS),
        "learned": f"{counts['learned']:,} rows"
        + (f"; {done.incomplete:,} had a missing input" if done.incomplete else ""),
        "skipped": str(done.skips) if done.history else "",
    }
    if run is None:
        lines["settings"] = ", ".join(f"{name}={value}" for name, value in facts["config"].items())
    else:
        resumed = f", resumed after row {run['resumed_after']:,}" if run["resumed_after"] else ""
        lines["time"] = f"{run['seconds']:.1f} s{resumed}"
    print_lines(lines)
    if done.history:
        scores.show(facts, done.history)


def draw(model: Model, path: Path) -> None:
    from ngjax.cli.pictures import draw_history  # matplotlib is slow to import

    assert model.progress.history is not None
    draw_history(model.progress.history, model.schema.labels or model.schema.targets, path)


def _columns(readings: dict[str, str]) -> str:
    alike = defaultdict(list)
    for name, reading in readings.items():
        alike[reading].append(name)
    return "\n".join(f"{listed(names)}: {reading}" for reading, names in alike.items())


def _about_model(model: Model) -> dict[str, Any]:
    state, schema = model.state, model.schema
    config = {each.name: getattr(state.config, each.name) for each in fields(state.config)}
    return {
        "kind": state.config.kind,
        "columns": schema.encoder.describe(),
        "inputs": [each.name for each in schema.inputs],
        "targets": schema.targets,
        "labels": schema.labels,
        "horizon": schema.horizon,
        "units": int(jax.device_get(state).active.sum()),
        "capacity": state.capacity,
        "config": {
            name: float(str(value)) if hasattr(value, "dtype") else value
            for name, value in config.items()
        },
        "counts": ngjax.count(state)._asdict(),
    }


def _about_pass(model: Model) -> dict[str, Any]:
    done = model.progress
    if done.history is None:
        return {}
    rows = {"rows": done.rows, "incomplete": done.incomplete, "skipped": asdict(done.skips)}
    return rows | scores.facts(done.history, model.schema)

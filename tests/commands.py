"""Running the command line in this process, on small generated tables."""

import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from ngjax.cli import main

ROOT = Path(__file__).parent.parent
# With as many devices as this process, a child finds its programs in the compilation cache.
CHILD_ENVIRONMENT = {"PYTHONPATH": str(ROOT), "JAX_NUM_CPU_DEVICES": "2"}


class Result(NamedTuple):
    status: int
    output: str
    errors: str

    @property
    def json(self):
        assert self.status == 0, self.errors
        return json.loads(self.output)

    @property
    def rows(self):
        assert self.status == 0, self.errors
        return list(csv.DictReader(io.StringIO(self.output)))

    def refused(self, *causes):
        assert self.status != 0
        for cause in causes:
            assert cause in self.errors, self.errors
        return True


@pytest.fixture
def ngjax_command(tmp_path, monkeypatch, capsys):
    """Runs a command line, given as words or as one string, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *words):
        try:
            status = main([*line.split(), *map(str, words)])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run


def plant_lines(rows=300, seed=0):
    """A header and rows of `power = 400 + 20 sin(heat) + 0.02 flow`, with noise 0.1."""
    random = np.random.default_rng(seed)
    heat, flow = random.uniform(-2, 2, rows), random.uniform(500, 1500, rows)
    power = 400 + 20 * np.sin(heat) + 0.02 * flow + 0.1 * random.normal(size=rows)
    cells = zip(heat, flow, power, strict=True)
    return ["heat,débit,power", *(f"{a:.3f},{b:.1f},{c:.2f}" for a, b, c in cells)]


def blob_lines(labels=("cat", "dog", "émeu"), rows=150):
    """Classes that lie far apart along the first column."""
    noise = np.random.default_rng(0).normal(size=(rows, 2))
    numbers = np.arange(rows) % len(labels)
    cells = zip(10 * numbers + noise[:, 0], noise[:, 1], numbers, strict=True)
    return ["u,v,kind", *(f"{u:.3f},{v:.3f},{labels[n]}" for u, v, n in cells)]


def write(name, lines, end="\n", encoding="utf-8"):
    Path(name).write_bytes((end.join(lines) + end).encode(encoding))
    return Path(name)


def column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])

"""However a replay is stopped, resuming it gives the uninterrupted run's file."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from commands import CHILD_ENVIRONMENT, blob_lines, plant_lines, write

import ngjax
from ngjax.cli import chunks

REPLAY = "replay a.csv --target power --checkpoint-every 0 --save"


def test_a_killed_replay_resumes(ngjax_command):
    header, *rows = plant_lines(5000)
    write("a.csv", [header, *[*rows, "1,,2"] * 40])
    ngjax_command(REPLAY, "whole")
    checkpoint = Path("killed.checkpoint")
    with subprocess.Popen(
        [sys.executable, "-m", "ngjax", *REPLAY.split(), "killed"],
        env=os.environ | CHILD_ENVIRONMENT,
    ) as process:
        while not checkpoint.exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert not Path("killed").exists()
    facts = ngjax_command(REPLAY, "killed", "--resume", "--json").json
    assert 0 < facts["resumed_after"] < facts["rows"]
    assert Path("killed").read_bytes() == Path("whole").read_bytes()
    assert not checkpoint.exists()


def test_a_replay_stopped_at_random_moments_resumes(ngjax_command, monkeypatch):
    series = np.random.default_rng(0).normal(size=6 * chunks.MOST_ROWS).cumsum()
    write("a.csv", ["power", *(f"{value:.3f}" for value in series)])
    ngjax_command(REPLAY, "whole", "--lags", 2)
    random = np.random.default_rng(1)

    def sometimes_stopping(function):
        def call(*arguments):
            if random.random() < 0.4:
                raise KeyboardInterrupt
            return function(*arguments)

        return call

    monkeypatch.setattr(ngjax, "replay", sometimes_stopping(ngjax.replay))
    monkeypatch.setattr(os, "fsync", sometimes_stopping(os.fsync))  # halfway through a save
    stops = 0
    while status := ngjax_command(REPLAY, "stopped", "--lags", 2, "--resume").status:
        assert status == 130
        stops += 1
    assert stops >= 3
    assert Path("stopped").read_bytes() == Path("whole").read_bytes()


def test_resume_learns_only_the_rows_that_a_log_has_gained(ngjax_command):
    lines = plant_lines(500)
    write("a.csv", lines)
    whole = ngjax_command(REPLAY, "whole", "--json").json
    write("a.csv", lines[:201])
    ngjax_command(REPLAY, "m")
    write("a.csv", lines)
    for resumed_after in (200, 500):
        facts = ngjax_command(REPLAY, "m", "--resume", "--json").json
        assert (facts["resumed_after"], facts["counts"]) == (resumed_after, whole["counts"])
        assert facts["rmse"] == pytest.approx(whole["rmse"])
    np.testing.assert_array_equal(ngjax.load("m").statistics, ngjax.load("whole").statistics)


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        (plant_lines(300, seed=1), [], "does not begin with the 200 rows"),
        (plant_lines(200)[:100], [], "does not begin with the 200 rows"),
        (plant_lines(200), ["--features", "heat"], "trained with --features 'heat', 'débit'"),
        (plant_lines(200), ["--lags", "2"], "trained with --lags unset"),
        (plant_lines(200), ["--classify"], "without --classify"),
    ],
)
def test_resume_refuses_another_table_or_task(ngjax_command, lines, options, cause):
    write("a.csv", plant_lines(200))
    ngjax_command(REPLAY, "m")
    before = Path("m").read_bytes()
    write("a.csv", lines)
    assert ngjax_command(REPLAY, "m", "--resume", *options).refused(cause)
    assert Path("m").read_bytes() == before


def test_a_second_table_can_bring_a_new_class(ngjax_command):
    write("a.csv", blob_lines(("cat", "dog")))
    write("b.csv", blob_lines(("cat", "dog", "ant")))
    ngjax_command("replay a.csv --target kind --classify --save m")
    facts = ngjax_command("replay b.csv --target kind --start-from m --save m --json").json
    assert (facts["labels"], facts["counts"]["learned"]) == (["cat", "dog", "ant"], 300)
    assert all(
        row["kind"] == row["kind_predicted"] for row in ngjax_command("predict m b.csv").rows
    )

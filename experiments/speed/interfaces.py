"""Each way in which a user can feed a model or ask it, timed in microseconds a row."""

import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path
from typing import Any

import jax
import numpy as np

import ngjax
from experiments.speed.peer import as_dicts
from experiments.timing import Timing, once, timed
from ngjax import State, studies
from ngjax.adapters import river, sklearn

LOOP_ROWS = 3000


def per_row(call: Any, rows: int, repeats: int = 3) -> Timing:
    timing = timed(call, repeats)
    return timing._replace(seconds=1e6 * timing.seconds / rows)


def replay(state: State, xs: np.ndarray, ys: np.ndarray, repeats: int = 3) -> Timing:
    jax.clear_caches()  # or a model of a shape that has been timed would seem to compile at once
    return per_row(lambda: ngjax.replay(state, xs, ys), len(xs), repeats)


def small_batches(state: State, xs: np.ndarray, ys: np.ndarray, length: int = 100) -> float:
    def loop() -> State:
        current = state
        for start in range(0, len(xs), length):
            rows = slice(start, start + length)
            current, _ = ngjax.replay(current, xs[rows], ys[rows])
        return current

    return per_row(loop, len(xs), 2).seconds


@jax.jit
def _scan(state: State, xs: Any, ys: Any) -> Any:
    return jax.lax.scan(lambda state, row: ngjax.update(state, *row), state, (xs, ys))


def own_scan(state: State, xs: np.ndarray, ys: np.ndarray) -> float:
    return per_row(lambda: _scan(state, xs, ys), len(xs), 1).seconds


@jax.jit
def _add(array: Any, row: Any) -> Any:
    return array + row[0]


def bare_call(state: State, xs: np.ndarray, _: np.ndarray) -> float:
    """What JAX charges for a call with one array and one NumPy row, with no learning in it."""
    rows = list(xs[:LOOP_ROWS].astype(np.float32))
    return per_row(lambda: reduce(_add, rows, state.kernels), len(rows), 2).seconds


def python_loop(state: State, xs: np.ndarray, ys: np.ndarray) -> float:
    rows = list(zip(xs[:LOOP_ROWS], ys, strict=False))

    def loop() -> State:
        current = state
        for x, y in rows:
            current, _ = ngjax.update(current, x, y)
        return current

    return per_row(loop, len(rows), 2).seconds


def batched(ask: Any, state: State, xs: np.ndarray) -> float:
    return per_row(lambda: ask(state, xs), len(xs)).seconds


def predict_loop(state: State, xs: np.ndarray) -> float:
    rows = list(xs[:LOOP_ROWS])
    return per_row(lambda: [ngjax.predict(state, x) for x in rows], len(rows), 2).seconds


def lanes(state: State, xs: Any, ys: Any) -> float:
    """`vmap` over the leading axis of the streams."""
    run = jax.jit(jax.vmap(ngjax.replay, in_axes=(None, 0, 0)))
    return per_row(lambda: run(state, xs, ys), xs.shape[0] * xs.shape[1], 2).seconds


def study(state: State, xs: np.ndarray, ys: np.ndarray, seeds: int = 20) -> float:
    """A whole study, compilation included. Each seed shuffles the rows."""

    def shuffled(key: jax.Array) -> Any:
        order = jax.random.permutation(key, len(xs))
        return jax.numpy.asarray(xs)[order], jax.numpy.asarray(ys)[order]

    plan = studies.Study(lambda: state, shuffled, (xs[:500], ys[:500]), seeds=seeds)
    return 1e6 * once(lambda: studies.run(plan, progress=False))[0] / (seeds * len(xs))


def scikit_learn(state: State, xs: np.ndarray, ys: np.ndarray) -> float:
    kind = sklearn.EPNNClassifier if state.classifies else sklearn.NGnetRegressor
    return per_row(lambda: kind().fit(xs, ys.ravel()).state_, len(xs), 2).seconds


def river_loop(state: State, xs: np.ndarray, ys: np.ndarray, *, predicts: bool) -> float:
    length = LOOP_ROWS if predicts else len(xs)
    rows = list(zip(as_dicts(xs[:length]), ys.ravel().tolist(), strict=False))

    def loop() -> State | None:
        model = river.EPNNClassifier() if state.classifies else river.NGnetRegressor()
        for row, target in rows:
            if predicts:
                model.predict_one(row)
            model.learn_one(row, target)
        return model.state

    return per_row(loop, len(rows), 2).seconds


def command_line(state: State, xs: np.ndarray, ys: np.ndarray, copies: int = 25) -> float:
    """The whole process, start and compilation included, on a CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stream.csv")
        lines = "".join(",".join(f"{v:.6g}" for v in row) + "\n" for row in np.c_[xs, ys].tolist())
        path.write_text("".join(f"x{i}," for i in range(xs.shape[1])) + "y\n" + copies * lines)
        command = [sys.executable, "-m", "ngjax", "replay", str(path), "--target", "y"]
        command += ["--save", str(Path(folder, "model")), *["--classify"] * state.classifies]
        seconds, _ = once(lambda: subprocess.run(command, check=True, capture_output=True))
    return 1e6 * seconds / (copies * len(xs))

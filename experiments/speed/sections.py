"""The benchmark's tables."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

import jax
import numpy as np

import ngjax
from experiments import datasets
from experiments.speed import interfaces as time
from experiments.speed.peer import time_amf
from experiments.timing import print_header, print_row
from ngjax import State, epnn, ngnet, streams


def _cross(rows: int) -> tuple[np.ndarray, np.ndarray]:
    xs, ys = streams.balanced(jax.random.key(0), rows)
    return np.asarray(xs, float), np.asarray(ys, float)


def _paper(capacity: int = 64) -> State:
    return ngnet.init(2, 1, capacity, ngnet.Config.paper())


def _winding(model: str, inputs: int, capacity: int) -> tuple[State, np.ndarray, np.ndarray]:
    """An empty model, and 20,000 rows of a curved function of up to three hidden variables."""
    rng = np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (20_000, min(inputs, 3)))
    xs = hidden @ rng.normal(size=(hidden.shape[1], inputs))
    xs += 0.01 * rng.normal(size=xs.shape)
    signal = np.sin(3 * hidden[:, 0]) * np.cos(3 * hidden[:, 1]) + hidden[:, -1]
    if model == "ePNN":
        return epnn.init(inputs, 5, capacity), xs, np.floor(3 * signal).astype(int) % 5
    return (
        ngnet.init(inputs, 1, capacity),
        xs,
        signal[:, None] + 0.01 * rng.normal(size=(len(xs), 1)),
    )


def cross() -> None:
    """The paper's task, on a short stream and a long one: a forest slows as it grows."""
    print_header("Cross function", "Rows", "Mean units", "ngjax", "AMF", "Times AMF", "Compile, s")
    for rows in (10_000, 200_000):
        xs, ys = _cross(rows)
        amf = time_amf(xs, ys)
        for name, state in (
            ("`Config.paper`, capacity 64", _paper()),
            ("Default", ngnet.init(2, 1)),
        ):
            took, compiling, (_, info) = time.replay(state, xs, ys, repeats=5)
            units = round(float(info.num_units.mean()))
            print_row(
                f"`replay`, {name}",
                f"{rows:,}",
                units,
                took,
                amf.learn,
                amf.learn / took,
                compiling,
            )
    state = ngjax.replay(_paper(), xs, ys)[0]
    took, units = time.batched(ngjax.predict, state, xs), ngjax.num_units(state)
    print_row(
        "`predict`, `Config.paper`", f"{rows:,}", units, took, amf.predict, amf.predict / took, ""
    )
    xs, ys = _cross(10_000)
    amf = time_amf(xs, ys)
    for name, measure in (
        ("Own scan of `update`", time.own_scan),
        ("`update` from Python", time.python_loop),
        ("A jitted call that only adds", time.bare_call),
    ):
        took = measure(_paper(), xs, ys)
        print_row(
            f"{name}, `Config.paper`", f"{len(xs):,}", "", took, amf.learn, amf.learn / took, ""
        )


def real(folder: Path) -> None:
    print_header(
        "`replay`, default", "Inputs", "Final units", "ngjax", "AMF", "Times AMF", "Compile, s"
    )
    for task, names in (
        ("regression", datasets.REGRESSION),
        ("classification", datasets.CLASSIFICATION),
    ):
        ratios = []
        for name in names:
            xs, ys, _, _ = datasets.load(folder, name)
            inputs = xs.shape[1]
            state = (
                epnn.init(inputs, ys.max() + 1) if ys.ndim == 1 else ngnet.init(inputs, ys.shape[1])
            )
            took, compiling, (state, _) = time.replay(state, xs, ys, repeats=5)
            amf = time_amf(xs, ys).learn
            ratios.append(amf / took)
            print_row(name, inputs, ngjax.num_units(state), took, amf, ratios[-1], compiling)
        print_row(f"Geometric mean, {task}", "", "", "", "", geometric_mean(ratios), "")


def sizes() -> None:
    print_header(
        "Default",
        "Inputs",
        "Capacity",
        "Final units",
        "`replay`",
        "AMF learns",
        "`predict`",
        "AMF predicts",
        "Compile, s",
    )
    for model in ("NGnet", "ePNN"):
        for inputs in (2, 8, 21, 64):
            amf = time_amf(*_winding(model, inputs, 32)[1:])
            for capacity in (32, 1024):
                state, xs, ys = _winding(model, inputs, capacity)
                took, compiling, (state, _) = time.replay(state, xs, ys, repeats=1)
                asked, units = time.batched(ngjax.predict, state, xs[:5000]), ngjax.num_units(state)
                print_row(
                    model, inputs, capacity, units, took, amf.learn, asked, amf.predict, compiling
                )


def interfaces() -> None:
    cases = {f"{m}, {n} inputs": _winding(m, n, 256) for m in ("NGnet", "ePNN") for n in (2, 16)}
    print_header("Default, capacity 256", *cases)
    replays = [time.replay(*case) for case in cases.values()]
    trained = [(run.result[0], case[1]) for run, case in zip(replays, cases.values(), strict=True)]
    peers = [time_amf(xs, ys) for _, xs, ys in cases.values()]
    print_row("Final units", *(ngjax.num_units(state) for state, _ in trained))
    print_row("AMF `learn_one`", *(peer.learn for peer in peers))
    print_row("`replay`", *(run.seconds for run in replays))
    for name, measure in {
        "`replay`, 100 rows a call": time.small_batches,
        "Own scan of `update`": time.own_scan,
        "`update` from Python": time.python_loop,
        "scikit-learn `fit`": time.scikit_learn,
        "river `learn_one`": partial(time.river_loop, predicts=False),
        "river `predict_one`, then `learn_one`": partial(time.river_loop, predicts=True),
        "Study of 20 seeds, with compilation": time.study,
        "`ngjax replay`, 500,000 rows, whole process": time.command_line,
    }.items():
        print_row(name, *(measure(*case) for case in cases.values()))

    def uncertainty(state: State, xs: np.ndarray) -> object:
        return (ngjax.predict_proba if state.classifies else ngjax.predict_distribution)(state, xs)

    print_row("AMF `predict_one`", *(peer.predict for peer in peers))
    for name, ask in {
        "`predict`": partial(time.batched, ngjax.predict),
        "`predict_distribution`, `predict_proba`": partial(time.batched, uncertainty),
        "`input_log_density`": partial(time.batched, ngjax.input_log_density),
        "`predict` of one row from Python": time.predict_loop,
    }.items():
        print_row(name, *(ask(state, xs) for state, xs in trained))


def scaling() -> None:
    print_header("`Config.paper` on the cross function", "Final units", "ngjax", "Over the first")
    xs, ys = _cross(10_000)
    solo = time.replay(_paper(), xs, ys, repeats=9)

    def compare(name: str, timing: time.Timing) -> None:
        print_row(
            name, ngjax.num_units(timing.result[0]), timing.seconds, timing.seconds / solo.seconds
        )

    compare("10,000 rows, capacity 64", solo)
    compare("10,000 rows, capacity 1,024", time.replay(_paper(1024), xs, ys, repeats=9))
    took = time.lanes(
        _paper(), *jax.vmap(streams.balanced)(jax.random.split(jax.random.key(0), 50))
    )
    print_row("`vmap` over 50 seeds", "", took, took / solo.seconds)
    for rows in (100_000, 1_000_000, 10_000_000):
        compare(f"{rows:,} rows", time.replay(_paper(), *_cross(rows), repeats=1))

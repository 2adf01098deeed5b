"""The default NGnet with one mechanism off at a time.

python -m experiments.regression_ablation [--data DIR]

Each figure is an error over the default's. A mechanism is turned off through a setting or one of
its constants. Here the constants are leaves of the state, and the inputs are padded to one width,
so that one program serves every run.
"""

import argparse
import importlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import ngjax
from experiments import corpus, corpus_tables
from experiments import regression_streams as streams
from experiments.datasets import REGRESSION, Split, load
from experiments.regression import errors, geometric_mean, relative
from experiments.regression_faults import FAULTS
from experiments.timing import print_header, print_row
from ngjax import ngnet
from ngjax._engine.settings import number, register_settings
from ngjax.ngnet.adaptive.learner import AdaptiveLearner

WIDTH, NEVER = 10, 1e30
OFF: dict[str, dict[str, float]] = {
    "The floor": {"floor._SHORTEST": 1},
    "Leaving a path's remote rows to the trend": {"answer._CREEPING": NEVER},
    "Units refuting the trend": {"floor._REFUTING": NEVER},
    "The products of pairs": {"trend._PAIR_ROWS": NEVER, "trend._FELLOWSHIP": 1e6},
    "The horizon": {"gates._HORIZON": NEVER},
    "The target's say in the E-step": {"gates._TARGET_POWER": 0},
    "Discounting rows at one place": {"travel._APART": NEVER},
    "Noticing a sorted column": {"order._STEADY": 2},
    "Limiting a prior's loan": {"unit._LOAN": 1e12},
    "Limiting the growth of noise": {"unit._NOISE_GROWTH": 1e12},
    "The grain of discrete columns": {"prior._GRAIN": 0},
    "Upheavals": {"upheaval._UPHEAVAL": 2},
    "Producing": {"produce._NOVEL": NEVER},
    "Merging redundant units": {"merge._NEEDLESS": -NEVER},
    "The market": {"market._PRICE_STEP": 0},
    "The promise": {"split._LEAST_PROMISE": 1},
    "Deleting strays": {"delete.STRAY": NEVER},
    "`alarm`": {"alarm": NEVER},
    **{f"`{name}`": {name: 0} for name in ("blur", "cooperation", "curvature", "forgetting")},
    "`sharpening`": {"sharpening": 0},
}
CONSTANTS = {
    name: (importlib.import_module(f"ngjax.ngnet.adaptive.{module}"), attribute)
    for changes in OFF.values()
    for name in changes
    for module, dot, attribute in [name.partition(".")]
    if dot
}


def _with_constants(method: Callable[..., Any]) -> Callable[..., Any]:
    def patched(self: AdaptiveLearner, *args: Any) -> Any:
        with ExitStack() as stack:
            for index, place in enumerate(CONSTANTS.values()):
                stack.enter_context(mock.patch.object(*place, self.config.constants[index]))
            return method(self, *args)

    return patched


class AblatedLearner(AdaptiveLearner):
    predict = _with_constants(AdaptiveLearner.predict)
    observe = _with_constants(AdaptiveLearner.observe)
    restructure = _with_constants(AdaptiveLearner.restructure)
    review = _with_constants(AdaptiveLearner.review)


@register_settings
@dataclass(frozen=True)
class Ablated(ngnet.Config):
    constants: Any = number(0.0, low=-np.inf)

    def learner(self, input_dim: int, output_dim: int, dtype: np.dtype) -> AblatedLearner:
        return AblatedLearner(self, input_dim, output_dim, dtype)


def model(changes: dict[str, float]) -> ngjax.State:
    settings = {name: value for name, value in changes.items() if name not in CONSTANTS}
    state = ngnet.init(WIDTH, 1, config=Ablated(**settings))
    values = [changes.get(name, getattr(*place)) for name, place in CONSTANTS.items()]
    return replace(state, config=replace(state.config, constants=np.float32(values)))


def padded(xs: np.ndarray) -> np.ndarray:
    return np.pad(xs, ((0, 0), (0, WIDTH - xs.shape[1])))


def mean_error(state: ngjax.State, splits: list[Split]) -> float:
    def error(split: Split) -> float:
        return relative(errors(ngjax.replay(state, split.xs, split.ys)[0], split), split)

    return geometric_mean(error(streams.with_columns(split, padded)) for split in splits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real data sets")
    folder = parser.parse_args().data
    groups = {
        "Cross": [
            make(seed) for make in (streams.balanced, streams.imbalanced) for seed in range(4)
        ],
        "Varied": [split for split in streams.varied().values() if split.ys.shape[1] == 1],
    } | ({"Real": [load(folder, name) for name in REGRESSION[:-1]]} if folder else {})
    faults = [[make(np.random.default_rng(seed)) for seed in range(2)] for make in FAULTS.values()]
    tables = corpus_tables.regression_tables()[::4]
    tables += [table.shuffled() for table in tables]
    baselines = np.array([corpus.baselines(table) for table in tables])
    tables = [table._replace(xs=padded(table.xs)) for table in tables]

    def scores(changes: dict[str, float]) -> tuple[np.ndarray, np.ndarray, float]:
        state = model(changes)
        ours = corpus.errors(state, tables)[:, 0]
        means = [mean_error(state, splits) for splits in groups.values()]
        means.append(corpus.mean_ratio(corpus.ratios(ours, baselines)))
        kinds = [mean_error(state, splits) for splits in faults]
        return np.array(means), np.array(kinds), (ours / baselines[:, 0]).max()

    print_header("Without", *groups, "Corpus", "Worst table over the mean", "Worst kind of stream")
    usual_means, usual_kinds, _ = scores({})
    for name, changes in OFF.items():
        means, kinds, worst = scores(changes)
        harm = kinds / usual_kinds
        figures = (f"{ratio:.2f}" for ratio in (*means / usual_means, worst))
        print_row(name, *figures, f"{harm.max():.1f}, {list(FAULTS)[harm.argmax()]}")


if __name__ == "__main__":
    main()

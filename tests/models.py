"""The three models, each on a stream of one shape, so that tests share their compilations."""

from dataclasses import dataclass

import chex
import numpy as np

import ngjax
from ngjax import epnn, ngnet

ROWS, INPUTS, CAPACITY = 3000, 3, 96


@dataclass(frozen=True)
class Model:
    name: str

    @property
    def classifies(self):
        return self.name == "epnn"

    def init(self, capacity=CAPACITY, dtype=np.float32, config=None):
        if self.classifies:
            return epnn.init(
                INPUTS, 3, capacity=capacity, config=config or epnn.Config(), dtype=dtype
            )
        busy = ngnet.Config.paper(produce=0.02, delete=0.02, split=1.3, merge=0.4)
        config = config or (busy if self.name == "paper" else ngnet.Config())
        return ngnet.init(INPUTS, 1, capacity=capacity, config=config, dtype=dtype)

    def stream(self, seed=0, rows=ROWS):
        """Inputs and targets in float64. The third input is noise."""
        rng = np.random.default_rng(seed)
        xs = rng.uniform(-1, 1, (rows, INPUTS))
        signal = np.sin(3 * xs[:, 0]) + xs[:, 1] ** 2 + 0.1 * rng.normal(size=rows)
        return xs, np.digitize(signal, [0, 0.8]).astype(float) if self.classifies else signal

    def error(self, state, xs, ys):
        predictions = np.asarray(ngjax.predict(state, xs), float)
        assert np.isfinite(predictions).all()
        if self.classifies:
            return np.mean(predictions != ys)
        return np.sqrt(np.mean((predictions[:, 0] - ys) ** 2))


PAPER, DEFAULT, EPNN = MODELS = [Model(name) for name in ("paper", "default", "epnn")]


def replayed(state, xs, ys):
    return ngjax.replay(state, xs, ys)[0]


def assert_close(first, second, tolerance=1e-7):
    chex.assert_trees_all_close(first, second, rtol=tolerance, atol=tolerance)

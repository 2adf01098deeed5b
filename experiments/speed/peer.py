"""river's Aggregated Mondrian Forest (AMF) with its defaults, on standardised columns."""

from typing import Any, NamedTuple

import numpy as np
from river import forest

from experiments.timing import once


class Peer(NamedTuple):
    """Microseconds a row."""

    learn: float
    predict: float


def as_dicts(xs: np.ndarray) -> list[dict[int, float]]:
    return [dict(enumerate(row)) for row in xs.tolist()]


def time_amf(xs: np.ndarray, ys: np.ndarray) -> Peer:
    """`ys` holds labels, or columns of targets, each of which needs a forest of its own."""
    spread = xs.std(axis=0)
    rows = as_dicts((xs - xs.mean(axis=0)) / np.where(spread > 0, spread, 1))
    kind = forest.AMFClassifier if ys.ndim == 1 else forest.AMFRegressor
    columns = ys.reshape(len(ys), -1).T.tolist()
    forests: list[Any] = [kind(seed=0) for _ in columns]
    asked = rows[:5000]

    def learn() -> None:
        for model, targets in zip(forests, columns, strict=True):
            for row, target in zip(rows, targets, strict=True):
                model.learn_one(row, target)

    def predict() -> None:
        for model in forests:
            for row in asked:
                model.predict_one(row)

    return Peer(1e6 * once(learn)[0] / len(rows), 1e6 * once(predict)[0] / len(asked))

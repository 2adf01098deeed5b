"""river estimators. A model has a fixed set of inputs, which its first row names by default."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from river import base

import ngjax
from ngjax import epnn, ngnet
from ngjax.adapters.shared import require_answered, require_learned, summing_to_one
from ngjax.padding import with_room_for

__all__ = ["EPNNClassifier", "NGnetRegressor"]


class _Estimator:
    def __init__(
        self,
        capacity: int = 256,
        config: Any = None,
        features: tuple[Hashable, ...] | None = None,
        fill: float | None = None,
    ) -> None:
        self.capacity = capacity
        self.config = config
        self.features = features
        self.fill = fill
        self.state: ngjax.State | None = None
        self.inputs: tuple[Hashable, ...] = ()

    def _unit_test_skips(self) -> set[str]:
        """A Gaussian has a fixed dimension, so by default a change of features is an error."""
        if self.features is not None and self.fill is not None:
            return set()
        return {
            "check_emerging_features",
            "check_disappearing_features",
            "check_radically_disappearing_features",
        }

    def _row(self, x: Mapping[Any, Any]) -> np.ndarray:
        if self.state is None:
            self.inputs = tuple(sorted(x, key=repr) if self.features is None else self.features)
        row = np.array([self._value(name, x.get(name)) for name in self.inputs])
        if self.features is None and (unknown := x.keys() - self.inputs):
            raise ValueError(
                f"the first row had no feature {unknown.pop()!r}, and a model's inputs are fixed: "
                "name them all in features=(...)"
            )
        return row

    def _value(self, name: Hashable, given: Any) -> float:
        try:
            value = math.nan if given is None else float(given)
        except (TypeError, ValueError):
            raise TypeError(f"feature {name!r} must be a number, got {given!r}") from None
        if not math.isnan(value):
            return value
        if self.fill is None:
            raise ValueError(f"feature {name!r} is missing: impute it, or give a value as fill=...")
        return float(self.fill)

    def _learn(self, state: ngjax.State, row: np.ndarray, y: float) -> None:
        state, info = ngjax.update(state, row, y)
        require_learned(info)
        self.state = state


class NGnetRegressor(_Estimator, base.Regressor):
    """A Normalized Gaussian Network. `capacity` and `config` go to `ngnet.init`.

    `features` names the inputs, and other keys are then ignored. `fill` stands in for an input
    that is absent, None or NaN. The model is `state`, and the order of its columns is `inputs`.
    """

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        row = self._row(x)
        self._learn(self.state or ngnet.init(len(row), 1, self.capacity, self.config), row, y)

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        if self.state is None:
            return 0.0
        return float(require_answered(np.asarray(ngjax.predict(self.state, self._row(x))))[0])


class EPNNClassifier(_Estimator, base.Classifier):
    """An evolving Probabilistic Neural Network. `capacity` and `config` go to `epnn.init`.

    `features` and `fill` are as in `NGnetRegressor`. `labels` maps each label to its number.
    """

    @cached_property
    def labels(self) -> dict[Any, int]:
        return {}

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        if y is None or y != y:
            raise ValueError(f"y must be a label, got {y!r}")
        row, number = self._row(x), self.labels.get(y, len(self.labels))
        state = self.state or epnn.init(len(row), 1, self.capacity, self.config)
        self._learn(with_room_for(state, number + 1), row, number)
        self.labels[y] = number

    def predict_proba_one(self, x: Mapping[Any, Any], **_: Any) -> dict[Any, float]:
        if self.state is None:
            return {}
        probabilities = np.asarray(ngjax.predict_proba(self.state, self._row(x)))
        known = summing_to_one(probabilities[: len(self.labels)])
        return dict(zip(self.labels, known.tolist(), strict=True))

"""river estimators. A row that is predicted and then learned costs one compiled call."""

import copy
import math
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
from river import base

import ngjax
from ngjax import epnn, ngnet
from ngjax._api.class_room import with_room_for
from ngjax._api.stepping import answers, learn_then_forecast
from ngjax._engine.arguments import real_numbers, require_shape
from ngjax._engine.settings import Settings
from ngjax._tables import layout
from ngjax._tables.cells import value_of
from ngjax.adapters import shared
from ngjax.adapters.features import LARGEST, Features, Row
from ngjax.adapters.sample import Sample

__all__ = ["EPNNClassifier", "NGnetRegressor"]

_MOST_WAITING = 32
_FEWEST_WHEN_GROWING, _GROWTH = 8, 1.5
"""Room for features that are still arriving, since each width takes seconds to compile."""


class _Estimator:
    """Checks each row at once, and learns it in the call that next needs the model."""

    _default: ClassVar[Settings]

    def __init__(
        self,
        capacity: int = 256,
        config: Settings | None = None,
        features: tuple[Hashable, ...] | None = None,
        fill: float | None = None,
        columns: Mapping[Hashable, str] | None = None,
        **settings: Any,
    ) -> None:
        self.capacity = capacity
        self.config = config
        self.features = features
        self.fill = fill
        self.columns = columns
        self.settings = settings
        self.labels: dict[Any, int] = {}
        self._config = shared.configured(config or self._default, settings) if settings else config
        self._features = Features(math.nan if fill is None else float(fill))
        self._state: ngjax.State | None = None
        self._places = np.zeros(0, np.intp)
        """In the model's row, of each input and then of the target and the weight."""
        self._waiting: list[list[float]] = []
        self._sample = Sample()
        self._unseen: list[float] = []
        """What each input was in the rows before it came."""

    @property
    def state(self) -> ngjax.State | None:
        """The model, with every row so far learned."""
        if self._waiting:
            self._step(None)
        return self._state

    @state.setter
    def state(self, state: ngjax.State) -> None:
        old = self._state
        if old is None or (state.input_dim, state.levels) != (old.input_dim, old.levels):
            raise ValueError("state must have the inputs of the model that it replaces")
        self._state, self._waiting = state, []

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        """The name of each column of `state`, or None for a spare one, which holds zero."""
        names: list[Hashable] = [each.name for each in self._features.inputs]
        for key, start in self._features.starts.items():
            names[start] = key
        by_place = dict(zip(self._places.tolist(), names, strict=False))
        return tuple(map(by_place.get, range(self._state.input_dim if self._state else 0)))

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds no waiting rows, and shares nothing that changes."""
        own = {"_state": self.state, "_sample": self._sample.copy(), "labels": dict(self.labels)}
        return vars(self) | own | {"_waiting": []}

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        """Learn a row with the weight `w`. A bad one raises an error, and changes nothing."""
        self._learn(x, y, w, self.columns or {})

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row of a data frame. If any is bad, none is learned."""
        frame, trial = nw.from_native(X, eager_only=True), copy.copy(self)
        kinds = {
            each.name: "category" for each in frame.iter_columns() if shared.is_categorical(each)
        }
        kinds |= self.columns or {}
        targets, weights = np.asarray(y, object), np.broadcast_to(w, len(frame)).tolist()
        require_shape("y", targets.shape, (len(frame),))
        for row in zip(frame.iter_rows(named=True), targets, weights, strict=True):
            trial._learn(*row, kinds)
        vars(self).update(vars(trial))

    def _learn(self, x: Row, y: Any, weight: float, kinds: Mapping[Any, str]) -> None:
        if not (weight == 0 or 1 / LARGEST <= weight <= LARGEST):
            raise ValueError(
                f"w must be zero, or from {1 / LARGEST:.1g} to {LARGEST:.1g}, got {weight}"
            )
        features = self._features.having_seen(x, self.features, kinds)
        row = [*features.row(x), self._number(y), weight]
        if weight == 0:
            return
        is_wider = len(row) > len(self._places)
        if self.config and not isinstance(self.config, type(self._default)):
            earlier = features.absent[len(self._places) - 2 :] if is_wider and self._state else []
            if any(map(math.isnan, row + earlier)):
                raise ValueError("Config.paper needs every feature in every row: pass fill=...")
        if is_wider:
            self._widen(features)
        self._admit(y)
        self._features = features
        self._sample.add(row)
        self._wait(row)

    def _wait(self, row: list[float]) -> None:
        self._waiting.append(row)
        if len(self._waiting) == _MOST_WAITING:
            self._step(None)

    def _step(self, query: list[float] | None) -> list[float]:
        """Learn the waiting rows, and forecast the query."""
        assert self._state is not None
        width = self._state.input_dim + 2
        size = (_MOST_WAITING + 1) * width

        def fill(numbers: np.ndarray) -> None:
            for start, row in zip(range(0, size, width), self._waiting, strict=False):
                numbers[start : start + width].put(self._places, row)
            if query:
                numbers[size - width :].put(self._places[:-2], query)

        self._state, answer = learn_then_forecast(self._state, size, fill)
        self._waiting = []
        return answer

    def _widen(self, features: Features) -> None:
        """Find a place for new inputs. If there is none, a wider model learns the sample."""
        state, inputs, known = self.state, features.inputs, len(self._features.inputs)
        before = features.absent[known:]
        fits = state is not None and layout.fits(inputs, state)
        relearns = not fits or (self._sample.is_whole and any(before))
        if relearns:
            state = self._empty(self._room_for(features))
        assert state is not None
        self._state, self._features = state, features
        self._places = np.array([*layout.places(inputs, state), -2, -1])
        self._unseen = self._unseen + before
        for row in self._sample.rows() if relearns else ():
            self._wait(row[:-2] + self._unseen[len(row) - 2 :] + row[-2:])

    def _room_for(self, features: Features) -> layout.Room:
        needed = layout.Room.of(features.inputs)
        if self._state is None:
            return needed if features.inputs else layout.Room(_FEWEST_WHEN_GROWING, [])
        numbers = self._state.input_dim - len(self._state.levels)
        if needed.numbers > numbers:
            numbers = max(_FEWEST_WHEN_GROWING, int(_GROWTH * needed.numbers))
        return needed._replace(numbers=numbers).rounded()

    def _forecasts(self, frame: nw.DataFrame[Any], state: ngjax.State) -> np.ndarray:
        inputs = self._features.inputs
        rows = np.array([*map(self._features.row, frame.iter_rows(named=True))], np.float64)
        xs = layout.arranged(rows.reshape(len(frame), len(inputs)), inputs, state)
        return shared.require_answered(answers(state, xs, next_row=True))

    def _number(self, y: Any) -> float:
        raise NotImplementedError

    def _admit(self, y: Any) -> None:
        """Prepare the model for this target."""

    def _empty(self, room: layout.Room) -> ngjax.State:
        raise NotImplementedError


def _series(name: str, values: list[Any], like: nw.DataFrame[Any]) -> Any:
    return _frame({name: values}, like).get_column(name).to_native()


def _frame(columns: dict[Any, list[Any]], like: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    """In the library of `like`, and with its index."""
    if like.implementation.is_pandas_like():
        return nw.from_native(type(like.to_native())(columns, index=nw.maybe_get_index(like)))
    return nw.from_dict({str(key): columns[key] for key in columns}, backend=like.implementation)


class NGnetRegressor(_Estimator, base.Regressor):
    """A Normalized Gaussian Network. The model is `state`, whose columns are named by `inputs`.

    Args:
        capacity: The most units, as in `ngnet.init`.
        config: An `ngnet.Config`.
        features: The only keys to read. By default all, as they appear.
        fill: The value of a number that is absent, None or NaN. By default it is a missing cell.
        columns: How to read a feature: "number", "category" or "date". By default, as its first
            value looks.
        **settings: Fields of the configuration.

    >>> model = NGnetRegressor()
    >>> model.learn_one({"speed": 2.5, "heat": 30.0}, 7.0)
    >>> model.predict_one({"speed": 2.5, "heat": 30.0})
    7.0
    """

    _default = ngnet.Config()

    def predict_one(self, x: Row) -> float:
        """The forecast for a row that comes next in the stream."""
        if self._state is None:
            return 0.0
        [mean] = self._step(self._features.row(x))
        return mean if mean == mean else shared.require_answered(np.array(mean)).item()

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row of a data frame, as a series."""
        frame, state = nw.from_native(X, eager_only=True), self.state
        means = self._forecasts(frame, state)[:, 0, 0] if state else np.zeros(len(frame))
        return _series("y", means.tolist(), frame)

    def _number(self, y: Any) -> float:
        if type(y) is not float:
            target = real_numbers("y", y)
            require_shape("y", target.shape, (), (1,))
            y = float(target.item())
        if not -LARGEST <= y <= LARGEST:
            raise ValueError(shared.UNLEARNABLE)
        return y

    def _empty(self, room: layout.Room) -> ngjax.State:
        return shared.regression(room, 1, self.capacity, self._config)


class EPNNClassifier(_Estimator, base.Classifier):
    """An evolving Probabilistic Neural Network, for labels of any type.

    Its arguments are those of `NGnetRegressor`, with an `epnn.Config`. `labels` maps each label to
    its number in `state`.

    >>> model = EPNNClassifier()
    >>> model.learn_one({"speed": 2.5, "heat": 30.0}, "ok")
    >>> model.predict_proba_one({"speed": 2.5})
    {'ok': 1.0}
    """

    _default = epnn.Config()

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: Row, **_: Any) -> dict[Any, float]:
        """The forecast for a row that comes next in the stream."""
        if self._state is None:
            return {}
        known = self._step(self._features.row(x))[: len(self.labels)]
        total = sum(known)
        return {label: share / total for label, share in zip(self.labels, known, strict=True)}

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row of a data frame, with a column for each label."""
        frame = nw.from_native(X, eager_only=True)
        columns = self._probabilities(frame).T.tolist()
        return _frame(dict(zip(self.labels, columns, strict=True)), frame).to_native()

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row of a data frame, as a series."""
        frame, labels = nw.from_native(X, eager_only=True), list(self.labels)
        best = [labels[row.argmax()] if labels else None for row in self._probabilities(frame)]
        return _series("y", best, frame)

    def _probabilities(self, frame: nw.DataFrame[Any]) -> np.ndarray:
        if (state := self.state) is None:
            return np.zeros((len(frame), 0))
        return shared.summing_to_one(self._forecasts(frame, state)[:, : len(self.labels)])

    def _number(self, y: Any) -> float:
        if y not in self.labels and (value := value_of(y)) != value:
            raise ValueError(f"y must be a label, got {y!r}")
        return self.labels.get(y, len(self.labels))

    def _admit(self, y: Any) -> None:
        if y not in self.labels:
            self._state = with_room_for(self.state, len(self.labels) + 1)  # type: ignore[arg-type]
            self.labels[y] = len(self.labels)

    def _empty(self, room: layout.Room) -> ngjax.State:
        return shared.classifier(room, len(self.labels), self.capacity, self._config)

"""What both libraries' estimators need from a model."""

import numpy as np

from ngjax import epnn
from ngjax.info import Info, Status
from ngjax.state import State, grow

_FEWEST_CLASSES = 8


def with_room_for(state: State, classes: int) -> State:
    """A classifier that takes this many labels. Each new bound compiles, so bounds double."""
    bound = max(_FEWEST_CLASSES, 1 << (classes - 1).bit_length())
    if bound > state.output_dim:
        state = epnn.grow_classes(state, bound)
    return grow(state, 2 * bound) if classes > state.capacity else state


def require_learned(info: Info) -> None:
    """Both libraries expect an error where the engine would skip a row."""
    on_host = info._replace(code=np.asarray(info.code))  # type: ignore[arg-type]
    if np.any(on_host.status == Status.REJECTED):
        raise ValueError("a row holds a NaN, an infinity or a value too large to square in float32")


def require_answered(values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise ValueError("an input is too large to square in float32")
    return values


def summing_to_one(probabilities: np.ndarray) -> np.ndarray:
    """To float64's precision, which both libraries test."""
    probabilities = require_answered(np.asarray(probabilities, np.float64))
    return probabilities / probabilities.sum(-1, keepdims=True)

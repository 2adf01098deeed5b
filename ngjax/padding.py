"""Rounding shapes up on the host, because each new shape takes seconds to compile."""

import numpy as np

from ngjax.epnn import grow_classes
from ngjax.state import State, grow

_FEWEST_CLASSES = 8


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """`rows`, followed by zeros."""
    result = np.zeros((length, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    return result


def with_room_for(state: State, classes: int) -> State:
    """A classifier that takes at least this many labels, and has a slot for each."""
    if classes > state.output_dim or state.output_dim < _FEWEST_CLASSES:
        state = grow_classes(state, max(_FEWEST_CLASSES, 1 << (classes - 1).bit_length()))
    return grow(state, 2 * state.output_dim) if classes > state.capacity else state

"""Opening model files of earlier format versions."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from ngjax._engine.state import State
from ngjax._units.dense import DensePool

NEW_IN_VERSION_3 = ("shared/columns/rise", "shared/order/by_input", "shared/order/by_target")
"""They start blank: the model then finds out anew whether its stream is sorted."""


def from_version_1(empty: State, members: Mapping[str, np.ndarray]) -> State:
    """The model in these arrays. Its short-term memory starts empty."""
    members = dict(empty.learner.from_version_1(members))
    seen = np.full_like(members["origin/point/high"], members["origin/rows"] > 0)
    members["origin/seen"] = seen

    def read(key: Any, blank: Array) -> Array | np.ndarray:
        name = jax.tree_util.keystr(key, simple=True, separator="/")
        array = members.get(name, blank)
        if array.shape != blank.shape:
            raise ValueError(f"{name} has the wrong shape")
        return array.astype(blank.dtype)

    return _refreshed(empty.repack(jax.tree.map_with_path(read, empty.unpack())))


@jax.jit
def _refreshed(state: State) -> State:
    model = state.open(DensePool)
    return state.close(model._replace(memory=state.learner.refreshed(model.memory)))

"""A record's small fields as one array, since a call of a kernel takes time for each argument."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from ngjax._units.layout import Layout

T = TypeVar("T")

_SMALL = 32
"""Numbers in a field. To copy a larger one would cost more than to pass it."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bundle(Generic[T]):
    small: Array | None
    others: dict[int, Array]
    """By their place among the record's fields."""
    layout: Layout = field(metadata={"static": True})
    structure: jax.tree_util.PyTreeDef = field(metadata={"static": True})

    @staticmethod
    def of(record: T, *, joined: bool) -> "Bundle[T]":
        """Unless it is `joined`, every field stays as it is."""
        fields, structure = jax.tree.flatten(record)
        small = {place: array for place, array in enumerate(fields) if joined and _is_small(array)}
        others = {place: array for place, array in enumerate(fields) if place not in small}
        layout = Layout.of(small)
        return Bundle(layout.pack(small) if small else None, others, layout, structure)

    def open(self) -> T:
        fields = self.others | ({} if self.small is None else self.layout.unpack(self.small))
        return self.structure.unflatten(fields[place] for place in range(len(fields)))


def _is_small(array: Array) -> bool:
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    return is_float and not jax.export.is_symbolic_dim(array.size) and array.size <= _SMALL

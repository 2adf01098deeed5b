"""What `update` and `replay` report about each row."""

import sys
from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._engine.arguments import is_readable
from ngjax._engine.learner import Changes
from ngjax._xla.exporting import exportable

_STATUS_BITS = 2
_COUNT_SHIFT = _STATUS_BITS + len(Changes._fields)


class Status(IntEnum):
    LEARNED = 0
    FULL = 1
    """Learned, by a model that wanted another unit and had no free slot."""
    REJECTED = 2
    """Skipped for an infinity, a missing target, or a value or code out of range."""
    PADDING = 3


@exportable
class Info(NamedTuple):
    """What became of a row. From `replay`, each field and property has a leading axis of rows.

    >>> import ngjax
    >>> state, info = ngjax.update(ngjax.ngnet.init(3, 1), [0.1, 0.2, 0.3], 5.0)
    >>> info
    Info(
      prediction=[0.]
      forecast=[0.]
      status=LEARNED, num_units=...
    )
    """

    prediction: Array
    """The map's `(output_dim,)` means or label, from before the row was learned; 0 for padding."""
    code: Array
    """The properties below in one integer: each array returned from `jit` takes microseconds."""
    forecast: Array | None = None
    """Like `prediction`, but helped by the latest rows: what `next_row=True` would have given."""

    @property
    def num_units(self) -> Array:
        """Live units after the row."""
        return self.code >> _COUNT_SHIFT

    @property
    def status(self) -> Array:
        """A `Status` value."""
        return status_of(self.code)

    @property
    def produced(self) -> Array:
        return self._fired("produced")

    @property
    def deleted(self) -> Array:
        return self._fired("deleted")

    @property
    def split(self) -> Array:
        return self._fired("split")

    @property
    def merged(self) -> Array:
        return self._fired("merged")

    def __repr__(self) -> str:
        lines = [f"{name}={_shown(getattr(self, name))}" for name in ("prediction", "forecast")]
        if is_readable(self.code):
            host = self._replace(code=jax.device_get(self.code))
            lines += host._one_row() if host.code.ndim == 0 else host._many_rows()
        return "Info(\n" + "".join(f"  {line}\n" for line in lines) + ")"

    def _one_row(self) -> list[str]:
        fired = [f"{name}=True" for name in Changes._fields if self._fired(name)]
        facts = [f"status={Status(int(self.status)).name}", f"num_units={self.num_units}", *fired]
        return [", ".join(facts)]

    def _many_rows(self) -> list[str]:
        statuses = (f"{np.sum(self.status == status)} {status.name}" for status in Status)
        fired = (f"{name}: {np.sum(self._fired(name))}" for name in Changes._fields)
        return [
            f"num_units={_shown(self.num_units)}",
            "status: " + ", ".join(statuses),
            ", ".join(fired),
        ]

    def _fired(self, manipulation: str) -> Array:
        return (self.code >> (_STATUS_BITS + Changes._fields.index(manipulation))) & 1 == 1


def _shown(values: Array | None) -> str:
    """A few values on one line, and the shape if that is not all."""
    if values is None or not is_readable(values):
        return repr(values)
    flat = np.ravel(values)
    text = np.array2string(
        flat, precision=4, separator=", ", threshold=6, edgeitems=2, max_line_width=sys.maxsize
    )
    if values.ndim == 0:
        return text[1:-1]
    return text if values.ndim == 1 and flat.size <= 6 else f"{text} of shape {values.shape}"


def status_of(code: Array) -> Array:
    return code & ((1 << _STATUS_BITS) - 1)


def encode(status: Array | int, num_units: Array) -> Array:
    return (num_units << _COUNT_SHIFT) | jnp.int32(status)


def amend(code: Array, changes: Changes, num_units: Array) -> Array:
    """The code of a row that went on to make these changes."""
    fired = sum(jnp.int32(count > 0) << bit for bit, count in enumerate(changes, _STATUS_BITS))
    return encode(code & ((1 << _COUNT_SHIFT) - 1) | fired, num_units)

"""Delete: a remote unit that no later row has confirmed is the trace of a wild value.

It may also be the first of a rare kind of row, so it goes only when its slot is wanted.
"""

from jax import Array

from ngjax.ngnet.adaptive.unit import Kernel

_CONFIRMED = 1.2


def is_stray(kernels: Kernel) -> Array:
    return (kernels.remote > 0) & (kernels.weight < _CONFIRMED)

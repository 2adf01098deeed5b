"""Delete: a remote unit that no later row has confirmed is the trace of a wild value."""

from jax import Array

from ngjax.ngnet.adaptive.prior import Prior, is_remote
from ngjax.units import Unit

_CONFIRMED = 1.5


def is_stray(unit: Unit, prior: Prior) -> Array:
    return (unit.statistics.weight < _CONFIRMED) & is_remote(unit.statistics.moments, prior)

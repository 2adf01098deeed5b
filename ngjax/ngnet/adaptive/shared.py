"""What the model holds besides its units."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ngjax.ngnet.adaptive import gauges, opening, prior, screening
from ngjax.ngnet.adaptive.market import Market

_MOST_ROWS = 1e6
"""Nothing that is scheduled by the count of rows changes after this."""


class Clock(NamedTuple):
    rows: Any
    opening: Any
    """Rows left in the opening, and -1 once it has closed."""
    review: Any
    survey: Any
    """Rows until each is due."""

    def tick(self) -> "Clock":
        rows, opening = jnp.minimum(self.rows + 1, _MOST_ROWS), jnp.maximum(self.opening - 1, -1)
        return Clock(rows, opening, self.review - 1, self.survey - 1)


class Shared(NamedTuple):
    prior: prior.Prior
    gauges: gauges.Gauges
    recent: screening.Recent
    market: Market
    clock: Clock
    lag: Any
    """The mean offset of recent inputs from their winners, which is zero unless they travel."""
    promise: Any
    """See `gauges.promise`."""
    wait: Any
    """See `split.usual_wait`."""
    unrest: Any
    """See `change.unrest`."""
    cursor: Any
    """Where the search for a merge has got to."""


def blank(input_dim: int, output_dim: int) -> Shared:
    return Shared(
        prior.blank(input_dim, output_dim),
        gauges.blank(output_dim),
        screening.blank(input_dim + output_dim),
        Market(0.0, 0.0),
        Clock(0.0, float(opening.length(input_dim)), 0.0, 0.0),
        lag=np.zeros(input_dim),
        promise=1.0,
        wait=input_dim + 1.0,
        unrest=0.0,
        cursor=0.0,
    )

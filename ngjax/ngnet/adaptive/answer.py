"""From a row's cells to a prediction: encode, fill, ask the trend and the units, and blend."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ngjax._engine.learner import Memory
from ngjax._gaussian.linalg import diagonal, matvec, ratio, total
from ngjax._gaussian.projection import bounded
from ngjax._inputs import Cells, Levels, missing
from ngjax._units import once
from ngjax.ngnet.adaptive import calibration, categories, floor, gates, trend
from ngjax.ngnet.adaptive.produce import novel_distance
from ngjax.ngnet.adaptive.shared import Shared

_FEW_ROWS = 4.0
"""A few rows can be fitted exactly, so for about so long the errors so far add to the noise."""
_REMOTE = 0.5
"""Of the squared distance at which a row would get a unit of its own: there `remote` is one."""
_FARTHEST = 10**8
"""Its fourth power must be a float32."""
_CREEPING = 0.9
"""A stream is a path if this share of its rows are near the one before."""
_UNKNOWN = 100.0
"""The value of `remote` at which half of the targets' variance is in doubt."""


class Query(NamedTuple):
    x: Array
    """Complete and numeric."""
    missing: Array
    """Which of `x` were filled in."""
    gap_noise: Array
    """The (D,) variance that comes of that."""
    effects: categories.Effects | None
    level_doubt: Array | float
    """The variance of their sum."""

    @property
    def effect(self) -> Array | float:
        """Of all the categories together."""
        return 0.0 if self.effects is None else total(self.effects.means, axis=0)


class Answer(NamedTuple):
    """Before the categories' effect is added."""

    mean: Array
    noise: Array
    doubt: Array
    seen: Array
    """The units' inputs."""
    reading: gates.Reading
    path: floor.Path
    offsets: Array
    """Of the trend's terms."""
    standardised: Array
    calibration_terms: Array


def query_of(shared: Shared, cells: Cells, levels: Levels) -> Query:
    fitted, inputs = shared.trend, slice(len(cells.values))
    values, absent, effects = cells.values, cells.missing, None
    if isinstance(shared.categories, categories.Categories):
        effects = categories.effects(shared.categories, cells.levels, shared.floor.losses[-1])
        codes = levels.gather(jnp.where(absent, levels.bounds(len(values)), values))
        values = levels.scatter(effects.positions(codes, shared.categories.unit), values)
        absent &= levels.bounds(len(values)) == 0
    x = once(shared.columns.magnified(values, inputs))
    measured = trend.measured(fitted, x, inputs)
    filled = missing.fill(measured, absent, fitted.mean[inputs], fitted.precision)
    x = once(jnp.where(absent, fitted.anchor[inputs] + filled * fitted.unit[inputs], x))

    precisions = fitted.precision if fitted.precision.ndim == 1 else diagonal(fitted.precision)
    unknown = shared.view.of_inputs(jnp.where(absent, ratio(1, precisions), 0))
    noise = jnp.minimum(matvec(shared.prior.importance, unknown), shared.floor.losses[0])
    doubt = 0.0 if effects is None else shared.floor.losses[-1] * total(effects.doubts, axis=0)
    return Query(x, absent, noise, effects, doubt)


def answer(memory: Memory, query: Query, y: Array | None = None) -> Answer:
    """With `y`, the reading has the units' responsibilities too."""
    (units, shared), n = memory, len(query.x)
    prior, view, rows = shared.prior, shared.view, shared.clock.rows
    offsets = trend.offsets_of(shared.trend, query.x)
    seen = view.of_row(query.x, shared.trend, offsets)
    reading = gates.read(units, seen, y, prior, shared.sharpness.log, shared.promise)
    goals = once(trend.predict(shared.trend, offsets))
    local = jnp.where(units.count > 0, reading.mean, goals[-1])
    remote = once(jnp.minimum(reading.nearest / (_REMOTE * novel_distance(prior)), _FARTHEST) ** 2)
    # A path is always near its last unit, so its errors cannot vouch for the units elsewhere.
    say = 1 - jnp.minimum(shared.travel.creeping / _CREEPING, 1) ** 2 * remote**2 / (1 + remote**2)
    # The floor gives way only to an answer from near the units, and within the targets' range.
    tame = (
        (remote < 1) & (local >= shared.columns.lowest[n:]) & (local <= shared.columns.highest[n:])
    )
    trust = floor.Trust(bounded(reading.noise + reading.doubt + prior.noise), tame, say)
    path = floor.walk(shared.floor, (*goals, local), trust, shared.clock.rate)

    standardised = offsets[:n] * jnp.sqrt(ratio(1, shared.trend.columns.variances[:n]))
    incomplete = query.missing.any().astype(rows.dtype)
    terms = calibration.terms_of(view.of_inputs(standardised), incomplete)
    variance, loss = shared.floor.losses[0], shared.floor.losses[-1]
    per_row = loss / jnp.maximum(rows - 1, 1)
    noise = calibration.factor(shared.calibration, terms) * (reading.noise + query.gap_noise)
    doubt = per_row * (1 + trend.leverage(shared.trend, offsets)) + query.level_doubt
    doubt += variance * (remote / (_UNKNOWN + remote))
    parts = bounded(jnp.stack([noise + _FEW_ROWS * per_row, doubt]))
    # Until it has made an error, a model knows nothing of its targets' size.
    noise, doubt = jnp.where(loss > 0, parts, 0.5 / jnp.maximum(rows, 1) ** 2)
    mean = path.stations[-1]
    return Answer(mean, noise, doubt, seen, reading, path, offsets, standardised, terms)

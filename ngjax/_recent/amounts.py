"""A regression's forecast: a Kalman filter weighs the clues, for each target apart."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import total
from ngjax._inputs import Cells
from ngjax._recent import kalman, spread, trail
from ngjax._recent.arithmetic import at_least, at_most, filled
from ngjax._recent.clues import Clues, Past
from ngjax._recent.forecaster import Forecaster, Lesson, Recent, Skill, Verdict
from ngjax._recent.spread import Spread
from ngjax._recent.steps import FAR, Steps, bounded
from ngjax._recent.trail import Trail
from ngjax._recent.trust import HORIZON, Losses, Trust
from ngjax._xla.compiler import stored

_DECISIVENESS = 16
"""A forecaster's share falls with this power of its loss: at a tenth more, to about a fifth."""


class Filter(NamedTuple):
    weights: Array
    """(D, clues)"""
    covariance: Array
    spread: Spread


class Amounts(Forecaster[Filter]):
    """The trail keeps each target and the map's error on it."""

    CLUES: ClassVar[tuple[str, ...]] = (
        "last target",
        "last error",
        "line",
        "mean error",
        "nearby targets",
        "nearby errors",
        "echo of moves",
        "echo of errors",
    )

    def blank_head(self) -> Filter:
        d, count = self.output_dim, len(self.CLUES)
        return Filter(filled(0, d, count), kalman.blank(d, count), spread.blank(d))

    def outcome(self, lesson: Lesson) -> Array:
        return jnp.concatenate([lesson.y, lesson.y - lesson.answer])

    def recall(self, rows: Trail, usual: Steps) -> Past:
        """Echoes are sought in the targets' moves, and in the errors as they are."""
        series, earlier = (trail.read(rows, self.outcomes, skip) for skip in (0, 1))
        step, per_step = stored((usual.size[self.outcomes], usual.inverse[self.outcomes]))
        is_target = np.arange(len(series))[:, None] < self.output_dim
        moves = series - jnp.where(is_target, earlier, 0)
        return Past(series, step, bounded(moves * per_step[:, None]))

    def startles(self, recent: Recent[Filter], lesson: Lesson) -> Array:
        step = recent.skill.steps.size[-self.output_dim :]
        return (jnp.abs(lesson.y - lesson.answer) > FAR * step).any()

    def stack(self, found: Clues, answer: Array) -> Array:
        """(D, clues): corrections to the map's answer, in the order of `CLUES`."""
        (last, error), level, nearby, echo = (clue.reshape(2, -1) for clue in found[:4])
        means = level[0] + found.tilt, error + level[1], nearby[0], error + nearby[1]
        return jnp.stack([last - answer, error, *means, *echo], 1)

    def predict(self, recent: Recent[Filter], cells: Cells, answer: Array) -> Array:
        found, (*_, head, trust) = self.consult(recent, cells), recent.skill
        filtered = total(head.weights * self.stack(found, answer), 1)
        correction = _blend(trust, filtered, found.last[: self.output_dim] - answer)
        return jnp.where(trust.awake, answer + correction, answer)

    def distribution(
        self, recent: Recent[Filter], cells: Cells, answer: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """The variance is the memory's own, for the share of the map's loss that it removes.

        The map's variance, shrunk to the loss that remains, makes up the rest.
        """
        (mean, of_map), (*_, head, trust) = answer, recent.skill
        variance = (1 - trust.remains) * head.spread.deviation**2 + trust.remains**2 * of_map
        limits = jnp.finfo(variance.dtype)
        variance = jnp.where(trust.awake, variance.clip(limits.tiny, limits.max), of_map)
        return self.predict(recent, cells, mean), variance

    def judge(self, skill: Skill[Filter], found: Clues, lesson: Lesson) -> Verdict[Filter]:
        (usual, *_, head, trust), (_, y, answer, weight) = skill, lesson
        stack, last = stored(self.stack(found, answer)), found.last[: self.output_dim]
        step, filtered = usual.size[self.outcomes][: len(y)], total(head.weights * stack, 1)
        correction, error = _blend(trust, filtered, last - answer), y - answer - filtered
        misses = spread.learn(head.spread, jnp.abs(y - answer - correction), step, trust.lessons)

        size = step + misses.mean + jnp.abs(error) + total(jnp.abs(stack), 1)
        noise, scaled = spread.noise(misses, error, size), stored(stack / size[:, None])
        gain, covariance = kalman.observe(head.covariance, scaled, noise, weight)
        weights = head.weights + gain * (error / size)[:, None]
        in_steps = stored([jnp.abs(e) / step for e in (y - answer, error, y - last)])
        of_map, of_memory, of_last = stored(_losses(trust, *in_steps))
        # Until a target has moved twice it has no step in which earlier losses could be compared.
        horizon = jnp.where(usual.moves[self.outcomes][: len(y)] > 1, HORIZON, 1)
        per_step = usual.inverse[self.outcomes]
        return Verdict(
            jnp.where(trust.awake, answer + correction, answer),
            Filter(weights, covariance, misses),
            Losses(of_map, of_memory, of_last, horizon),
            jnp.concatenate([y - last, y - answer]) * per_step,
            (y - last - found.level[: len(y)]) * per_step[: len(y)],
        )


def _blend(trust: Trust, filtered: Array, to_last: Array) -> Array:
    """The correction to the map, with a share for each of the three forecasters."""
    tiny = jnp.finfo(filtered.dtype).tiny
    least = at_most(trust.map, trust.least) + tiny
    of_map, of_memory, of_last = ((least / (loss + tiny)) ** _DECISIVENESS for loss in trust[:3])
    return (of_memory * filtered + of_last * to_last) / (of_map + of_memory + of_last)


def _losses(trust: Trust, of_map: Array, *rivals: Array) -> list[Array]:
    """Squared misses, in steps. Each is bounded, so that a glitch does not drown the other rows.

    But to miss by far more than the map, as by repeating an outlier, may add a tenth to the sum.
    """
    most, excused = at_most(trust.map, trust.least) / FAR, at_least(of_map, FAR)
    fines = (at_most(at_least(miss - excused, 0) ** 2, most) for miss in rivals)
    bounded_losses = (bounded(miss) ** 2 + fine for miss, fine in zip(rivals, fines, strict=True))
    return [bounded(of_map) ** 2, *bounded_losses]

"""A classifier's forecast: a softmax weighs the clues, alike for every class."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ngjax._gaussian.linalg import place_of_highest, total
from ngjax._inputs import Cells
from ngjax._recent import trail
from ngjax._recent.arithmetic import at_least, filled, within
from ngjax._recent.clues import Clues, Past
from ngjax._recent.forecaster import Forecaster, Lesson, Recent, Skill, Verdict
from ngjax._recent.steps import Steps
from ngjax._recent.trail import LENGTH, Trail
from ngjax._recent.trust import HORIZON, Losses, Trust
from ngjax._xla.compiler import stored, take
from ngjax._xla.elementary import exp_at_most_one

_FIRST_WEIGHT = 2.0
"""At first only the map counts, at odds of about seven to one."""
_SHARE = 4
"""The map's probabilities count by this power of the share of its mistakes that remain."""
_AHEAD = 1 + 2**-10
"""A factor that rounding cannot undo."""


class Softmax(NamedTuple):
    weights: Array
    energy: Array
    """Fading sums of the squared gradients, by which steps shrink as AdaGrad's do."""
    seen: Array
    """One for each class that has had a lesson."""


class Labels(Forecaster[Softmax]):
    """The trail keeps the label and the map's answer."""

    classifies: ClassVar[bool] = True
    CLUES: ClassVar[tuple[str, ...]] = (
        "map",
        "last label",
        "recent labels",
        "nearby labels",
        "nearby errors",
        "echo of labels",
        "line",
    )

    def blank_head(self) -> Softmax:
        count = len(self.CLUES)
        weights = filled(_FIRST_WEIGHT * np.eye(count)[0], count)
        return Softmax(weights, filled(0, count), filled(0, self.output_dim))

    def outcome(self, lesson: Lesson) -> Array:
        return jnp.stack([lesson.y, lesson.answer])

    def recall(self, rows: Trail, usual: Steps) -> Past:
        labels, answers = map(self._marks, trail.read(rows, self.outcomes))
        earlier = self._marks(trail.read(rows, self.outcomes, skip=1)[0])
        return Past(jnp.concatenate([labels, labels - answers]), None, labels - earlier)

    def startles(self, recent: Recent[Softmax], lesson: Lesson) -> Array:
        """The same class missed twice running."""
        label, answer = recent.trail.last[self.outcomes]
        return (lesson.y != lesson.answer) & (lesson.y == label) & (label != answer)

    def stack(self, found: Clues, answer: Array) -> Array:
        """(clues, classes), in the order of `CLUES`."""
        last, level, nearby = (clue.reshape(2, -1) for clue in found[:3])
        of_map, echo = self._marks(answer.astype(last.dtype)), within(found.echo, 1)
        return jnp.stack(
            [of_map, last[0], last[0] + level[0], *(last + nearby), echo, within(found.tilt, 1)]
        )

    def predict(self, recent: Recent[Softmax], cells: Cells, answer: Array) -> Array:
        return self._weigh(recent.skill, self.consult(recent, cells), answer)[0]

    def probabilities(self, recent: Recent[Softmax], cells: Cells, of_map: Array) -> Array:
        """The memory's, mixed with the map's as far as the map's mistakes remain.

        The largest is always that of `predict`'s label.
        """
        skill, found = recent.skill, self.consult(recent, cells)
        label, _, _, of_memory = self._weigh(skill, found, place_of_highest(of_map))
        mixed = of_memory + skill.trust.remains**_SHARE * (of_map - of_memory)
        chosen = self._marks(label.astype(mixed.dtype)) > 0
        least = _AHEAD * jnp.where(chosen, 0, mixed).max()
        mixed = jnp.where(chosen, at_least(mixed, least), mixed)
        return jnp.where(skill.trust.awake, mixed / total(mixed), of_map)

    def judge(self, skill: Skill[Softmax], found: Clues, lesson: Lesson) -> Verdict[Softmax]:
        forecast, candidates, stack, chances = self._weigh(skill, found, lesson.answer)
        head, truth = skill.head, self._marks(lesson.y.astype(stack.dtype))
        gradient = lesson.weight * total(stack * stored(truth - chances), 1)
        energy = (1 - 1 / HORIZON) * head.energy + gradient**2
        weights = head.weights + gradient / jnp.sqrt(energy + 1)
        of_map, of_memory, of_last = ((c != lesson.y).astype(stack.dtype) for c in candidates)
        # Mistakes may be rare, so only a mistake makes the earlier ones fade.
        horizon = jnp.where(of_map + of_memory > 0, LENGTH, jnp.inf)
        surprise = truth - (found.last + found.level)[: self.output_dim]
        return Verdict(
            forecast,
            Softmax(weights, energy, at_least(head.seen, truth)),
            Losses(of_map, of_memory, of_last, horizon),
            surprise,
            surprise,
        )

    def _marks(self, labels: Array) -> Array:
        """(classes, ...): one for the label's class, and zero for the others."""
        classes = lax.broadcasted_iota(labels.dtype, (self.output_dim, *labels.shape), 0)
        return (labels == classes).astype(labels.dtype)

    def _weigh(
        self, skill: Skill[Softmax], found: Clues, answer: Array
    ) -> tuple[Array, tuple[Array, Array, Array], Array, Array]:
        """The forecast, the labels that it was chosen from, the clues and their probabilities."""
        stack, last = stored(self.stack(found, answer)), found.last[: self.output_dim]
        known = skill.head.seen + stack[0] + last > 0
        scores = stored(jnp.where(known, total(skill.head.weights[:, None] * stack, 0), -jnp.inf))
        candidates = answer, place_of_highest(scores), place_of_highest(last)
        odds = exp_at_most_one(scores - take(scores, candidates[1]))
        return _choose(skill.trust, *candidates), candidates, stack, odds / total(odds)


def _choose(trust: Trust, of_map: Array, of_memory: Array, last: Array) -> Array:
    return jnp.where(trust.awake, jnp.where(trust.beats_last, of_memory, last), of_map)

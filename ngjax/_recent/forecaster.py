"""The memory's step, for both kinds of target: look back, forecast, learn, and keep the row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._inputs import Cells
from ngjax._recent import clues, glitches, line, motion, steps, trail, trust
from ngjax._recent.arithmetic import at_most, filled
from ngjax._recent.clues import Clues, Past
from ngjax._recent.glitches import Range
from ngjax._recent.line import Line
from ngjax._recent.motion import Motion
from ngjax._recent.steps import Steps
from ngjax._recent.trail import Trail
from ngjax._recent.trust import Losses, Trust
from ngjax._xla.compiler import in_kernel, rarely, select, stored

Head = TypeVar("Head")
T = TypeVar("T")


class Skill(NamedTuple, Generic[Head]):
    """What the memory learns from a lesson."""

    steps: Steps
    """Of the trail's columns."""
    motion: Motion
    line: Line
    head: Head
    """How the clues are weighed."""
    trust: Trust


class Recent(NamedTuple, Generic[Head]):
    trail: Trail
    seen: Range
    """Of a regression's outcomes."""
    skill: Skill[Head]
    rest: Array
    """Rows until the next lesson."""


class Lesson(NamedTuple):
    x: Array
    """NaN where a cell is missing."""
    y: Array
    answer: Array
    """The map's. Like `y`, it is (D,) amounts or an int32 label."""
    weight: Array
    """Zero for a row that is not to be learned."""


class Verdict(NamedTuple, Generic[Head]):
    forecast: Array
    head: Head
    losses: Losses
    echo: Array
    """What `Clues.echo` should have been, in steps."""
    tilt: Array
    """Likewise."""


@dataclass(frozen=True)
class Forecaster(ABC, Generic[Head]):
    input_dim: int
    output_dim: int
    categories: tuple[int, ...] = ()
    """The inputs that hold codes."""

    classifies: ClassVar[bool] = False
    CLUES: ClassVar[tuple[str, ...]]

    @abstractmethod
    def blank_head(self) -> Head:
        """As NumPy arrays."""

    @abstractmethod
    def outcome(self, lesson: Lesson) -> Array:
        """The `2 * answer_size` numbers that the trail keeps of the targets and the answer."""

    @abstractmethod
    def recall(self, rows: Trail, usual: Steps) -> Past:
        """The series to follow, from the trail's outcomes."""

    @abstractmethod
    def startles(self, recent: Recent[Head], lesson: Lesson) -> Array:
        """Whether the map's error on this row hints at a change, and so cuts a rest short."""

    @abstractmethod
    def stack(self, found: Clues, answer: Array) -> Array:
        """What is weighed, in the order of `CLUES`."""

    @abstractmethod
    def predict(self, recent: Recent[Head], cells: Cells, answer: Array) -> Array:
        """The forecast for a row that may come next: the map's `answer` while the memory rests."""

    @abstractmethod
    def judge(self, skill: Skill[Head], found: Clues, lesson: Lesson) -> Verdict[Head]:
        """Forecast, then learn how to weigh the clues. The skill's steps include this row."""

    @property
    def answer_size(self) -> int:
        return 1 if self.classifies else self.output_dim

    @property
    def outcomes(self) -> slice:
        """The trail's columns that follow the inputs."""
        return slice(self.input_dim, self.input_dim + 2 * self.answer_size)

    def blank(self) -> Recent[Head]:
        d, columns = self.output_dim, self.outcomes.stop
        screened, echoed, trusted = (0, d, ()) if self.classifies else (2 * d, 2 * d, (d,))
        linear = motion.blank(self.input_dim, echoed), line.blank(self.input_dim, d)
        skill = Skill(steps.blank(columns), *linear, self.blank_head(), trust.blank(trusted))
        return Recent(trail.blank(columns), glitches.blank(screened), skill, filled(0))

    def widened(self, recent: Recent[Head]) -> Recent[Head]:
        """The memory of a classifier with fewer classes, with room for this one's."""

        def embed(blank: Array, old: Array) -> Array:
            return jnp.asarray(blank, old.dtype).at[tuple(map(slice, old.shape))].set(old)

        return jax.tree.map(embed, self.blank(), recent)

    def consult(self, recent: Recent[Head], cells: Cells) -> Clues:
        x = self._complete(recent.trail, cells.values, cells.missing)
        return self._look(recent.trail, recent.skill, x)[0]

    def step(self, recent: Recent[Head], lesson: Lesson) -> tuple[Recent[Head], Array]:
        """Forecast a row, then learn it."""
        learns, x = lesson.weight > 0, self._complete(recent.trail, lesson.x, jnp.isnan(lesson.x))
        seen, outcome = recent.seen, self.outcome(lesson).astype(x.dtype)
        if not self.classifies:
            seen, outcome = glitches.screen(seen, outcome, recent.trail.last[self.outcomes])
        row = stored(jnp.concatenate([x, outcome]))
        rows = trail.write(recent.trail, row, learns)

        def study(carry: tuple[Skill[Head], Array, Array]) -> tuple[Skill[Head], Array, Array]:
            skill, forecast = self._learn(rows, carry[0], lesson._replace(x=row[: len(x)]))
            return *select(learns, (skill, skill.trust.rest + 1), carry[:2]), forecast

        idle = recent.skill, recent.rest, lesson.answer
        skill, rest, forecast = _only_if(recent.rest <= 0, study, idle)
        startled = self.startles(recent._replace(skill=skill), lesson)
        rest = jnp.where(learns, jnp.where(startled, 0, rest - 1), rest)
        seen = select(learns, seen, recent.seen)
        return Recent(trail.advance(rows, row, learns), seen, skill, rest), forecast

    def _complete(self, rows: Trail, x: Array, missing: Array) -> Array:
        """A missing cell keeps its last value."""
        return jnp.where(missing, rows.last[: self.input_dim], x)

    def _look(self, rows: Trail, skill: Skill[Head], x: Array) -> tuple[Clues, motion.Guess, Array]:
        inputs, is_code = slice(0, len(x)), np.isin(range(len(x)), self.categories)
        gaps = x[:, None] - trail.read(rows, inputs)
        likeness = clues.compare(gaps, stored(skill.steps.inverse[inputs]), is_code)
        past = self.recall(rows, skill.steps)
        return *clues.gather(past, likeness, skill.motion, skill.line), likeness.offset

    def _learn(self, rows: Trail, skill: Skill[Head], lesson: Lesson) -> tuple[Skill[Head], Array]:
        found, guess, offset = self._look(rows, skill, lesson.x)
        row = jnp.hstack([lesson.x, self.outcome(lesson)], dtype=lesson.x.dtype)
        skill = skill._replace(steps=stored(steps.measure(skill.steps, stored(row - rows.last))))
        verdict, share = self.judge(skill, found, lesson), at_most(lesson.weight, 1)
        skill = skill._replace(
            motion=motion.learn(skill.motion, guess, verdict.echo, share, skill.trust.lessons),
            line=line.learn(skill.line, offset, verdict.tilt, share),
            head=verdict.head,
            trust=stored(trust.score(skill.trust, verdict.losses, lesson.weight)),
        )
        return skill, verdict.forecast


def _only_if(condition: Array, action: Callable[[T], T], carry: T) -> T:
    """On an accelerator, a branch would cost more than the work that it saves."""
    if in_kernel():
        return rarely(condition, action, carry)
    return select(condition, action(carry), carry)

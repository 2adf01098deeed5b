"""What the last rows say about the next: by their age, by their likeness, and by their motion."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ngjax._gaussian.linalg import total
from ngjax._recent import line, motion
from ngjax._recent.arithmetic import sums
from ngjax._recent.line import Line
from ngjax._recent.motion import Guess, Motion
from ngjax._recent.steps import FAR, bounded
from ngjax._recent.trail import LENGTH
from ngjax._xla.compiler import stored

_MEAN_ROWS = 16
"""In a recent mean: few enough that rows past the trail's end would add little."""
_POWER = 4
"""A row twice as far away counts for a sixteenth."""
_NEAREST = 0.1
"""Steps added to each distance, so that an equal row's weight is finite."""

_AGES = np.arange(LENGTH, 0, -1)
_FADING = np.exp(-_AGES / _MEAN_ROWS) / np.exp(-_AGES / _MEAN_ROWS).sum()


class Past(NamedTuple):
    """The series that the memory follows: D targets, then the map's D errors on them.

    A class is a target of 0 or 1.
    """

    series: Array
    """(2 D, LENGTH), oldest first."""
    step: Array | None
    """(2 D,), or None for classes."""
    echoed: Array
    """(2 D or D, LENGTH), in steps: what `motion` is to continue."""


class Likeness(NamedTuple):
    weights: Array
    """(LENGTH,): by nearness, with the same say for each doubling of age."""
    moves: Array
    """(2 N,), in steps: of the inputs, from the last row and from the recent mean."""

    @property
    def offset(self) -> Array:
        return self.moves.reshape(2, -1)[1]


class Clues(NamedTuple):
    """For each of `Past`'s series."""

    last: Array
    level: Array
    """From `last` to the recent mean."""
    nearby: Array
    """From `last` to the mean over rows like this one."""
    echo: Array
    """The next value of `Past.echoed`, in the series' own units."""
    tilt: Array
    """(D,), for the targets alone: from their recent mean to the recent line."""


def compare(gaps: Array, per_step: Array, is_code: np.ndarray) -> Likeness:
    """`gaps` is (N, LENGTH), from each of the last rows to this one.

    No column adds more than `FAR` to a distance, and another level of a category adds just that.
    """
    gaps = bounded(gaps * jnp.where(is_code, FAR, per_step)[:, None])
    distances = stored(total(jnp.abs(gaps), 0)) + _NEAREST
    weights = (len(gaps) / distances) ** _POWER * (1 / _AGES).astype(gaps.dtype)
    moves = jnp.stack(sums((_AGES == 1) * gaps, _FADING.astype(gaps.dtype) * gaps))
    return stored(Likeness(weights, jnp.where(is_code, 0, moves).ravel()))


def gather(past: Past, likeness: Likeness, guide: Motion, recent: Line) -> tuple[Clues, Guess]:
    """In the level, a value `FAR` from the last is from before a jump: the last stands in."""
    guess = motion.guess(guide, likeness.moves, past.echoed)
    last, weights, echo = stored(past.series[:, -1]), likeness.weights, guess.value
    tilt = line.value(recent, likeness.offset)
    offsets = near = past.series - last[:, None]
    if past.step is not None:
        near = jnp.where(jnp.abs(offsets) < FAR * past.step[:, None], offsets, 0)
        echo, tilt = echo * past.step, tilt * past.step[: len(tilt)]
    level, nearby = sums(_FADING.astype(last.dtype) * near, weights * offsets)
    return Clues(last, level, nearby / total(weights), echo, tilt), guess

"""The predictors. Each takes inputs of shape `(..., input_dim)`."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ngjax._api import chunks
from ngjax._api.offsets import offset_swamps_targets, without_loss
from ngjax._engine import intake
from ngjax._engine.arguments import Float64Words, precise, real_numbers, receive
from ngjax._engine.origin import Precise
from ngjax._engine.state import State, require_single
from ngjax._units import Pool, scratch
from ngjax._units.blocked import BlockedPool
from ngjax._units.dense import DensePool
from ngjax._xla.compiler import one_kernel, overwrite, repeat, take
from ngjax._xla.exporting import exportable
from ngjax._xla.platforms import by_platform, runs_on_one_cpu
from ngjax._xla.programs import Program

_CHUNK_NUMBERS = 16_384
"""A longer chunk makes fewer calls for many rows, and more padding for a few."""
_WIDE_BUDGET = 1 << 24
"""Rows times slots times columns that a wide prediction holds at once."""

_Method = Literal["predict", "distribution", "uncertainty", "probabilities", "log_density"]
"""Of a learner. Its forecaster's method of the same name improves the answer for a next row."""
_Results = tuple[Precise | Array, ...]
"""What a method gives, with a regression's means first."""
_GIVE_MEANS = ("predict", "distribution")


@exportable
class Distribution(NamedTuple):
    mean: Array
    variance: Array


@exportable
class Uncertainty(NamedTuple):
    noise: Array
    """The variance of the targets around the true mean."""
    model: Array
    """The variance of the predicted mean, which shrinks with data and grows away from it."""


def predict(state: State, xs: ArrayLike, *, next_row: bool = False) -> Array:
    """A regression's means, or a classifier's labels.

    Args:
        state: One model.
        xs: Inputs of shape `(..., input_dim)`. In the default models a NaN is a missing cell.
        next_row: Whether each row is a candidate for the next in the stream, so that the latest
            rows may help. Leave it off for rows in no order.

    Returns:
        Means of shape `(..., output_dim)`, or labels of shape `(...)`. A row that could not be
        learned, as one with an infinity, gives NaN or the label -1.

    >>> import ngjax, numpy as np
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, _ = ngjax.replay(ngjax.ngnet.init(3, 1), xs, 2 * xs[:, 0])
    >>> round(float(ngjax.predict(state, [0.25, 0, 0])[0]), 1)
    0.5
    >>> ngjax.predict(state, xs[:5], next_row=True).shape
    (5, 1)
    """
    return _answer(state, xs, "predict", next_row)[0]


def predict_distribution(state: State, xs: ArrayLike, *, next_row: bool = False) -> Distribution:
    """A regression's predictive mean and variance.

    Args:
        state: One regression model.
        xs: Inputs of shape `(..., input_dim)`.
        next_row: Whether each row is a candidate for the next in the stream, so that the latest
            rows may help. Leave it off for rows in no order.

    Returns:
        `.mean` and `.variance`, each of shape `(..., output_dim)`.

    >>> import ngjax, numpy as np
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, _ = ngjax.replay(ngjax.ngnet.init(3, 1), xs, 2 * xs[:, 0])
    >>> mean, variance = ngjax.predict_distribution(state, xs[:5])
    >>> mean.shape, bool((variance < 0.01).all())
    ((5, 1), True)
    """
    return Distribution(*_answer(state, xs, "distribution", next_row))


def predict_uncertainty(state: State, xs: ArrayLike) -> Uncertainty:
    """The two parts of a regression's predictive variance.

    Args:
        state: One regression model.
        xs: Inputs of shape `(..., input_dim)`.

    Returns:
        `.noise` and `.model`, each of shape `(..., output_dim)`. They sum to the variance.

    >>> import ngjax, numpy as np
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, _ = ngjax.replay(ngjax.ngnet.init(3, 1), xs, 2 * xs[:, 0])
    >>> near, far = ngjax.predict_uncertainty(state, [[0, 0, 0], [9, 9, 9]]).model
    >>> bool(far[0] > near[0])
    True
    """
    return Uncertainty(*_answer(state, xs, "uncertainty"))


def predict_proba(state: State, xs: ArrayLike, *, next_row: bool = False) -> Array:
    """A classifier's probabilities. The largest is that of `predict`'s label.

    Args:
        state: One classifier.
        xs: Inputs of shape `(..., input_dim)`.
        next_row: Whether each row is a candidate for the next in the stream, so that the latest
            rows may help. Leave it off for rows in no order.

    Returns:
        Probabilities of shape `(..., num_classes)`.

    >>> import ngjax, numpy as np
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, _ = ngjax.replay(ngjax.epnn.init(3, 3), xs, xs[:, 0] > 0)
    >>> (ngjax.predict_proba(state, [0.5, 0, 0]) > 0.9).tolist()
    [False, True, False]
    """
    return _answer(state, xs, "probabilities", next_row)[0]


def input_log_density(state: State, xs: ArrayLike) -> Array:
    """How familiar the inputs are: low where the model has seen nothing alike.

    Args:
        state: One model.
        xs: Inputs of shape `(..., input_dim)`.

    Returns:
        Log densities of shape `(...)`.

    >>> import ngjax, numpy as np
    >>> xs = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    >>> state, _ = ngjax.replay(ngjax.ngnet.init(3, 1), xs, 2 * xs[:, 0])
    >>> near, far = ngjax.input_log_density(state, [[0, 0, 0], [9, 9, 9]])
    >>> bool(far < near)
    True
    """
    return _answer(state, xs, "log_density")[0]


class _Query(NamedTuple):
    method: _Method
    next_row: bool


def _answer(state: State, xs: ArrayLike, method: _Method, next_row: bool = False) -> list[Array]:
    require_single(state)
    query = _Query(method, bool(next_row) and state.learner.takes_tables)
    if not runs_on_one_cpu(state.shared, xs):
        results, swamped = _evaluate(state, receive("xs", xs), None, query=query)
    elif (rows := xs if isinstance(xs, Array) else real_numbers("xs", xs)).ndim < 2:
        results, swamped = _evaluate.at_once(query=query)(state, receive("xs", rows), None)
    else:
        with chunks.cutting(xs):
            results, swamped = _answer_in_chunks(state, real_numbers("xs", rows), query)
    return [without_loss(result, swamped) for result in results]


def _answer_in_chunks(state: State, xs: np.ndarray, query: _Query) -> tuple[_Results, Array | None]:
    """Rows of any number, precision and layout all go to one compiled program."""
    _require_inputs(state, xs.shape)
    rows, parts = xs.reshape(-1, state.input_dim), []
    chunk = _CHUNK_NUMBERS // (state.input_dim + state.output_dim)
    for span in chunks.spans(len(rows), chunk):
        words, count = chunks.padded_words(rows[span], chunk), np.int32(span.stop - span.start)
        results, swamped = _evaluate(state, words, count, query=query)
        parts.append(results)
    results = chunks.joined(parts, len(rows))
    results = jax.tree.map(lambda a: a.reshape(xs.shape[:-1] + a.shape[1:]), results)
    return jax.device_put(results), swamped


def _require_inputs(state: State, shape: tuple[int, ...]) -> None:
    if shape[-1:] != (state.input_dim,):
        raise ValueError(f"xs must have shape (..., {state.input_dim}), got {shape}")


@Program
def _evaluate(
    state: State, xs: Array | Precise | Float64Words, count: Array | None, *, query: _Query
) -> tuple[_Results, Array | None]:
    """The results, and whether their means are swamped by an offset.

    A CPU leaves out the rows past `count`, which are padding.
    """
    values = precise("xs", xs, state.dtype)
    _require_inputs(state, shape := values.high.shape)
    rows = jax.tree.map(lambda part: part.reshape(-1, state.input_dim), values)
    cpu, wide = partial(_row_by_row, query=query), partial(_all_at_once, query=query)
    results = by_platform(cpu, wide, state, rows, count, smooth=True)
    results = jax.tree.map(lambda a: a.reshape(shape[:-1] + a.shape[1:]), results)
    return results, offset_swamps_targets(state) if query.method in _GIVE_MEANS else None


def _row_function(state: State, pool: type[Pool], query: _Query) -> Callable[[Precise], _Results]:
    (memory, origin, _, levels, recent), learner = state.open(pool), state.learner
    targets = origin.point.columns(slice(state.input_dim, None))

    def one_row(raw: Precise) -> _Results:
        good = intake.acceptable(learner, raw)
        cells = intake.cells(learner, raw, origin, levels)
        answer = getattr(learner, query.method)(memory, learner.read(memory, cells))
        if query.next_row:
            answer = getattr(learner.forecaster, query.method)(recent, cells, answer)
        first, *others = jax.tree.leaves(answer)
        if query.method in _GIVE_MEANS and not state.classifies:
            first = targets.plus(first)
        return jax.tree.map(lambda a: jnp.where(good.all(), a, _missing(a)), (first, *others))

    return one_row


def _all_at_once(state: State, xs: Precise, _: Array | None = None, *, query: _Query) -> _Results:
    one_row = _row_function(state, DensePool, query)
    batch = max(1, _WIDE_BUDGET // (state.capacity * state.learner.width))
    rows = xs.high.shape[0]
    if jax.export.is_symbolic_dim(rows) or rows <= batch:
        return jax.vmap(one_row)(xs)
    return lax.map(one_row, xs, batch_size=batch)


def _row_by_row(state: State, xs: Precise, count: Array | None, *, query: _Query) -> _Results:
    def fill(rows: Array, state: State, xs: Precise, results: _Results) -> _Results:
        one_row = _row_function(state, BlockedPool, query)

        def step(row: Array, carry: tuple[_Results, list[Array]]) -> tuple[_Results, list[Array]]:
            results, columns = carry
            x = jax.tree.map(lambda part: take(part, row), xs)
            result, columns = scratch.reusing(columns, lambda: one_row(x))
            write = partial(jax.tree.map, lambda all, one: overwrite(all, (row,), one[None]))
            return write(results, result), columns

        spare = scratch.blank(len(state.kernels), state.dtype, state.learner.targets)
        return repeat(rows, step, (results, spare))[0]

    rows = xs.high.shape[0]
    if rows == 0:
        return _all_at_once(state, xs, query=query)
    blank = _blank_results(state, query.method, rows)
    count = jnp.asarray(rows, jnp.int32) if count is None else count
    return one_kernel(fill, count, state, xs, blank, small=state.is_small)


def _blank_results(state: State, method: _Method, rows: int) -> _Results:
    each = jnp.zeros((rows, state.output_dim), state.dtype)
    means = jnp.zeros(rows, jnp.int32) if state.classifies else Precise(each, each)
    results: dict[_Method, _Results] = {
        "predict": (means,),
        "distribution": (means, each),
        "uncertainty": (each, each),
        "probabilities": (each,),
        "log_density": (each[:, 0],),
    }
    return results[method]


def _missing(like: Array) -> float:
    return jnp.nan if jnp.issubdtype(like.dtype, jnp.floating) else -1

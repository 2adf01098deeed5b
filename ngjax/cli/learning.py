"""Teaching a model one chunk, and recording how well it foresaw the rows."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np

import ngjax
from ngjax._api.baselines import Carry, delayed
from ngjax._api.history import History
from ngjax._api.stepping import answers_while_learning
from ngjax.cli import horizon
from ngjax.cli.chunks import Chunk
from ngjax.cli.models import Model


def checksum(chunk: Chunk, rows: slice, before: int) -> int:
    return zlib.crc32(np.column_stack([chunk.xs[rows], chunk.ys[rows]]).tobytes(), before)


def learn(model: Model, chunk: Chunk, wants_answers: bool) -> tuple[Model, np.ndarray | None]:
    """The model after the chunk, and its forecast of each row in the form of `stepping.answers`."""
    schema, done, ahead = model.schema, model.progress, dict(model.progress.ahead)
    xs, ys, ready = model.arranged(chunk.xs), chunk.ys - chunk.base, chunk.ready
    with ThreadPoolExecutor(1) as worker:  # the two programs compile side by side
        if asks := wants_answers or schema.horizon:
            rows, queries = np.column_stack([xs, ys, ready]), model.arranged(chunk.queries)
            answering = worker.submit(
                answers_while_learning, model.state, rows, queries, next_row=schema.horizon <= 1
            )
        targets = ys[:, 0] if schema.labels is not None else ys
        state, info = ngjax.replay(model.state, xs, targets, ready)
    info = jax.tree.map(np.asarray, info)
    skipped = np.asarray(info.status == ngjax.Status.REJECTED)
    learned, answers = ready & ~skipped, None
    if asks:
        answers = answering.result()
        answers[ngjax.count(model.state).learned + np.cumsum(learned) - learned == 0] = np.nan
        answers[~ready] = np.nan
        if schema.horizon:
            answers, by_map, forecast = _from_afar(ahead, answers, learned, chunk)
            info = ngjax.Info(by_map, info.code, forecast)  # type: ignore[arg-type]
    history = done.history or History(state.classifies, horizon=max(schema.horizon, 1))
    but_one = checksum(chunk, slice(-1), done.checksum)
    progress = replace(
        done,
        rows=chunk.start + chunk.rows,
        checksum=checksum(chunk, slice(-1, None), but_one),
        checksum_but_one=but_one,
        skips=done.skips.plus(skipped, chunk),
        history=history.extended(info, chunk.ys),
        incomplete=done.incomplete + int(np.sum(learned & np.isnan(chunk.xs).any(1))),
        ahead=ahead,
    )
    return Model(state, schema, progress), answers


def _from_afar(
    carry: Carry, answers: np.ndarray, learned: np.ndarray, chunk: Chunk
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers, the map's and the forecasts as made a horizon earlier, unlike `replay`'s."""
    steps = chunk.schema.horizon
    answers = delayed(carry, "answers", answers, steps - 1)
    if chunk.schema.labels is not None:
        labels = np.where(np.isnan(answers[:, 0]), np.nan, answers.argmax(1))
        return answers, labels, labels
    changes = np.where(learned[:, None], chunk.ys - chunk.base, np.nan)
    corrected = horizon.corrected(carry, answers, changes, steps)
    corrected[:, 0] += chunk.base
    return corrected, answers[:, 0] + chunk.base, corrected[:, 0]

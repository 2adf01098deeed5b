"""`ngjax predict`: a stream's rows, each followed by a model's prediction."""

import json
from argparse import Namespace
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np

from ngjax._api.stepping import answers
from ngjax.cli import horizon, models, outputs
from ngjax.cli.chunks import Chunk, Chunks
from ngjax.cli.errors import UsageError, note
from ngjax.cli.models import Model
from ngjax.cli.printing import print_lines, progress_bar
from ngjax.cli.schema import Schema
from ngjax.cli.skips import Skips
from ngjax.cli.tables.stream import stream_of
from ngjax.cli.tables.table import STANDARD


def run(options: Namespace) -> None:
    model = _with_columns(models.load(options.model), options)
    with ThreadPoolExecutor(1) as worker:  # it fetches the program while the table is opened
        program = worker.submit(answers, model.state, np.zeros((0, model.state.input_dim)))
        rows, skips = _write(model, program, options)
    if options.output in (None, STANDARD):
        if skips.rows:
            note(f"rows with no prediction: {skips}")
    elif options.json:
        facts = {"output": str(options.output), "rows": rows, "skipped": asdict(skips)}
        print(json.dumps(facts, indent=1))
    else:
        print_lines({"wrote": f"{rows:,} rows to {options.output}", "skipped": str(skips)})


def _write(model: Model, program: Future[np.ndarray], options: Namespace) -> tuple[int, Skips]:
    schema, rows, skips = model.schema, 0, Skips()
    added = outputs.prediction_names(schema)
    outputs.check(options.output, [*options.files, options.model], added[0])
    with (
        stream_of(options, schema.sources) as stream,
        outputs.writer(stream, added, options) as write,
        progress_bar(stream.rows) as advance,
    ):
        for chunk in Chunks(schema, stream, options.skip_unreadable, False, originals=True):
            program.result()
            found = _answers(model, chunk)
            write(chunk.originals + outputs.predictions(found, schema, options.coverage))
            unanswered = np.isnan(found.reshape(chunk.rows, -1)[:, 0])
            rows, skips = rows + chunk.rows, skips.plus(unanswered & chunk.ready, chunk)
            advance(chunk.rows)
    return rows, skips


def _answers(model: Model, chunk: Chunk) -> np.ndarray:
    found = answers(model.state, model.arranged(chunk.xs))
    if model.schema.learns_change:
        found = horizon.settled(model.progress.ahead, found)
        found[:, 0] += chunk.base
    found[~chunk.ready] = np.nan
    return found


def _with_columns(model: Model, options: Namespace) -> Model:
    schema, features = model.schema, options.features or []
    if schema.inputs and features:
        raise UsageError(f"{options.model} knows its columns by name: leave out --features")
    if not schema.inputs:
        if len(features) != model.state.input_dim:
            raise UsageError(
                f"{options.model} has no column names: pass its {model.state.input_dim} inputs, "
                "in order, to --features"
            )
        schema = Schema.of_numbers(features, schema.targets, schema.labels)
    return replace(model, schema=schema.in_dialect(options.missing, options.decimal_comma))

"""Streams as they are recorded, under default settings in float32."""

from dataclasses import replace
from functools import cache

import chex
import jax
import numpy as np
import pytest
from models import DEFAULT, EPNN, INPUTS, MODELS, ROWS, replayed

import ngjax
from ngjax._engine.arguments import precise, receive
from ngjax._engine.counts import to_words

defaults = pytest.mark.parametrize("model", [DEFAULT, EPNN], ids=lambda model: model.name)

pytestmark = pytest.mark.usefixtures("optimised")

COLUMNS = {
    "constant": lambda xs: xs * [1, 1, 0] + [0, 0, 7.3],
    "duplicated": lambda xs: xs[:, [0, 1, 0]],
    "collinear": lambda xs: xs @ [[1, 0, 2], [0, 1, -3], [0, 0, 0]] + [0, 0, 5],
    "scales apart by 1e9": lambda xs: xs * [1e-4, 1e5, 1],
    "scales of 1e9": lambda xs: xs * [1e9, 1, 1e-9],
    "seconds since 1970": lambda xs: xs + np.array([1.7e9, 0, 0]),
    "nanoseconds since 1970": lambda xs: (xs * [1e9, 1e6, 1e3] + [1.7e18, 0, 0]).astype(np.int64),
}


def empty(model):
    return model.init(capacity=256)


def error_after(model, xs, ys, columns=lambda xs: xs):
    test_xs, test_ys = model.stream(seed=1)
    state = replayed(empty(model), columns(xs), ys)
    return model.error(state, columns(test_xs), test_ys)


@cache
def clean_error(model):
    return error_after(model, *model.stream())


@defaults
def test_the_clean_stream_is_learned(model):
    assert clean_error(model) < 0.15


@defaults
@pytest.mark.parametrize("kind", COLUMNS)
def test_awkward_columns(model, kind):
    assert error_after(model, *model.stream(), COLUMNS[kind]) < 2 * clean_error(model)


@defaults
@pytest.mark.parametrize("row", [0, 1, 2, 10, 2000])
@pytest.mark.parametrize("wild", [9999.0, -1e15])
def test_a_lone_wild_value(model, row, wild):
    for column in range(2 if model.classifies else 3):
        table = np.column_stack(model.stream())
        table[row, [0, 1, INPUTS][column]] = wild
        assert error_after(model, table[:, :INPUTS], table[:, INPUTS]) < 2 * clean_error(model)


@defaults
def test_missing_and_infinite_cells(model):
    table = np.column_stack(model.stream())
    rng = np.random.default_rng(0)
    holes = rng.random(table.shape) < 0.03
    table[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
    assert error_after(model, table[:, :INPUTS], table[:, INPUTS]) < 2 * clean_error(model)


@defaults
@pytest.mark.parametrize("key", [0, 1, INPUTS], ids=["first input", "second input", "target"])
def test_a_sorted_stream(model, key):
    xs, ys = model.stream()
    order = np.column_stack([xs, ys])[:, key].argsort(kind="stable")
    assert error_after(model, xs[order], ys[order]) < 2 * clean_error(model)


@defaults
@pytest.mark.parametrize("when", [0, ROWS])
def test_a_sensor_that_idles_for_a_million_rows(model, when):
    repeats = np.ones(ROWS, int)
    repeats[min(when, ROWS - 1)] = 1_000_000
    xs, ys = (np.repeat(column, repeats, axis=0) for column in model.stream())
    assert error_after(model, xs, ys) < (2 if model.classifies else 1.25) * clean_error(model)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("age", [2**24, 2**30, 2**31, 2**40])
def test_counting_and_learning_go_on_past_any_age(model, age):
    state = replayed(empty(model), *model.stream())
    counts = ngjax.count(state)._replace(learned=age - 1000)
    state = replayed(replace(state, counters=to_words(counts)), *model.stream(seed=2))
    assert ngjax.count(state).learned == age - 1000 + ROWS
    assert model.error(state, *model.stream(seed=1)) < 1.1 * clean_error(model)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("rows", [1, ROWS])
def test_a_constant_target_is_predicted_from_one_row_on(model, rows):
    xs, _ = model.stream()
    state = replayed(empty(model), xs[:rows], np.full(rows, 2.0))
    assert model.error(state, xs, np.full(ROWS, 2.0)) < 1e-6


@defaults
def test_no_rows(model):
    state, info = ngjax.replay(empty(model), np.zeros((0, INPUTS)), np.zeros(0))
    chex.assert_trees_all_equal(state, empty(model))
    assert len(info.prediction) == len(info.status) == 0


def test_a_target_with_a_large_offset_keeps_its_signal():
    (xs, ys), (test_xs, test_ys) = DEFAULT.stream(), DEFAULT.stream(seed=1)
    state, info = ngjax.replay(empty(DEFAULT), xs, ys + 1.7e9, np.ones(ROWS, bool))
    assert DEFAULT.error(state, test_xs, test_ys + 1.7e9) < 1.1 * clean_error(DEFAULT)
    assert np.std(info.prediction[2000:, 0] - ys[2000:]) < 2 * clean_error(DEFAULT)
    assert isinstance(ngjax.predict(replayed(empty(DEFAULT), xs, ys), xs), jax.Array)


def test_float64_and_integers_survive_the_cast():
    rng = np.random.default_rng(0)
    doubles = np.append(rng.normal(size=999) * 10.0 ** rng.uniform(-18, 18, 999), 0.0)
    integers = rng.integers(-(2**31), 2**31, 1000, np.int32)
    for values in (doubles, doubles[::-1], doubles.astype(">f8"), jax.numpy.asarray(integers)):
        high, low = precise("x", receive("x", values), np.dtype(np.float32))
        np.testing.assert_allclose(np.float64(high) + np.float64(low), values, rtol=2e-14)

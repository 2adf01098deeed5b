"""What every model promises."""

import subprocess
import sys
from functools import cache, partial
from operator import itemgetter

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from models import (
    CAPACITY,
    DEFAULT,
    EPNN,
    INPUTS,
    MODELS,
    PAPER,
    ROWS,
    assert_close,
    replayed,
)

import ngjax
from ngjax import Status, ngnet
from ngjax._api import chunks, learning
from ngjax._engine import driver
from ngjax._engine.arguments import receive

ALL = np.ones(ROWS, bool)
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
regressions = pytest.mark.parametrize("model", [PAPER, DEFAULT], ids=lambda model: model.name)


@cache
def trained(model):
    return ngjax.replay(model.init(), *model.stream(), ALL)


def eventful_stream(model, seed):
    """A region is seen once and left, then the function changes, and some rows are bad."""
    xs, ys = model.stream(seed)
    xs[40:43] += 30
    xs[200, 2] += 3000 * (model == DEFAULT)  # a stray
    xs[ROWS // 2 :, :2] = xs[ROWS // 2 :, 1::-1]
    xs[[0, 700], 1] = np.inf
    return xs, ys


@cache
def solo_run(model, seed):
    return ngjax.replay(model.init(20, np.float64), *eventful_stream(model, seed), ALL)


def learned(state):
    """What a model holds, less whatever its free slots were left with."""
    units, active, *shared = jax.device_get(state.unpack())
    return jax.tree.map(lambda field: field[active], units), np.flatnonzero(active), shared


def assert_same_run(first, second):
    assert_close(learned(first[0]), learned(second[0]), 1e-6)
    assert ngjax.count(first[0]) == ngjax.count(second[0])
    assert_close(first[1].prediction, second[1].prediction, 1e-6)
    np.testing.assert_array_equal(first[1].code, second[1].code)


@every_model
def test_any_length_or_type_of_rows_shares_one_program_and_its_results(model):
    xs, ys = (np.resize(column, (30_000, *column.shape[1:])) for column in model.stream())
    mask = np.arange(len(xs)) % 9_000 < 100  # rows in several chunks, and padding at their ends
    state, info = ngjax.replay(model.init(), xs, ys, mask)
    programs = learning._teach_map.jitted()._cache_size()
    dense, dense_info = ngjax.replay(model.init(), xs[mask].tolist(), ys[mask].reshape(-1))
    chex.assert_trees_all_equal(state, dense)
    chex.assert_trees_all_equal(jax.tree.map(lambda field: field[mask], info), dense_info)
    assert (info.status[~mask] == ngjax.Status.PADDING).all()
    assert (np.diff(info.num_units)[~mask[1:]] == 0).all()
    on_device = jnp.asarray(xs[:3]), jnp.asarray(ys[:3])
    with jax.transfer_guard("disallow"):
        state, _ = ngjax.replay(state, *on_device)
    assert ngjax.count(state).learned == 403
    assert learning._teach_map.jitted()._cache_size() == programs


@every_model
@pytest.mark.usefixtures("x64")
def test_replay_equals_a_scan_of_update(model):
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(n=1)
    def scan(state, xs, ys):
        return jax.lax.scan(lambda state, row: ngjax.update(state, *row), state, (xs, ys))

    fired = 0
    for seed in range(4):
        expected = solo_run(model, seed)
        assert_same_run(scan(model.init(20, np.float64), *eventful_stream(model, seed)), expected)
        fired += np.array(ngjax.count(expected[0])[-4:])
    assert fired.all(), "the streams must make all four manipulations fire"


@every_model
@pytest.mark.usefixtures("x64")
def test_lanes_equal_solo_runs_in_nested_vmap_and_shard_map(model):
    xs, ys = map(np.stack, zip(*(eventful_stream(model, seed) for seed in range(4)), strict=True))
    lengths = np.array([ROWS, ROWS, 1234, 0])
    mask = np.arange(ROWS) < lengths[:, None]
    empty = model.init(20, np.float64)

    @jax.jit
    @jax.shard_map(
        mesh=jax.make_mesh((2,), ("lanes",), (jax.sharding.AxisType.Auto,)),
        in_specs=jax.P("lanes"),
        out_specs=jax.P("lanes"),
    )
    @jax.vmap
    @jax.vmap
    def run(xs, ys, mask):
        state, info = ngjax.replay(empty, xs, ys, mask)
        return state, info, ngjax.predict(state, xs[1:9])

    results = jax.device_get(run(*(a.reshape(2, 2, *a.shape[1:]) for a in (xs, ys, mask))))
    for lane in range(4):
        *ours, predictions = jax.tree.map(itemgetter(divmod(lane, 2)), results)
        solo = ngjax.replay(empty, xs[lane], ys[lane], mask[lane])
        assert_same_run(ours, solo)
        assert_close(predictions, ngjax.predict(solo[0], xs[lane, 1:9]), 1e-6)
    np.testing.assert_array_equal(ngjax.count(results[0]).learned, [[ROWS - 2] * 2, [1232, 0]])


@every_model
@pytest.mark.usefixtures("x64")
def test_the_accelerator_program_equals_the_cpu_one(model):
    wide = jax.jit(partial(learning._learn_many, wide=True))
    empty = model.init(20, np.float64)
    arrays, (prediction, code, _), _ = wide(empty, *eventful_stream(model, 0), ALL)
    info = ngjax.Info(prediction if model.classifies else prediction.high, code)
    assert_same_run((learning.with_arrays(empty, arrays), info), solo_run(model, 0))


@pytest.mark.parametrize("model", [DEFAULT, EPNN], ids=lambda model: model.name)
@pytest.mark.usefixtures("x64")
def test_so_does_its_short_term_memory_as_a_program_of_its_own(model):
    empty, (xs, ys) = model.init(20, np.float64), eventful_stream(model, 0)
    length = learning.chunk_length(empty)
    ys = ys if model.classifies else ys.reshape(ROWS, -1)
    words = (chunks.padded_words(column, length) for column in (xs, ys))
    arrays, log = learning._teach_map(empty, *words, None, chunks.padded(ALL, length, np.float64))
    wide = jax.jit(partial(driver.teach_memory, wide=True))
    state, (_, _, forecast) = wide(learning.with_arrays(empty, arrays), log)
    expected, info = solo_run(model, 0)
    assert_close(learned(state), learned(expected), 1e-6)
    assert_close((forecast if model.classifies else forecast.high)[:ROWS], info.forecast, 1e-6)


@every_model
def test_programs_lower_for_cuda_and_tpu_without_callbacks_or_float64(model):
    def program(state, xs, ys):
        state, info = ngjax.replay(state, xs, ys)
        spread = ngjax.predict_proba if model.classifies else ngjax.predict_distribution
        answers = [ask(state, xs) for ask in (ngjax.predict, spread, ngjax.input_log_density)]
        return state, info, answers

    arguments = model.init(), np.zeros((64, INPUTS), np.float32), np.zeros(64, np.float32)
    text = jax.export.export(jax.jit(program), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "stablehlo.while" in text
    assert not [word for word in ("f64>", "custom_call", "xla_cpu") if word in text]  # no callback


@every_model
def test_chunks_and_padding_change_nothing(model):
    xs, ys = model.stream()
    state = model.init()
    for part in np.split(np.arange(ROWS), [1, 2, 1000]):
        state = replayed(state, xs[part], ys[part])
    chex.assert_trees_all_equal(state, trained(model)[0])

    mask = np.random.default_rng(0).random(ROWS) < 0.5
    holey, info = ngjax.replay(model.init(), np.where(mask[:, None], xs, np.nan), ys, mask)
    chex.assert_trees_all_equal(holey, replayed(model.init(), xs[mask], ys[mask]))
    assert (info.status[~mask] == Status.PADDING).all()
    assert info.num_units[-1] == ngjax.num_units(holey)


@every_model
def test_spare_capacity_changes_nothing_and_grow_keeps_the_model(model):
    (xs, ys), row = model.stream(), np.arange(ROWS)
    small, expected = ngjax.replay(model.init(), xs, ys, row < 400)
    assert ngjax.count(small).full == 0
    chex.assert_trees_all_equal(learned(ngjax.grow(small, 200)), learned(small))
    half, _ = ngjax.replay(model.init(), xs, ys, row < 300)
    large, info = ngjax.replay(ngjax.grow(half, 200), xs, ys, (row >= 300) & (row < 400))
    assert ngjax.count(large) == ngjax.count(small)
    assert_close(info.prediction[300:], expected.prediction[300:], 1e-4)
    with pytest.raises(ValueError, match=f"capacity must be an integer from {CAPACITY}"):
        ngjax.grow(small, 8)


@every_model
def test_update_predicts_first_and_keeps_the_structure_and_its_arguments(model):
    state = model.init()
    xs, ys = model.stream()
    _, expected = trained(model)
    for row in range(200):
        before, copy = state, jax.device_get(state)
        state, info = ngjax.update(state, xs[row], ys[row])
        assert_close(info.prediction, ngjax.predict(before, xs[row]), 1e-4)
        assert_close(info.prediction, expected.prediction[row], 1e-4)
        assert info.code == expected.code[row]
        chex.assert_trees_all_equal(before, copy)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, model.init())


@every_model
def test_info_adds_up_to_the_counts(model):
    state, info = trained(model)
    counts = ngjax.check(state)
    assert counts.learned == ROWS
    assert all(leaf.shape[0] == ROWS for leaf in jax.tree.leaves(info))
    assert 0 < info.produced.sum() <= counts.produced
    for name in ("deleted", "split", "merged"):
        assert getattr(info, name).any() == (getattr(counts, name) > 0)
    size = counts.produced + counts.split - counts.deleted - counts.merged
    assert size == ngjax.num_units(state) == state.active.sum() == info.num_units[-1]


@every_model
@pytest.mark.parametrize("rows_before", [0, 1, ROWS])
def test_bad_rows_leave_the_model_bit_identical_and_are_counted(model, rows_before):
    xs, ys = model.stream()
    state, _ = ngjax.replay(model.init(), xs, ys, np.arange(ROWS) < rows_before)
    xs[0, 0], xs[1, 1], xs[2, 2], xs[3, 0] = -np.inf, np.inf, -1e30, 1e300
    ys[4:8] = (3, -1, 0.5, np.nan) if model.classifies else (np.nan, np.inf, -np.inf, 1e25)
    after, info = ngjax.replay(state, xs, ys, np.arange(ROWS) < 8)
    chex.assert_trees_all_equal(after.unpack(), state.unpack())
    assert (info.status[:8] == Status.REJECTED).all()
    assert np.isfinite(info.prediction).all()
    with pytest.raises(ngjax.RowsLostError, match=r"^8 of .* rows were skipped.*mask them"):
        ngjax.check(after)
    unanswerable = ngjax.predict(state, xs)[:4]
    assert (unanswerable == -1).all() if model.classifies else np.isnan(unanswerable).all()


@every_model
@pytest.mark.usefixtures("x64")
def test_a_full_model_keeps_learning_and_counts_it(model):
    rng = np.random.default_rng(0)
    xs, ys = model.stream()
    places = 10.0 * rng.integers(0, 40, (ROWS, 1))  # more clusters than units
    ys = places[:, 0] % 3 if model.classifies else ys + np.sin(places[:, 0])
    state, info = ngjax.replay(model.init(20, np.float64), xs + places * [0, 0, 1], ys, ALL)
    counts = ngjax.count(state)
    assert counts.learned == ROWS
    assert counts.full == (info.status == Status.FULL).sum() > 0
    assert info.num_units.max() <= 20
    if model == PAPER:
        with pytest.warns(UserWarning, match="ngjax.grow"):
            ngjax.check(state)


@every_model
def test_predictors_take_any_leading_shape_and_are_finite_when_empty(model):
    xs = np.random.default_rng(0).uniform(-1, 1, (2, 5, INPUTS))
    xs[1, 4] = 1e6
    for state in (model.init(), trained(model)[0]):
        prediction, density = ngjax.predict(state, xs), ngjax.input_log_density(state, xs)
        chex.assert_shape(
            [prediction, density], [(2, 5) if model.classifies else (2, 5, 1), (2, 5)]
        )
        if model.classifies:
            spread = ngjax.predict_proba(state, xs)
            assert_close(spread.sum(-1), np.ones((2, 5)), 1e-5)
            np.testing.assert_array_equal(spread.argmax(-1), prediction)
        else:
            mean, spread = ngjax.predict_distribution(state, xs)
            assert_close(mean, prediction, 1e-5)
            assert (spread > 0).all()
        chex.assert_tree_all_finite((prediction, density, spread))
    assert density[1, 4] < density[0].min() - 10
    assert ngjax.predict(state, xs[:0]).shape[:2] == (0, 5)


@regressions
@pytest.mark.usefixtures("x64")
def test_predictions_have_finite_and_correct_derivatives(model):
    state, x = solo_run(model, 0)[0], np.array([0.2, -0.3, 0.1])
    steps = 1e-6 * np.eye(INPUTS)
    expected = (ngjax.predict(state, x + steps) - ngjax.predict(state, x - steps)).T / 2e-6
    jacobian = jax.jit(jax.jacrev(ngjax.predict, argnums=1))
    assert_close(jacobian(state, x), expected, 1e-5)
    for where in (x, 1e9 * x):
        chex.assert_tree_all_finite(
            [jacobian(s, where) for s in (state, model.init(20, np.float64))]
        )


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_sharded_inputs_need_no_shard_map(kind):
    mesh = jax.make_mesh((2,), ("rows",), (getattr(jax.sharding.AxisType, kind),))
    state, xs = trained(PAPER)[0], PAPER.stream(rows=8)[0].astype(np.float32)
    sharded = jax.device_put(xs, jax.NamedSharding(mesh, jax.P("rows")))
    by_lane = jax.jit(jax.vmap(partial(ngjax.predict, state)))
    for predictions in (ngjax.predict(state, sharded), by_lane(sharded)):
        assert_close(np.asarray(predictions), ngjax.predict(state, xs), 1e-6)


@every_model
def test_a_float32_model_stays_so_under_a_callers_strict_64_bit_settings(model):
    state, (xs, ys) = model.init(), model.stream()
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        after, _ = jax.eval_shape(ngjax.replay, state, xs, ys)
        assert jax.eval_shape(ngjax.input_log_density, state, xs).dtype == np.float32
    chex.assert_trees_all_equal_shapes_and_dtypes(after, state)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_buffer_can_be_filled_again_as_soon_as_a_call_returns(dtype):
    buffer = np.zeros((5, INPUTS), dtype)
    (received,) = jax.tree.leaves(receive("xs", buffer))
    assert not np.shares_memory(received, buffer)


def test_learning_refuses_to_be_differentiated():
    def loss(x):
        return ngjax.update(PAPER.init(), x, 1.0)[1].prediction[0]

    with pytest.raises(TypeError, match="stop_gradient"):
        jax.grad(loss)(jnp.ones(INPUTS))


def test_vmap_sweeps_hyperparameters_without_compiling_again():
    xs, ys = PAPER.stream(rows=300)
    chex.clear_trace_counter()

    @jax.jit
    @jax.vmap
    @chex.assert_max_traces(n=1)
    def size(produce):
        config = ngnet.Config.paper(produce=produce, delete=None, split=None, merge=None)
        return ngjax.num_units(ngjax.replay(PAPER.init(config=config), xs, ys)[0])

    sizes = size(jnp.array([0.0, 0.01, 0.05]))
    assert 1 == sizes[0] < sizes[1] < sizes[2]
    np.testing.assert_array_equal(size(jnp.array([0.05, 0.01, 0.0])), sizes[::-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: ngjax.update(s, np.zeros(4), 0.0), r"x must have shape \(3,\), got \(4,\)"),
        (
            lambda s: ngjax.update(s, np.zeros(3), [0, 0]),
            r"y must have shape \(1,\) or \(\), got \(2,\)",
        ),
        (
            lambda s: ngjax.replay(s, np.zeros(3), [0]),
            r"xs must have shape \(rows, 3\), got \(3,\)",
        ),
        (
            lambda s: ngjax.replay(s, np.zeros((2, 3)), [0]),
            r"ys must have shape \(2, 1\) or \(2,\), got \(1,\)",
        ),
        (
            lambda s: ngjax.replay(s, np.zeros((2, 3)), [0, 0], [True]),
            r"mask must have shape \(2,\)",
        ),
        (lambda s: ngjax.replay(s, np.zeros((2, 3)), [0, 0], [0, 1]), "mask must be boolean"),
        (
            lambda s: ngjax.predict(s, np.zeros((3, 2))),
            r"xs must have shape \(..., 3\), got \(3, 2\)",
        ),
        (lambda s: ngjax.predict(s, ["a", "b", "c"]), "xs must be an array of real numbers"),
        (lambda s: ngjax.predict_proba(s, np.zeros(3)), "needs a classifier"),
        (lambda s: jax.jit(ngjax.predict_proba)(s, np.zeros((0, 3))), "needs a classifier"),
        (lambda s: ngjax.predict_distribution(EPNN.init(), np.zeros(3)), "needs a regression"),
        (lambda s: ngjax.update((s, None), np.zeros(3), 0), "state must come from ngnet.init"),
        (lambda s: ngjax.predict(jax.tree.map(lambda a: a[None], s), np.zeros(3)), "use jax.vmap"),
        (lambda s: ngnet.init(0, 1), "input_dim must be an integer from 1"),
        (
            lambda s: ngnet.init(2, 1, capacity=10**9),
            "capacity must be an integer from 1 to 65,536",
        ),
        (
            lambda s: ngnet.init(4000, 1, config=ngnet.Config(widest=4000)),
            "past the limit of 1 GiB",
        ),
        (lambda s: ngnet.init(2, 1, dtype=np.float64), "jax_enable_x64"),
        (
            lambda s: ngnet.init(2, 1, config=ngnet.Config.paper(a=np.ones(2))),
            "a must be one number",
        ),
    ],
)
def test_mistakes_are_named_at_once(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(PAPER.init())


def test_importing_changes_no_setting_and_loads_no_extra():
    program = """
import os, sys, jax
before = dict(jax.config.values), dict(os.environ)
import ngjax
assert (dict(jax.config.values), dict(os.environ)) == before
assert not {"matplotlib", "duckdb", "pandas", "sklearn", "river", "tqdm"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0

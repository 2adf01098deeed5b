"""Keeping compiled programs between runs."""

import os
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np
import pytest
from commands import ROOT
from models import DEFAULT, INPUTS, MODELS, PAPER, assert_close

import ngjax
from ngjax import ngnet
from ngjax._api import learning
from ngjax._engine import state as state_module
from ngjax._xla import executables, programs, records, release
from ngjax._xla import program_key as keys
from ngjax._xla.at_once import as_one_kernel
from ngjax._xla.program_key import UnknownCodeError, program_key
from ngjax._xla.store import Store

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def noise(seed, size=1000):
    return np.random.default_rng(seed).bytes(size)


@posix
def test_entries_are_private_and_one_that_others_could_write_is_ignored(tmp_path):
    store = Store(tmp_path / "programs")
    store.write("a", b"code")
    (path,) = store.folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (store.folder, path)] == [0o700, 0o600]
    assert store.read("a") == b"code"
    path.chmod(0o620)
    assert store.read("a") is None


def test_no_damage_to_an_entry_is_taken_for_a_program(tmp_path):
    store = Store(tmp_path)
    store.write("a", noise(0, 40))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert store.read("a") is None
    path.write_bytes(whole)
    path.rename(path.with_stem("b"))
    assert store.read("b") is None


def test_the_entry_used_longest_ago_makes_way(tmp_path):
    store = Store(tmp_path, max_bytes=3500)
    (tmp_path / "notes.txt").write_bytes(noise(9, 5000))
    for age, key in enumerate("abc"):
        store.write(key, noise(age))
        os.utime(tmp_path / f"{key}.program", (age, age))
    store.read("a")
    store.write("d", noise(3))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c", "d", "notes"]


def test_concurrent_users_get_a_whole_entry_or_none(tmp_path):
    store = Store(tmp_path, max_bytes=250_000)

    def use(turn):
        store.write(str(turn % 4), noise(turn % 4, 100_000))
        return store.read(str(turn % 3)) in (None, noise(turn % 3, 100_000))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(100)))
    assert 0 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= store.max_bytes


def test_the_key_follows_whatever_changes_a_program(monkeypatch, tmp_path):
    def key(state=None):
        keys._installation.cache_clear()
        return program_key(jax.tree.structure(state or PAPER.init()))

    seen = [key(), key(PAPER.init(capacity=95)), key(ngnet.init(INPUTS, 1, levels={0: 3}))]
    assert key(PAPER.init(config=ngnet.Config.paper(produce=0.5))) == seen[0]
    seen.append(key(PAPER.init(config=ngnet.Config.paper(merge=None))))
    with jax.enable_x64():
        seen.append(key())
    source = tmp_path / "ngjax" / "a.py"
    source.parent.mkdir()
    source.write_text("1")
    with monkeypatch.context() as patch:
        for change in (
            lambda: patch.setenv("XLA_FLAGS", "--xla_cpu_max_isa=AVX"),
            lambda: patch.setattr(keys, "_processor", lambda: "another"),
            lambda: patch.setattr(keys.jaxlib.version, "__version__", "another"),
            lambda: patch.setattr(keys, "_PACKAGE", source.parent),
            lambda: source.write_text("2"),
        ):
            change()
            seen.append(key())
    assert len(set(seen)) == len(seen)
    assert key() == seen[0]


@pytest.mark.parametrize("function", [lambda step: 0.5, noise])
def test_a_users_function_has_no_key_since_its_code_may_change(function):
    with pytest.raises(UnknownCodeError):
        program_key(jax.tree.structure(PAPER.init(config=ngnet.Config.paper(schedule=function))))


@pytest.fixture
def keep_in(monkeypatch):
    monkeypatch.setattr(programs, "_store", None)
    return ngjax.keep_programs


def test_a_folder_that_cannot_be_written_costs_only_time(keep_in, tmp_path):
    (tmp_path / "file").touch()
    keep_in(tmp_path / "file")
    assert ngjax.num_units(PAPER.init()) == 0


def test_a_kept_program_for_one_row_takes_other_types_and_devices(keep_in, tmp_path):
    xs, ys = PAPER.stream(rows=50)
    state = ngjax.replay(PAPER.init(), xs, ys)[0]
    expected = ngjax.predict(state, np.ones(INPUTS))
    folder = keep_in(tmp_path)
    elsewhere = jax.device_put(state, jax.devices()[1])
    for model, dtype in ((state, "f4"), (state, "i4"), (elsewhere, "f4"), (state, "f4")):
        prediction = ngjax.predict(model, jax.numpy.ones(INPUTS, dtype))
        np.testing.assert_allclose(prediction, expected, rtol=1e-5)
        assert prediction.device == model.shared.device
    assert any(folder.iterdir())


def test_a_loaded_program_is_loaded_once_and_gives_ordinary_arrays(keep_in, tmp_path, monkeypatch):
    keep_in(tmp_path)
    jax.config.update("jax_enable_compilation_cache", False)  # its programs cannot be kept
    try:
        state, loads, load = PAPER.init(capacity=70), [], executables.loaded
        ngjax.grow(state, 70)
        monkeypatch.setattr(state_module._repack_compiled, "_compiled", {})
        monkeypatch.setattr(executables, "loaded", lambda *a: loads.append(load(*a)) or loads[-1])
        parts = state.unpack()
        states = [state := state.repack(parts) for _ in range(3)]
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    assert len(loads) == 1
    assert loads[0] is not None
    fresh = PAPER.init(capacity=70)
    assert jax.typeof(states[-1].shared) == jax.typeof(fresh.shared)
    jax.eval_shape(lambda state: jax.lax.scan(lambda *_: (fresh, 0), state, length=1), state)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_the_program_for_one_row_learns_what_replay_does(model):
    xs, ys = model.stream(rows=150)
    state = model.init()
    for x, y in zip(xs, ys, strict=True):
        (expected, _), (state, _) = ngjax.replay(state, x[None], y[None]), ngjax.update(state, x, y)
        assert_close(ngjax.predict(state, xs), ngjax.predict(expected, xs), 1e-3)
    assert not records._is_registered, "the process's other programs must not pay for the pass"


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_replays_second_program_is_compiled_once_and_before_the_first_has_run(
    is_kept, keep_in, tmp_path, monkeypatch
):
    keep_in(tmp_path if is_kept else "")
    lowered, before_run, real = [], [], learning.with_arrays

    def listen(event, _, **facts):
        if event.endswith("jaxpr_to_mlir_module_duration") and "_teach" in facts["fun_name"]:
            lowered.append(facts["fun_name"])

    monkeypatch.setattr(learning, "with_arrays", lambda *a: before_run.extend(lowered) or real(*a))
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        ngjax.replay(PAPER.init(capacity=91 + is_kept), *PAPER.stream(rows=20))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert lowered == before_run == ["jit(_teach_map)", "jit(_teach_memory)"]


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_setting_too_large_for_float32_reaches_that_program_as_an_infinity():
    xs, ys = DEFAULT.stream(rows=100)
    state = DEFAULT.init()
    state = replace(state, config=replace(state.config, memory=1e300))
    for x, y in zip(xs, ys, strict=True):
        state, _ = ngjax.update(state, x, y)
    assert np.isfinite(state.statistics).all()


@pytest.mark.skipif(not release.TAKES_PASSES, reason="this JAX takes no pass")
def test_the_pass_shares_equal_reducers_and_wraps_constants():
    def function(values):
        count = jax.lax.while_loop(lambda n: n < values[0], lambda n: n + 1, 0.5)
        return count, values.sum(), (values**2).reshape(2, -1).sum(0), values.max()

    values = np.arange(3, 9, dtype=np.float32)
    before = jax.jit(function).lower(values).compile().as_text()
    try:
        after = jax.jit(as_one_kernel(function)).lower(values).compile()
    finally:
        records.withdraw()
    reducers = [
        set(re.findall(r"reduce\(.*to_apply=(%[\w.]+)", p)) for p in (before, after.as_text())
    ]
    assert [*map(len, reducers)] == [3, 2]
    assert "wrapped_constant" in after.as_text()
    assert_close(after(values), function(values), 0)


def test_a_later_process_traces_nothing_and_mends_a_damaged_entry(tmp_path):
    program = """
import sys, ngjax
from ngjax._xla.programs import Program
ngjax.keep_programs()
if sys.argv[1] == "kept":
    Program.jitted = None
assert ngjax.num_units(ngjax.ngnet.init(3, 1)) == 0
"""
    variables = {name: os.environ[name] for name in os.environ if "COMPILATION_CACHE" not in name}
    variables |= {"NGJAX_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}

    def run(*modes):
        commands = ([sys.executable, "-c", program, mode] for mode in modes)
        processes = [subprocess.Popen(command, env=variables) for command in commands]
        return [process.wait() for process in processes]

    assert run("first", "first") == [0, 0]
    (entry,) = (tmp_path / "programs").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert run("mending") + run("kept") == [0, 0]

"""What makes the loop fast, read from the compiled program, and what each release is asked for."""

import re
import runpy

import jax
import jaxlib.version
import numpy as np
import pytest
from jax.experimental.serialize_executable import serialize
from models import INPUTS, MODELS, PAPER, assert_close

import ngjax
from experiments.speed.program import operations, replay_programs
from ngjax import epnn, ngnet
from ngjax._xla import release

LARGE = {
    "many units": lambda: ngnet.init(8, 2, 1024),
    "many inputs": lambda: ngnet.init(100, 1),
    "many kernels and inputs": lambda: epnn.init(21, 5, 1024),
}
where_fused = pytest.mark.skipif(not release.IS_TESTED, reason="this JAX gets no fused loop")


def dispatched_in_loops(program):
    """The operations that the runtime starts one by one, again and again."""
    looped = (each for each in operations(program) if each.loops)
    return [each for each in looped if not any(outer.is_kernel for outer in each.within)]


def copies_in_loops(program, *shapes):
    copies = (each for each in operations(program) if each.kind == "copy" and each.loops)
    return [each.type for each in copies if each.shape in shapes]


def assert_fast(state):
    compiled, of_memory = replay_programs(state)
    assert not dispatched_in_loops(of_memory.as_text())
    program = compiled.as_text()
    assert any(each.loops > 2 for each in operations(program))
    dispatched = dispatched_in_loops(program)
    assert sum(each.is_kernel for each in dispatched) <= 2, "the rows, and the review"
    assert all(each.loops == 1 for each in dispatched), "these run for each review, not each row"
    assert len(dispatched) < 16
    # XLA may yet break a kernel up, which shows only in the number of pieces of machine code.
    outside = [each for each in operations(program) if not any(o.is_kernel for o in each.within)]
    assert len(set(re.findall(rb"[\w.-]+_kernel_module", serialize(compiled)[0]))) <= len(outside)
    assert not copies_in_loops(program, state.kernels.shape, state.statistics.shape)


@where_fused
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_the_rows_are_one_kernel_that_never_copies_the_units(model):
    assert_fast(model.init())


@pytest.mark.slow
@where_fused
@pytest.mark.parametrize("name", LARGE)
def test_so_are_those_of_a_large_model(name):
    assert_fast(LARGE[name]())


def test_a_copy_in_a_loop_is_noticed():
    def swap(first, second):
        return jax.lax.while_loop(lambda c: c[0][0] < c[1][0], lambda c: c[::-1], (first, second))

    table = np.zeros(100, np.float32)
    assert copies_in_loops(jax.jit(swap).lower(table, table).compile().as_text(), table.shape)


@pytest.mark.parametrize(
    ("jax_version", "jaxlib_version", "is_tested", "fuses_any_loop"),
    [
        ("0.10.0", "0.10.0", True, False),
        ("0.12.0.1", "0.12.0", True, False),
        ("0.12.1", "0.12.0.1", True, False),
        ("0.12.1", "0.12.1", True, True),
        ("0.99.0.dev20270101", "0.12.1", False, False),
        ("1.0.0", "1.0.0", False, False),
    ],
)
def test_the_version_of_jaxlib_decides_what_xla_is_asked_for(
    jax_version, jaxlib_version, is_tested, fuses_any_loop, monkeypatch
):
    monkeypatch.setattr(jax.version, "__version__", jax_version)
    monkeypatch.setattr(jaxlib.version, "__version__", jaxlib_version)
    found = runpy.run_path(release.__file__)
    assert (found["IS_TESTED"], found["FUSES_ANY_LOOP"]) == (is_tested, fuses_any_loop)


def test_a_newer_release_gets_no_internal_attribute_and_the_same_results(monkeypatch):
    xs, ys = PAPER.stream(rows=200)
    expected = ngjax.replay(PAPER.init(), xs, ys)[1].prediction
    monkeypatch.setattr(release, "IS_TESTED", False)
    monkeypatch.setattr(release, "FUSES_ANY_LOOP", False)
    state = PAPER.init(capacity=97)  # a shape that nothing has traced
    assert_close(ngjax.replay(state, xs, ys)[1].prediction, expected, 1e-3)
    assert len(dispatched_in_loops(replay_programs(state)[0].as_text())) > 16
    asked = jax.jit(ngjax.predict).lower(state, np.zeros((5, INPUTS))).as_text()
    assert "xla_cpu" not in asked
    assert "inlineable" not in asked

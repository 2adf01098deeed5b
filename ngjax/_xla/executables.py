"""From a jitted function to machine code, and from that to bytes and back."""

import copyreg
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered, Wrapped

from ngjax._xla.at_once import WithIdleCallback

Meanwhile = Callable[[Any], object] | None
"""Work for the time of a compilation. It gets the program's `blank_results`."""


def compiled(
    jitted: Wrapped,
    args: tuple[object, ...],
    static: dict[str, object],
    meanwhile: Meanwhile = None,
) -> Compiled:
    """On another thread. XLA would leave this one's heap in scraps, which slows every call."""
    lowered = _lowered(jitted, args, static)
    with ThreadPoolExecutor(1) as worker:
        try:
            compiling = worker.submit(lowered.compile)
        except RuntimeError:  # no thread can start while Python exits
            return lowered.compile()
        if meanwhile:
            meanwhile(blank_results(lowered))
        return compiling.result()


def blank_results(lowered: Lowered) -> Any:
    return jax.tree.map(lambda result: np.zeros(result.shape, result.dtype), lowered.out_info)


def _lowered(jitted: Wrapped, args: tuple[object, ...], static: dict[str, object]) -> Lowered:
    return jitted.lower(*args, **static)


# CPython maps and unmaps its stack in small pieces, and tracing crosses their edges so often that
# it takes half as long again. One frame this large brings a piece with room for all the others.
_lowered.__code__ = _lowered.__code__.replace(co_stacksize=1 << 15)


def loaded(content: bytes | None, at_once: bool = False) -> Compiled | None:
    if content:
        device = jax.local_devices()[0]
        backend = WithIdleCallback(device.client) if at_once else device.client
        with suppress(Exception):  # whatever XLA dislikes about it, compiling is the remedy
            code, inputs, outputs = pickle.loads(content)
            return deserialize_and_load(code, inputs, outputs, backend, [device])  # type: ignore
    return None


def serialised(program: Compiled, args: tuple[object, ...]) -> bytes | None:
    with suppress(Exception):  # not every backend can serialise every program
        content = pickle.dumps(serialize(program))
        if not jax.config.values["jax_compilation_cache_dir"]:
            return content
        # A program that came from JAX's own cache loses its machine code, which only a run shows.
        if copy := loaded(content):
            jax.block_until_ready(copy(*args))
            return content
    return None


def _usual_layout() -> object:
    return getattr(ShapedArray((), np.dtype("float32")), "layout", None)


# JAX 0.12 compares layouts by identity, so a copy would give a loaded program's results a type of
# their own, which `lax.scan` refuses.
if type(_usual_layout()).__name__ == "AutoLayoutSingleton":
    copyreg.pickle(type(_usual_layout()), lambda _: (_usual_layout, ()))

"""What the installed XLA can be asked for. It comes with jaxlib, which may be older than jax.

The attributes used here are internal to XLA, and a release that reads them differently may abort
the process. So one that is newer than `NEWEST_TESTED` gets none: it is slower, and correct.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import jax
import jax.version
import jaxlib.version

P = ParamSpec("P")
T = TypeVar("T")

NEWEST_TESTED = (0, 12, 2)
"""Raise it once the tests, the slow ones included, pass on a new release."""


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


JAXLIB = _numbers(jaxlib.version.__version__)
IS_TESTED = max(JAXLIB, _numbers(jax.version.__version__)) <= NEWEST_TESTED
FUSES_ANY_LOOP = IS_TESTED and JAXLIB >= (0, 12, 1)
"""Earlier releases abort on an unused argument of a fused loop, and refuse a large operation."""
TAKES_PASSES = IS_TESTED and min(JAXLIB, _numbers(jax.version.__version__)) >= (0, 10, 2)

_unthreaded = jax.make_user_context(False)  # unlike a ContextVar, a key of JAX's caches of traces


def tuned(function: Callable[P, T]) -> tuple[Callable[P, T], dict[str, str | int]]:
    """`function` for an outermost `jit`, and the compiler options that it then needs."""
    if not IS_TESTED or jax.default_backend() != "cpu":
        return function, {}
    # The second pass makes kernels within ours, which only take longer to compile.
    passes = ["cpu-parallel-task-assigner", "small-while-loop-hoisting"]
    if FUSES_ANY_LOOP:  # these two add a twentieth to its time to compile, and learn no faster
        passes += ["while-loop-invariant-code-motion", "reshape-mover"]
    options: dict[str, str | int] = {
        "xla_disable_hlo_passes": ",".join(passes),
        "xla_cpu_prefer_vector_width": 512,
    }
    if not jax.config.read("jax_disable_most_optimizations"):
        # Higher levels take longer over a fused loop, which then runs no faster.
        options["xla_backend_optimization_level"] = 2 if FUSES_ANY_LOOP else 1

    @wraps(function)
    def unthreaded(*args: P.args, **kwargs: P.kwargs) -> T:
        with _unthreaded(True):
            return function(*args, **kwargs)

    return unthreaded, options


def is_unthreaded() -> bool:
    """Whether the program being traced will have no operation spread over threads."""
    return _unthreaded.value


def not_inlined(function: Callable[P, T]) -> Callable[P, T]:
    """`function` as a call that XLA keeps whole."""
    return _with_attributes(function, inlineable="false")


def fused(function: Callable[P, T]) -> Callable[P, T]:
    """`function` as one piece of machine code, with no dispatch between its operations."""
    return _with_attributes(function, inlineable="false", xla_cpu_small_call="true")


def _with_attributes(function: Callable[P, T], **attributes: str) -> Callable[P, T]:
    if not IS_TESTED:
        return function
    try:
        from jax.experimental.xla_metadata import xla_metadata_call  # type: ignore
    except ImportError:  # JAX 0.10
        from jax.experimental.scheduling_groups import xla_metadata_call  # type: ignore
    return xla_metadata_call(function, **attributes)

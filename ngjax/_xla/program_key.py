"""A name for a compiled program that changes whenever the program could, found without tracing."""

import dataclasses
import hashlib
import os
import platform
import re
import sys
from enum import Enum
from functools import cache
from pathlib import Path
from types import FunctionType

import jax
import jaxlib.version
import numpy as np

_PACKAGE = Path(__file__).parent.parent
_IDLE = re.compile("_cache|_log_|traceback")
"""Among JAX's settings, those that do not change what a program computes."""
_VARYING_CPU_FACTS = ("mhz", "bogomips")


class UnknownCodeError(Exception):
    """The program depends on something that the package's source does not fix."""


def program_key(*parts: object) -> str:
    """The key for these functions, pytree structures and plain values, on this installation."""
    settings = sorted(item for item in jax.config.values.items() if not _IDLE.search(item[0]))
    device = jax.devices()[0]
    backend = device.device_kind, device.client.platform_version, jax.device_count()
    facts = _describe(parts), _installation(), settings, backend, os.environ.get("XLA_FLAGS")
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _describe(value: object) -> object:
    """`value` in a form whose `repr` is the same in every process, and tells it from any other."""
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.dtype):
        return value
    if isinstance(value, type | FunctionType):
        ours = value.__module__.partition(".")[0] in (_PACKAGE.name, "builtins")
        if ours and "<" not in value.__qualname__:  # a closure or a lambda has no name of its own
            return value.__module__, value.__qualname__
    elif isinstance(value, jax.tree_util.PyTreeDef):
        return _describe((value.node_data(), value.children()))
    elif isinstance(value, tuple | list):
        return _describe(type(value)), [*map(_describe, value)]
    elif isinstance(value, Enum):
        return _describe(type(value)), value.name
    elif dataclasses.is_dataclass(value):
        fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return _describe((type(value), fields))
    raise UnknownCodeError


@cache
def _installation() -> tuple[object, ...]:
    source = hashlib.sha256()
    paths = sorted(_PACKAGE.rglob("*.py"))
    if not paths:  # installed without its source
        raise UnknownCodeError
    for path in paths:
        content = path.read_bytes()
        source.update(repr((path.parts[len(_PACKAGE.parts) :], len(content))).encode() + content)
    versions = sys.version, jax.__version__, jaxlib.version.__version__, np.__version__
    return source.hexdigest(), versions, _processor()


def _processor() -> tuple[object, ...]:
    """Machines that share a home folder must not run each other's machine code."""
    if sys.platform != "linux":
        return platform.uname()
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].lower().splitlines()
    facts = [line for line in first_core if not any(word in line for word in _VARYING_CPU_FACTS)]
    return platform.machine(), facts, len(os.sched_getaffinity(0))

"""Running a short program on the caller's thread.

JAX hands a CPU program to another thread, and waking two threads takes longer than learning a row.
It makes an exception for a program with a host callback, even one that is never called. XLA
in turn spreads a program's operations over threads, unless they are one kernel.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import jaxpr_as_fun
from jaxlib.xla_client import Client, DeviceList

from ngjax._xla import records
from ngjax._xla.compiler import one_kernel
from ngjax._xla.fusable import can_be_fused

T = TypeVar("T")


def as_one_kernel(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, whose keyword arguments are static, in one piece if XLA can make it so."""

    @wraps(function)
    def call(*args: object, **static: object) -> T:
        records.register()
        program, results = jax.make_jaxpr(partial(function, **static), return_shape=True)(*args)

        def run(rows: Array, *leaves: Array) -> tuple[list[Array], Array]:
            return jaxpr_as_fun(program)(*leaves), rows

        leaves, fits = jax.tree.leaves(args), can_be_fused(program.jaxpr)
        outputs, _ = one_kernel(run, jnp.int32(1), *leaves, small=fits)
        return jax.tree.unflatten(jax.tree.structure(results), outputs)

    call.__name__ += f"_{records.MARK}"
    return call


def _never_called() -> None:
    raise AssertionError


def with_idle_callback(function: Callable[..., T]) -> Callable[..., T]:
    """`function` with a callback that JAX registers and XLA then removes."""

    @wraps(function)
    def call(*args: object, **static: object) -> T:
        (*rest, last), structure = jax.tree.flatten(function(*args, **static))
        unused = jax.pure_callback(_never_called, last)  # type: ignore[arg-type]
        return jax.tree.unflatten(structure, [*rest, jnp.where(False, unused, last)])

    return call


class WithIdleCallback:
    """A backend that adds the callback as it loads a program: one that has it cannot be saved."""

    def __init__(self, backend: Client) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> object:
        return getattr(self._backend, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._backend

    def __hash__(self) -> int:
        return hash(self._backend)

    def deserialize_executable(self, content: bytes, executable_devices: DeviceList) -> object:
        load = self._backend.deserialize_executable
        return load(content, executable_devices, None, [_never_called])

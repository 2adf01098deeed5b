"""Everything that is written for XLA's sake rather than the mathematics'.

XLA:CPU dispatches each operation of a loop separately, which costs more than our arithmetic,
unless the whole loop is one kernel. Such a kernel cannot hold LAPACK calls, sorts, scatters,
callbacks, or the library kernels that XLA picks for matrix products and large reductions.
`gaussian.linalg` and the unit pools supply what the models need instead.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce, wraps
from typing import Literal, ParamSpec, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ngjax._xla import release

P = ParamSpec("P")
T = TypeVar("T")
Scope = Literal["outside", "kernel", "alone"]

LIBRARY_SIZE = 1024
"""XLA hands no reduction of fewer numbers to a library."""
_UNSIGNED = {"allow_negative_indices": False}
_HEAVY_BYTES = 63 * 1024
_scope: ContextVar[Scope] = ContextVar("scope", default="outside")


class Runner(Protocol):
    def __call__(self, function: Callable[..., T], rows: Array, /, *args: object) -> T: ...


def take(array: Array, index: Array | int) -> Array:
    """`array[index]`, without the code that wraps a negative index."""
    return window(array, (index,), (1, *array.shape[1:]))[0]


def window(array: Array, start: Sequence[Array | int], shape: Sequence[int]) -> Array:
    """The part of `array` with this shape at `start`, which is padded with zeros."""
    corner = _corner(array, start)
    return _hidden(array, lambda: lax.dynamic_slice(array, corner, shape, **_UNSIGNED))


def overwrite(array: Array, start: Sequence[Array | int], part: Array) -> Array:
    """`array` with `part`, of the same rank, written at `start`."""
    corner = _corner(array, start)
    return _hidden(array, lambda: lax.dynamic_update_slice(array, part, corner, **_UNSIGNED))


def _hidden(array: Array, access: Callable[[], Array]) -> Array:
    """Put an access to a large array in a call of its own.

    With several cores, JAX 0.12 breaks up a kernel that has two independent operations on large
    arrays side by side, however little of them they touch. That makes a row ten times slower.
    """
    return alone(access) if is_read_apart(array) else access()


def is_read_apart(array: Array) -> bool:
    """Whether a `window` of this array is a copy."""
    heavy = (
        jax.export.is_symbolic_dim(array.size) or array.size * array.dtype.itemsize > _HEAVY_BYTES
    )
    return heavy and release.FUSES_ANY_LOOP and _scope.get() == "kernel"


def alone(compute: Callable[[], T]) -> T:
    """`finished`, for a few operations that may read large arrays freely."""

    def inside() -> T:
        with _within("alone"):
            return compute()

    return finished(inside)


@contextmanager
def _within(scope: Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def in_kernel() -> bool:
    return _scope.get() != "outside"


def traced_once(function: Callable[P, T]) -> Callable[P, T]:
    """For a function of arrays that a program calls often. XLA still writes each call out."""
    jitted = jax.jit(lambda _, *args, **kwargs: function(*args, **kwargs), static_argnums=0)
    return wraps(function)(lambda *args, **kwargs: jitted(_scope.get(), *args, **kwargs))


def _corner(array: Array, start: Sequence[Array | int]) -> list[ArrayLike]:
    return [*map(_as_index, start), *[np.int32(0)] * (array.ndim - len(start))]


def _as_index(index: Array | int) -> ArrayLike:
    return np.int32(index) if isinstance(index, int) else lax.convert_element_type(index, np.int32)


def repeat(count: Array | int, body: Callable[[Array, T], T], carry: T) -> T:
    """`lax.fori_loop` from zero, with an int32 index whatever the default precision."""
    if isinstance(count, int) and not in_kernel():  # only a static bound can be differentiated
        return lax.fori_loop(np.int32(0), np.int32(count), body, carry)
    return lax.fori_loop(np.int32(0), jnp.int32(count), body, carry)


def select(condition: Array, new: T, old: T) -> T:
    """`jnp.where` over two pytrees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), new, old)


def reduced(
    combine: Callable[[Array, Array], Array], values: Array, neutral: float, axes: Sequence[int]
) -> Array:
    """`lax.reduce`, in a form that XLA never hands to a library kernel."""

    def disguised(first: Array, second: Array) -> Array:
        return jnp.where(second == neutral, first, combine(first, second))

    reducer = combine if values.size < LIBRARY_SIZE else disguised
    return lax.reduce(values, np.array(neutral, values.dtype), reducer, axes)


@jax.custom_batching.custom_vmap
def any_lane(condition: Array) -> Array:
    """Under `vmap`, whether the condition holds in any lane: a branch on it stays a branch."""
    return condition


@any_lane.def_vmap
def _any_of_lanes(size: int, batched: Sequence[bool], condition: Array) -> tuple[Array, bool]:
    return any_lane(condition.any(0)), False


def when(condition: Array, action: Callable[[T], T], carry: T) -> T:
    """Apply `action` if `condition` holds. Under `vmap` it runs only if some lane's does."""
    if _scope.get() != "outside":
        return lax.cond(condition, action, _unchanged, carry)
    return lax.cond(
        any_lane(condition), lambda old: select(condition, action(old), old), _unchanged, carry
    )


def rarely(condition: Array, action: Callable[[T], T], carry: T) -> T:
    """`when`, in a form for which XLA:CPU never copies the carry."""
    if _scope.get() == "outside":
        return when(condition, action, carry)
    done = jnp.zeros_like(condition)
    return lax.while_loop(lambda c: c[0], lambda c: (done, action(c[1])), (condition, carry))[1]


def finished(compute: Callable[[], T]) -> T:
    """`compute()`, complete before any of its results is used.

    Otherwise XLA may fuse a read of a table into a later write to it, and copy the whole table
    to keep the two apart.
    """
    if _scope.get() != "kernel":
        return compute()
    return release.not_inlined(compute)()


def stored(values: T) -> T:
    """The same values, computed once. XLA otherwise repeats cheap arithmetic in each use."""
    return release.not_inlined(_unchanged)(values) if _scope.get() == "kernel" else values


def _unchanged(values: T) -> T:
    return values


def depending_on(arrays: object, count: Array) -> Array:
    """The same `count`, which is not negative, made to seem to depend on these arrays."""
    firsts = [
        lax.convert_element_type(lax.slice(a, (0,) * a.ndim, (1,) * a.ndim), bool).reshape(())
        for a in jax.tree.leaves(arrays)
        if a.size != 0
    ]
    return jnp.maximum(count, -jnp.int32(reduce(lax.bitwise_and, firsts)))


def one_kernel(function: Callable[..., T], rows: Array, *args: object, small: bool) -> T:
    """`function(rows, *args)` as one CPU kernel: a loop over `rows` that closes over no array.

    Before jaxlib 0.12.1 that is done only if its operations are all `small`: XLA spreads a large
    one over threads, and then fails to compile the kernel.
    """
    with _within("kernel"):
        if release.FUSES_ANY_LOOP:
            return release.fused(function)(rows, *args)
        if not small:
            return function(rows, *args)

        def using_all(rows: Array, args: tuple[object, ...]) -> T:
            return function(finished(lambda: depending_on(args, rows)), *args)

        # An unused argument aborts the process. So each is used, and none can be a constant.
        return release.fused(using_all)(*lax.optimization_barrier((rows, args)))


def several_kernels(function: Callable[..., T], rows: Array, *args: object, small: bool) -> T:
    """`function(rows, *args, run=...)`, where `run` makes `one_kernel` of each loop that it gets.

    LLVM takes each kernel on a thread of its own, and its time grows faster than a kernel's size.
    """
    with _within("kernel"):
        return function(rows, *args, run=partial(one_kernel, small=small))


def in_place(function: Callable[..., T], rows: Array, *args: object) -> T:
    """The `Runner` that leaves a loop among its caller's operations."""
    return function(rows, *args)

"""`jax.jit` for the package's own functions, with the result kept between runs if asked.

JAX's own cache is keyed on the lowered program, so each run would still trace and lower it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Generic, TypeVar

import jax
import platformdirs
from jax.stages import Compiled, Wrapped

from ngjax._xla import executables, records, release
from ngjax._xla.at_once import as_one_kernel, with_idle_callback
from ngjax._xla.executables import Meanwhile
from ngjax._xla.platforms import is_untransformed
from ngjax._xla.program_key import UnknownCodeError, program_key
from ngjax._xla.store import Store

T = TypeVar("T")
Args = tuple[object, ...]
Static = dict[str, object]

_store: Store | None = None


def keep_programs(folder: str | os.PathLike[str] | None = None) -> Path | None:
    """From now on, keep compiled programs on disk, so that later processes start at once.

    It covers ngjax's functions when they are called directly, rather than inside `jit`.

    Args:
        folder: Where to keep them. The default is the environment's `NGJAX_CACHE_DIR`, or else
            `ngjax` in the user's cache folder. An empty name turns keeping off.

    Returns:
        The folder that holds the programs, which may be deleted at any time, or None.

    >>> import ngjax
    >>> ngjax.keep_programs("cache").parts[-2:]
    ('cache', 'programs')
    >>> ngjax.keep_programs("")
    """
    global _store
    if folder is None:
        folder = os.environ.get("NGJAX_CACHE_DIR", platformdirs.user_cache_dir("ngjax", False))
    _store = Store(Path(os.path.expanduser(folder)).absolute() / "programs") if folder else None
    return _store.folder if _store else None


@contextmanager
def keeping_programs() -> Iterator[None]:
    """`keep_programs`, for a block."""
    global _store
    before = _store
    keep_programs()
    try:
        yield
    finally:
        _store = before


class Program(Generic[T]):
    """A decorator like `jax.jit`, for a function at the top of one of the package's modules.

    Positional arguments are traced, and keyword arguments are static.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        update_wrapper(self, function)
        self._function = function
        code = function.__code__
        self._static = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        self._nested = jax.jit(function, static_argnames=self._static)
        self._direct: dict[tuple[bool, ...], Wrapped] = {}
        self._compiled: dict[object, Compiled | None] = {}
        self._seen: set[object] = set()
        self.at_once = cache(self._at_once)
        """From the static arguments, the program on the caller's thread: see `runs_on_one_cpu`."""

    def __call__(self, *args: object, **static: object) -> T:
        if not is_untransformed():
            return self._nested(*args, **static)
        return self._ready(args, static)(*args)

    def prepare(self, *args: object, meanwhile: Meanwhile = None) -> Callable[..., T]:
        """The program for a direct call with arguments like these, compiled if need be."""
        return self._ready(args, {}, meanwhile)

    def _at_once(self, **static: object) -> Callable[..., T]:
        if not release.IS_TESTED:
            return partial(self, **static)
        bound = update_wrapper(partial(self._function, **static), self._function, ["__name__"])
        short, is_new = _jitted(bound, at_once=True, calls_back=True), True
        latest: dict[object, Compiled] = {}  # by structure alone: finding the types is slow

        def call(*args: object) -> T:
            nonlocal is_new
            try:
                if store := _store:
                    structure = jax.tree.structure(args)
                    with suppress(KeyError, TypeError, ValueError):  # other types or devices
                        return latest[structure](*args)
                    if kept := self._kept(store, args, static, at_once=True):
                        latest[structure] = kept
                        return kept(*args)
                if is_new:
                    _compile_ahead(short, args, {})
                    is_new = False
                return short(*args)
            finally:
                records.withdraw()

        return call

    def _ready(self, args: Args, static: Static, meanwhile: Meanwhile = None) -> Callable[..., T]:
        if kept := _store and self._kept(_store, args, static, False, meanwhile):
            return kept
        jitted, form = self.jitted(), (jax.tree.structure(args), *static.values())
        if form not in self._seen:
            _compile_ahead(jitted, args, static, meanwhile)
            self._seen.add(form)
        return partial(jitted, **static)

    def jitted(self, at_once: bool = False) -> Wrapped:
        """For a direct call. JAX takes no compiler options in a `jit` within another."""
        variant = at_once, jax.config.read("jax_disable_most_optimizations")
        if variant not in self._direct:
            self._direct[variant] = _jitted(self._function, at_once, static=self._static)
        return self._direct[variant]

    def _kept(
        self, store: Store, args: Args, static: Static, at_once: bool, meanwhile: Meanwhile = None
    ) -> Compiled | None:
        leaves, structure = jax.tree.flatten(args)
        if not _runs_on_first_device(leaves):
            return None
        types = _types(leaves)
        call = store, at_once, structure, types, *static.items(), jax.config.read("jax_enable_x64")
        with suppress(KeyError):
            return self._compiled[call]
        fetched = self._fetch(store, args, static, at_once, meanwhile)
        return self._compiled.setdefault(call, fetched)

    def _fetch(
        self, store: Store, args: Args, static: Static, at_once: bool, meanwhile: Meanwhile = None
    ) -> Compiled | None:
        """From the store, or else into it."""
        leaves, structure = jax.tree.flatten(args)
        try:
            key = program_key(self._function, structure, _types(leaves), [*static.items()], at_once)
        except (UnknownCodeError, OSError):
            return None
        if compiled := executables.loaded(store.read(key), at_once):
            return compiled
        compiled = executables.compiled(self.jitted(at_once), args, static, meanwhile)
        if content := executables.serialised(compiled, args):
            store.write(key, content)
        return executables.loaded(content, at_once) if at_once else compiled


def _jitted(
    function: Callable[..., T], at_once: bool, calls_back: bool = False, static: Sequence[str] = ()
) -> Wrapped:
    """A program that `calls_back` cannot be saved: a kept one gets its callback as it loads."""
    function, options = release.tuned(as_one_kernel(function) if at_once else function)
    function = with_idle_callback(function) if calls_back else function
    return jax.jit(function, static_argnames=static, compiler_options=options)


def _compile_ahead(
    jitted: Wrapped, args: Args, static: Static, meanwhile: Meanwhile = None
) -> None:
    """As `executables` does. The call then finds the result."""
    if not jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        executables.compiled(jitted, args, static, meanwhile)


def _types(leaves: list[object]) -> tuple[object, ...]:
    return tuple((t.shape, t.dtype, t.weak_type) for t in map(jax.typeof, leaves))


def _runs_on_first_device(leaves: list[object]) -> bool:
    settings = jax.config
    if settings.jax_disable_jit or settings.jax_default_device:  # type: ignore[attr-defined]
        return False
    devices = {leaf.device for leaf in leaves if isinstance(leaf, jax.Array)}  # or their shardings
    return devices <= {jax.local_devices()[0]} and jax.sharding.get_abstract_mesh().empty

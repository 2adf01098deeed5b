"""The model file: a zip of a JSON header and named NumPy arrays. See docs/file-format.md."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.tree_util import KeyPath

from ngjax._api.files import PathLike, replacing
from ngjax._api.migration import NEW_IN_VERSION_3, from_version_1
from ngjax._engine.counts import Counts, from_words, to_words
from ngjax._engine.settings import Settings
from ngjax._engine.state import MAX_BYTES, State, create, require_single

FORMAT_VERSION = 3
MAX_HEADER_BYTES = 1 << 24
_HEADER = "ngjax.json"
_FIELDS = {"discount": "schedule"}
"""Functions whose keyword is not the name of their field."""

Json = dict[str, Any]
Function = Callable[..., object]


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


def save(path: PathLike, state: State, metadata: Mapping[str, object] | None = None) -> None:
    """Write one model atomically.

    Args:
        path: The file to write or replace.
        state: One model. Functions in its settings are not saved: see `load`.
        metadata: Anything that JSON can hold, which `load_metadata` gives back.

    >>> import ngjax
    >>> ngjax.save("model.ngjax", ngjax.ngnet.init(3, 1), {"site": "north"})
    >>> ngjax.load("model.ngjax").input_dim, ngjax.load_metadata("model.ngjax")
    (3, {'site': 'north'})
    """
    require_single(state)
    state = jax.device_get(state)
    config = state.config
    numbers = {name: getattr(config, name) for name in config.field_names(leaves=True)}
    choices = {name: getattr(config, name) for name in config.field_names(leaves=False)}
    header = {
        "format_version": FORMAT_VERSION,
        "kind": config.kind,
        "input_dim": state.input_dim,
        "output_dim": state.output_dim,
        "capacity": state.capacity,
        "levels": list(state.levels.items()),
        "dtype": state.dtype.name,
        "config": jax.tree.map(float, numbers)
        | {name: value for name, value in choices.items() if not callable(value)},
        "functions": [name for name, value in choices.items() if callable(value)],
        "counts": from_words(state.counters)._asdict(),
        "metadata": dict(metadata or {}),
    }
    text = json.dumps(header, indent=1)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"metadata must be under {MAX_HEADER_BYTES:,} bytes, got {len(text):,}")
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(_entry(_HEADER), text)
        for key, array in jax.tree.leaves_with_path(state.unpack()):
            with archive.open(_entry(_member(key)), "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load(path: PathLike, **functions: Function | None) -> State:
    """Read a model that `save` wrote, in this or any earlier release.

    Args:
        path: The file.
        **functions: A file holds no code, so pass again each function that was in the model's
            settings, under the name that it had there: `load(path, discount=schedule)`.

    Raises:
        ModelFileError: The file is damaged or no model, or the functions are not its own.

    >>> import ngjax
    >>> def schedule(row):
    ...     return 1 - 1 / (row + 10)
    >>> config = ngjax.ngnet.Config.paper(discount=schedule)
    >>> ngjax.save("model.ngjax", ngjax.ngnet.init(3, 1, config=config))
    >>> ngjax.load("model.ngjax", discount=schedule).input_dim
    3
    """
    with _opened(path) as (archive, header):
        needed = ["schedule"] if header.get("needs_schedule") else header.get("functions", [])
        settings = header["config"] | _functions(path, needed, functions)
        kind, migrates = _kind(path, header["kind"]), header["format_version"] == 1
        config = kind(**(kind.from_version_1(settings) if migrates else settings))
        shape = header["input_dim"], header["output_dim"], header["capacity"]
        if header["dtype"] == "float64" and not jax.config.read("jax_enable_x64"):
            raise ModelFileError(
                f'{path} is a float64 model: call jax.config.update("jax_enable_x64", True) first'
            )
        empty = create(config, *shape, header["dtype"], dict(header.get("levels", ())))
        empty = replace(empty, counters=to_words(Counts(**header["counts"])))
        if migrates:
            return from_version_1(empty, _members(archive))

        def read(key: KeyPath, like: np.ndarray) -> np.ndarray:
            name = _member(key)
            if header["format_version"] == 2 and name.removesuffix(".npy") in NEW_IN_VERSION_3:
                return like
            if archive.getinfo(name).file_size > like.size * like.dtype.itemsize + 1024:
                raise ValueError(f"{name} is too large")
            array = _array(archive, name)
            if (array.shape, array.dtype) != (like.shape, like.dtype):
                raise ValueError(f"{name} has the wrong shape or type")
            return array

        return empty.repack(jax.tree.map_with_path(read, jax.device_get(empty).unpack()))


def _kind(path: PathLike, name: str) -> type[Settings]:
    if name not in Settings.kinds:
        raise ModelFileError(
            f"{path} is not an ngjax model of a known kind: if {name!r} is a configuration class "
            "of your own, import it first"
        )
    return Settings.kinds[name]


def _functions(
    path: PathLike, needed: list[str], given: Mapping[str, Function | None]
) -> dict[str, Function]:
    """The caller's functions by their fields' names, if they are just those that the file lacks."""
    functions = {_FIELDS.get(name, name): f for name, f in given.items() if f is not None}
    keywords = {field: keyword for keyword, field in _FIELDS.items()}
    if missing := [keywords.get(name, name) for name in needed if name not in functions]:
        raise ModelFileError(
            f"{path} was trained with functions, which a file cannot hold: pass them again as "
            f"load(path, {', '.join(f'{name}=...' for name in missing)})"
        )
    for name, function in functions.items():
        keyword = keywords.get(name, name)
        if name not in needed:
            raise ModelFileError(f"{path} was not trained with a function {keyword}: leave it out")
        if not callable(function):
            raise ModelFileError(f"{path} needs {keyword} to be a function, got {function!r}")
    return functions


def _members(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Every array, by its name without the ending."""
    entries = [entry for entry in archive.infolist() if entry.filename != _HEADER]
    if sum(entry.file_size for entry in entries) > 2 * MAX_BYTES:
        raise ValueError("its arrays are too large")
    return {
        entry.filename.removesuffix(".npy"): _array(archive, entry.filename) for entry in entries
    }


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def load_metadata(path: PathLike) -> Json:
    """The metadata that was saved with a model, without reading its arrays. See `save`."""
    with _opened(path) as (_, header):
        return dict(header["metadata"])


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, Json]]:
    """Open a model file, and report whatever is wrong inside it as a `ModelFileError`."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if _HEADER not in archive.namelist():
                    raise ModelFileError(f"{path} is not an ngjax model: it has no {_HEADER}")
                with archive.open(_HEADER) as member:
                    header = json.loads(member.read(MAX_HEADER_BYTES))
                if header["format_version"] > FORMAT_VERSION:
                    raise ModelFileError(
                        f"{path} has format version {header['format_version']}, newer than the "
                        f"{FORMAT_VERSION} that this release reads: upgrade ngjax"
                    )
                yield archive, header
        except ModelFileError:
            raise
        except _DAMAGE as error:
            raise ModelFileError(
                f"{path} is not an ngjax model, or is truncated or damaged: {error}"
            ) from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,  # NumPy parses an array's header as Python
    TypeError,
    ValueError,
)


def _member(key: KeyPath) -> str:
    return jax.tree_util.keystr(key, simple=True, separator="/") + ".npy"


def _entry(name: str) -> zipfile.ZipInfo:
    """With no date, so that equal models give equal files."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry

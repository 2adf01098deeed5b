"""The `ngjax` command. Each subcommand is the module of its name, imported only when it runs."""

import ctypes
import gc
import importlib
import io
import os
import platform
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NoReturn

from ngjax.cli.options import parser

_EXTRA_MODULES = ("duckdb", "matplotlib", "pyarrow", "tqdm")
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3
_BETWEEN_COLLECTIONS = 100_000
"""New objects. Tracing makes many, and little garbage."""


def run_and_exit() -> NoReturn:
    """The installed command. Its files are closed by then, so it skips the slow shutdown."""
    status = main()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        _run(options, own_process=arguments is None)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # how DuckDB passes on Ctrl-C
            raise
        return _fail("interrupted", 130)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA_MODULES:
            raise
        return _fail(f"{error}: in the project's folder, run pip install '.[cli]'")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        return _fail(str(error))
    return 0


def _run(options: Namespace, own_process: bool) -> None:
    with _quick_imports() if own_process else nullcontext():
        import jax  # here, so that the help does not wait for it

        from ngjax._xla.programs import keeping_programs

        command = importlib.import_module(f"ngjax.cli.{options.command}")
    if own_process:  # a source line for each operation slows compiling, and is only for debuggers
        jax.config.update("jax_traceback_in_locations_limit", 0)
        gc.set_threshold(_BETWEEN_COLLECTIONS)
        _grow_heap_in_strides()
    with keeping_programs():
        command.run(options)


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Searching modules for garbage would take much of a short run."""
    sys.meta_path.insert(0, _WithoutPandas())
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _grow_heap_in_strides() -> None:
    """glibc otherwise asks the kernel for each page, which makes compiling a sixth slower."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_TOP_PAD, 64 << 20)
        set_option(_M_MMAP_THRESHOLD, 32 << 20)  # the first stops it from rising by itself


class _WithoutPandas:
    """Arrow imports pandas if it can, only to see that no argument is of one of its types."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does not use pandas", name=name)


def _fail(message: str, status: int = 1) -> int:
    print(f"ngjax: {message}", file=sys.stderr)
    return status

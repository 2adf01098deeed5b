"""A compiler pass that makes a short program cheaper to call.

On every call, the runtime allocates a record for each loose constant of a program, and for each
value in the function that a reduction applies. Ours have hundreds, which take longer than the rest
of the call. The pass shares equal functions and wraps the constants, and changes no arithmetic.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from threading import Lock

from ngjax._xla import release

MARK = "ngjax_at_once"
"""In the name of a program that is to get the pass."""

_COMPUTATION = re.compile(r"^(?:ENTRY )?(%\S+) (\(.*?)^\}\n", re.MULTILINE | re.DOTALL)
_REDUCER = re.compile(r"( reduce(?:-window)?\(.*?to_apply=)(%[\w.-]+)")
_FUSED = re.compile(r" fusion\(.*?calls=(%[\w.-]+)")
_CONSTANT = re.compile(
    r"^(  (?:ROOT )?%\S+ = )(\w+\[(?:1(?:,1)*)?\]\S*) (constant\(.*\))$", re.MULTILINE
)
"""Of one number, as XLA itself fuses. JAX 0.12 can take two longer ones for the same."""
_NAME = re.compile(r"[A-Za-z_][\w.-]*\.\d+")

_lock, _is_registered = Lock(), False


def register() -> None:
    """Just before a program is compiled. XLA would show the pass every program of the process."""
    global _is_registered
    with _lock:
        if release.TAKES_PASSES and not _is_registered:
            from jax.extend.xla import register_hlo_module_transformation

            register_hlo_module_transformation(_transformed, name=MARK, platforms="cpu")
            _is_registered = True


def withdraw() -> None:
    global _is_registered
    if _is_registered:
        from jax.extend.xla import clear_hlo_module_transformation

        with _lock:
            clear_hlo_module_transformation(MARK, platforms="cpu")
            _is_registered = False


def _transformed(serialised: bytes) -> bytes | None:
    with suppress(Exception):  # None leaves the program as it is, which costs only time
        from jaxlib.xla_client import hlo

        module = hlo.HloModule.from_serialized_hlo_module_proto(serialised)
        if MARK in module.name:
            options = hlo.HloPrintOptions()
            options.print_metadata, options.print_large_constants = False, True
            text = _with_few_records(module.to_string(options))
            return hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    return None


def _with_few_records(program: str) -> str:
    """From the text of an optimised program, in which a function comes before its callers."""
    reducers = {name for _, name in _REDUCER.findall(program)}
    fused, numbers = set(_FUSED.findall(program)), count()
    by_form: dict[str, str] = {}
    shared: dict[str, str] = {}

    def rewritten(computation: re.Match[str]) -> str:
        text, name = computation[0], computation[1]
        if name in reducers:
            shared[name] = by_form.setdefault(_form(computation[2]), name)
            return text if shared[name] == name else ""
        text = _REDUCER.sub(lambda use: use[1] + shared[use[2]], text)
        return text if name in fused else _with_wrapped_constants(text, numbers)

    return _COMPUTATION.sub(rewritten, program)


def _form(text: str) -> str:
    """With its names numbered in the order of their appearance."""
    names: dict[str, str] = {}
    return _NAME.sub(lambda name: names.setdefault(name[0], f"#{len(names)}"), text)


def _with_wrapped_constants(computation: str, numbers: Iterator[int]) -> str:
    wrappers = []

    def wrapped(line: re.Match[str]) -> str:
        head, kind, constant = line.groups()
        name = f"%wrapped_constant.{next(numbers)}"
        wrappers.append(f"{name} () -> {kind} {{\n  ROOT {name}.value = {kind} {constant}\n}}\n\n")
        return f"{head}{kind} fusion(), kind=kLoop, calls={name}"

    computation = _CONSTANT.sub(wrapped, computation)
    return "".join(wrappers) + computation

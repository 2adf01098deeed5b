"""Reading the text of a compiled XLA program."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jax.stages import Compiled

from ngjax import State
from ngjax._api import chunks, learning
from ngjax._xla.executables import blank_results

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OPERATION = re.compile(r"^\s+(?:ROOT )?%\S+ = (\(.*?\)|\S+) ([\w-]+)\((.*)$", re.MULTILINE)
_CALLED = re.compile(r"(?:calls|to_apply|body|condition|_computations?)=\{?((?:%[\w.-]+,? ?)+)")
_FREE = {"parameter", "get-tuple-element", "tuple", "constant", "bitcast"}


class Operation(NamedTuple):
    kind: str
    type: str
    text: str
    within: tuple["Operation", ...]
    """The loops, branches and calls around it, outermost first."""

    @property
    def is_kernel(self) -> bool:
        return self.kind == "call" and 'xla_cpu_small_call="true"' in self.text

    @property
    def loops(self) -> int:
        return sum(outer.kind == "while" for outer in self.within)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an array; empty for a tuple."""
        sizes = re.match(r"\w+\[([\d,]+)\]", self.type)
        return tuple(map(int, sizes[1].split(","))) if sizes else ()


def replay_programs(state: State) -> tuple[Compiled, Compiled]:
    """Those of a direct call: the map's, and the short-term memory's."""
    rows = learning.chunk_length(state)
    target = () if state.classifies else (state.output_dim,)
    xs, ys = (chunks.padded_words(np.zeros((0, *s)), rows) for s in ((state.input_dim,), target))
    first = learning._teach_map.jitted().lower(state, xs, ys, None, np.zeros(rows, state.dtype))
    second = learning._teach_memory.jitted().lower(state, blank_results(first)[1])
    return first.compile(), second.compile()


def operations(program: str) -> list[Operation]:
    """Those that do work. A fusion counts as one."""
    found = _COMPUTATION.findall(program)
    bodies = {name: body for _, name, body in found}

    def walk(name: str, within: tuple[Operation, ...]) -> Iterator[Operation]:
        for type, kind, text in _OPERATION.findall(bodies[name]):
            if kind in _FREE:
                continue
            operation = Operation(kind, type, text, within)
            yield operation
            if kind in ("while", "conditional", "call"):
                for called in re.findall(r"%([\w.-]+)", " ".join(_CALLED.findall(text))):
                    yield from walk(called, (*within, operation))

    return list(walk(next(name for entry, name, _ in found if entry), ()))


def callers(program: str) -> dict[int, list[tuple[str, str]]]:
    """By an operation's `stack_frame_id`: the files and functions that made it, innermost first."""

    def section(name: str) -> list[str]:
        lines = program.partition(f"\n{name}\n")[2].partition("\n\n")[0].splitlines()
        return ["", *(line.partition(" ")[2].strip('"') for line in lines)]

    files, functions, places = map(section, ("FileNames", "FunctionNames", "FileLocations"))
    stacks: dict[int, list[tuple[str, str]]] = {0: []}
    for frame, line in enumerate(section("StackFrames")[1:], 1):
        place, parent = map(int, re.findall(r"\d+", line))
        file, function, *_ = map(int, re.findall(r"\d+", places[place]))
        stacks[frame] = [(files[file], functions[function]), *stacks[parent - 1]]
    return stacks

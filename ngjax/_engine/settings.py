"""The base of every configuration: a validated pytree whose numbers are leaves."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import jax
import numpy as np

if TYPE_CHECKING:
    from ngjax._engine.learner import Learner

Choices = tuple[object, ...]
"""The values of the static fields."""
T = TypeVar("T")
S = TypeVar("S", bound="type[Settings]")


def number(
    default: float | None,
    low: float = 0.0,
    high: float = math.inf,
    *,
    above: bool = False,
    optional: bool = False,
) -> Any:
    """A numeric field: finite, from `low` (or `above` it) to `high`, or None if `optional`."""

    def problem(value: object) -> str | None:
        if isinstance(value, jax.core.Tracer) or (optional and value is None):
            return None
        array = np.asarray(value)
        if array.dtype.kind in "iuf":
            past_low = array > low if above else array >= low
            if np.all(np.isfinite(array) & past_low & (array <= high)):
                return None
        lower = f"above {low:g}" if above else f"of at least {low:g}"
        upper = f" and at most {high:g}" if math.isfinite(high) else ""
        return f"a finite number {lower}{upper}" + (", or None" if optional else "")

    return dataclasses.field(default=default, metadata={"leaf": True, "problem": problem})


def choice(default: T, options: Sequence[T]) -> T:
    """A static field: each option compiles to its own program."""
    expected = "one of " + ", ".join(map(repr, options))
    return static(default, lambda value: None if value in options else expected)


def static(default: T, problem: Callable[[object], str | None]) -> T:
    """A static field. `problem` says what was expected of a bad value, and None of a good one."""
    return dataclasses.field(default=default, metadata={"leaf": False, "problem": problem})


@dataclasses.dataclass(frozen=True)
class Settings:
    kind: ClassVar[str]
    """The name of this configuration in a model file."""
    kinds: ClassVar[dict[str, type["Settings"]]] = {}

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if expected := field.metadata["problem"](value):
                raise ValueError(f"{field.name} must be {expected}, got {value!r}")

    def learner(self, input_dim: int, output_dim: int, dtype: np.dtype) -> "Learner":
        raise NotImplementedError

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what others derive from these settings. No copy or pickle has it."""
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "memo"}

    def summary(self) -> str:
        fields = dataclasses.fields(self)
        shown = ", ".join(f"{each.name}={summary(getattr(self, each.name))}" for each in fields)
        return f"{self.kind}({shown})"

    @classmethod
    def from_version_1(cls, settings: dict[str, object]) -> dict[str, object]:
        """A model file's settings, less those that have gone."""
        names = {field.name for field in dataclasses.fields(cls)}
        return {name: value for name, value in settings.items() if name in names}

    @classmethod
    def field_names(cls, *, leaves: bool) -> tuple[str, ...]:
        return tuple(f.name for f in dataclasses.fields(cls) if f.metadata["leaf"] == leaves)


def register_settings(cls: S) -> S:
    """Make a `Settings` dataclass a pytree. Rebuilding one skips validation, for `tree.map`."""
    _claim_kind(cls)
    numbers, statics = cls.field_names(leaves=True), cls.field_names(leaves=False)
    everything = attrgetter(*numbers, *statics, "kind", "kind")  # always gives a tuple
    keys = [jax.tree_util.GetAttrKey(name) for name in numbers]

    def flatten(settings: Settings) -> tuple[Sequence[object], Choices]:
        values = everything(settings)
        return values[: len(numbers)], values[len(numbers) : -2]

    def flatten_with_keys(settings: Settings) -> tuple[list[tuple[object, object]], Choices]:
        leaves, choices = flatten(settings)
        return list(zip(keys, leaves, strict=True)), choices

    def unflatten(aux_data: Choices, children: Iterable[object]) -> Settings:
        settings = object.__new__(cls)
        vars(settings).update(zip(numbers + statics, (*children, *aux_data), strict=True))
        return settings

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
    Settings.kinds[cls.kind] = cls
    with suppress(ValueError):  # a class that is defined again finds its name taken
        jax.export.register_pytree_node_serialization(
            cls,
            serialized_name=f"ngjax.{cls.kind}",
            serialize_auxdata=_write_choices,  # type: ignore[arg-type]
            deserialize_auxdata=lambda text: tuple(json.loads(text)),  # type: ignore[arg-type]
            from_children=unflatten,
        )
    return cls


def _claim_kind(cls: type[Settings]) -> None:
    """Give a subclass a kind of its own, so that it never opens another class's files."""
    if "kind" not in vars(cls):
        cls.kind = f"{cls.kind}.{cls.__name__}"
    holder = Settings.kinds.get(cls.kind, cls)
    if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
        raise ValueError(
            f"kind {cls.kind!r} belongs to {holder.__module__}.{holder.__qualname__}: "
            f"give {cls.__name__} another"
        )


def _write_choices(choices: Choices) -> bytes:
    if any(map(callable, choices)):
        raise TypeError(
            "a state whose settings hold a function cannot be an argument of a serialised export: "
            "close over the state, or pass jax.tree.leaves(state)"
        )
    return json.dumps(choices).encode()


def summary(value: object) -> str:
    """A setting or a count in a few characters. Of a batch, its range."""
    if isinstance(value, jax.core.Tracer) or (
        isinstance(value, jax.Array) and (value.is_deleted() or not value.is_fully_addressable)
    ):
        return "..."
    if isinstance(value, bool) or not isinstance(value, Real | np.ndarray | jax.Array):
        return getattr(value, "__name__", repr(value))
    numbers = np.unique(np.asarray(value))
    ends = dict.fromkeys([*numbers[:1], *numbers[-1:]])
    return "..".join(f"{end:g}" if numbers.dtype.kind == "f" else str(end) for end in ends)

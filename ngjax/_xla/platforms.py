"""Choosing, when a program is lowered, between its form for CPUs and its form for other devices."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend.core import ClosedJaxpr, Primitive, get_opaque_trace_state, jaxpr_as_fun
from jax.extend.mlir.ir import Value
from jax.interpreters import ad, batching, mlir
from jaxlib.xla_client import Device

T = TypeVar("T")
Context = mlir.LoweringRuleContext
Flat = Callable[..., Sequence[Array]]

with jax.core.eval_context():
    _UNTRANSFORMED = get_opaque_trace_state()


def by_platform(cpu: Callable[..., T], wide: Callable[..., T], *args: object, smooth: bool) -> T:
    """Run `cpu` on a CPU, and the equivalent `wide` on any other device.

    Under `vmap` the CPU takes the lanes one after another, so each keeps its own branches and
    trip counts. If the function is `smooth`, its derivatives are those of `wide`.

    This is a primitive because `lax.platform_dependent` would trace both programs on every
    platform, and because `shard_map` then need not type the loops inside.
    """
    leaves, structure = jax.tree.flatten(args)
    leaves = [jnp.asarray(leaf) for leaf in leaves]

    def flat(function: Callable[..., T]) -> Callable[..., T]:
        def call(*leaves: Array) -> T:
            # Strict promotion is the caller's rule for the caller's code.
            with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
                return function(*jax.tree.unflatten(structure, leaves))

        return call

    program, results = _trace(flat(cpu), leaves)
    outputs = _by_platform.bind(
        *leaves, cpu=program, wide=lambda *a: jax.tree.leaves(flat(wide)(*a)), smooth=smooth
    )
    return jax.tree.unflatten(jax.tree.structure(results), outputs)


def is_untransformed() -> bool:
    """Whether a call would run at once, outside `jit`, `vmap` and the like."""
    return get_opaque_trace_state() == _UNTRANSFORMED


def runs_on_one_cpu(*values: object) -> bool:
    """Whether a call with these arrays, or host values, would run at once on a single CPU."""
    if not is_untransformed():
        return False
    for value in () if _has_one_cpu_alone() else values:
        if isinstance(value, Array) and getattr(value.device, "platform", None) != "cpu":
            return False  # the `device` of an array on several is its sharding
    return jax.sharding.get_abstract_mesh().empty


@cache
def _has_one_cpu_alone() -> bool:
    return jax.default_backend() == "cpu" and jax.device_count() == 1


def host_can_feed(state: object, *rows: object) -> bool:
    """Whether a call would run at once on one device, with rows that are in the host's memory."""
    if not is_untransformed():
        return False
    of_rows = _devices(rows)
    return len(_devices(state) | of_rows) == 1 and all(d.platform == "cpu" for d in of_rows)


def _devices(tree: object) -> set[Device]:
    arrays = (leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, Array))
    return set().union(*(array.devices() for array in arrays))


def _trace(function: Callable[..., object], args: Sequence[Array]) -> tuple[ClosedJaxpr, object]:
    plain = [jax.ShapeDtypeStruct(arg.shape, arg.dtype) for arg in args]
    return jax.make_jaxpr(function, return_shape=True)(*plain)


def _result_types(
    *types: ShapedArray, cpu: ClosedJaxpr, wide: Flat, smooth: bool
) -> list[ShapedArray]:
    varying = frozenset().union(*(t.mat.varying for t in types))
    like = max(types, key=lambda t: (len(t.mat.varying), not t.sharding.mesh.empty))
    sharding, mat = like.sharding.update(spec=jax.P()), like.mat.update(varying=varying)
    return [
        ShapedArray(t.shape, t.dtype, sharding=sharding, manual_axis_type=mat)
        for t in cpu.out_avals
    ]


def _lower(context: Context, *values: Value, function: Flat) -> Sequence[Value]:
    plain = [ShapedArray(t.shape, t.dtype) for t in cast(list[ShapedArray], context.avals_in)]
    return mlir.lower_fun(function)(context.replace(avals_in=plain), *values)


def _lower_for_cpu(
    context: Context, *values: Value, cpu: ClosedJaxpr, wide: Flat, smooth: bool
) -> Sequence[Value]:
    devices = getattr(context.module_context.axis_context, "num_devices", 1)
    if devices == 1:  # also within shard_map
        return _lower(context, *values, function=jaxpr_as_fun(cpu))

    def whole(arrays: Sequence[Array]) -> Sequence[Array]:
        """A kernel cannot talk to other devices, so each of them runs it on all the data."""
        mesh = jax.sharding.AbstractMesh((devices,), ("devices",))
        return lax.with_sharding_constraint(arrays, jax.NamedSharding(mesh, jax.P()))

    return _lower(context, *values, function=lambda *a: whole(jaxpr_as_fun(cpu)(*whole(a))))


def _lower_wide(
    context: Context, *values: Value, cpu: ClosedJaxpr, wide: Flat, smooth: bool
) -> Sequence[Value]:
    return _lower(context, *values, function=wide)


def _batch(
    args: Sequence[Array], axes: Sequence[int | None], *, cpu: ClosedJaxpr, wide: Flat, smooth: bool
) -> tuple[Sequence[Array], list[int]]:
    in_axes = tuple(None if axis is None else 0 for axis in axes)
    args = [a if at is None else jnp.moveaxis(a, at, 0) for a, at in zip(args, axes, strict=True)]

    def lane_by_lane(*args: Array) -> Sequence[Array]:
        def one_lane(lane: dict[int, Array]) -> Sequence[Array]:
            return jaxpr_as_fun(cpu)(*(lane.get(i, arg) for i, arg in enumerate(args)))

        return lax.map(one_lane, {i: arg for i, arg in enumerate(args) if in_axes[i] == 0})

    def all_lanes(*args: Array) -> Sequence[Array]:
        program = _trace(lane_by_lane, args)[0]
        return _by_platform.bind(*args, cpu=program, wide=jax.vmap(wide, in_axes), smooth=smooth)

    sharding = jax.typeof(args[in_axes.index(0)]).sharding
    if sharding.spec[0] is None:
        outputs = all_lanes(*args)
    else:  # each device takes its own lanes
        lanes = jax.P(sharding.spec[0])
        specs = tuple(jax.P() if axis is None else lanes for axis in in_axes)
        outputs = jax.shard_map(all_lanes, mesh=sharding.mesh, in_specs=specs, out_specs=lanes)(
            *args
        )
    return outputs, [0] * len(outputs)


def _differentiate(
    args: Sequence[Array],
    tangents: Sequence[Array | ad.Zero],
    *,
    cpu: ClosedJaxpr,
    wide: Flat,
    smooth: bool,
) -> tuple[Sequence[Array], Sequence[Array]]:
    if not smooth:
        raise TypeError(
            "ngjax.update and ngjax.replay have no derivative: pass their arguments through "
            "jax.lax.stop_gradient, and differentiate ngjax.predict"
        )
    moving = {i: t for i, t in enumerate(tangents) if not isinstance(t, ad.Zero)}

    def of_moving(values: dict[int, Array]) -> Sequence[Array]:
        return wide(*(values.get(i, arg) for i, arg in enumerate(args)))

    return jax.jvp(of_moving, ({i: args[i] for i in moving},), (moving,))


_by_platform = Primitive("ngjax_by_platform")
_by_platform.multiple_results = True
_by_platform.def_abstract_eval(_result_types)
_by_platform.def_impl(lambda *args, cpu, wide, smooth: jaxpr_as_fun(cpu)(*args))
mlir.register_lowering(_by_platform, _lower_for_cpu, platform="cpu")
mlir.register_lowering(_by_platform, _lower_wide)
batching.primitive_batchers[_by_platform] = _batch
ad.primitive_jvps[_by_platform] = _differentiate

"""A numba number that holds `WIDTH` floats side by side, one for each series of a block.

Arithmetic on it becomes SIMD instructions. So the recursions read like code for one series, and
their speed does not rest on the compiler finding the vectorisation in many short loops.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from markovlab.core.kernels import array_at

WIDTH = 16  # several registers, so that one waits on memory or a division while the rest work
DEPTH = 4  # values that are read at once from the series of a lane
FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, FLOATS)


def _view(typing: Any, array: Any) -> Any:
    """View a C-ordered float array (..., WIDTH) as an array (...) of lanes."""
    kind = types.Array(LANES, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
        return array_at(context, builder, kind, source.data, shape)

    return kind(array), generate


as_lanes: Any = intrinsic(_view)


def _transposed(typing: Any, source: Any, offset: Any, starts: Any) -> Any:
    """`DEPTH` steps of lanes, each read on from the flat index `offset + starts[lane]`."""
    kind, run = types.UniTuple(LANES, DEPTH), ir.VectorType(ir.DoubleType(), DEPTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pick(first: Any, second: Any, places: range) -> Any:
            mask = ir.VectorType(ir.IntType(32), len(places))(list(places))
            return builder.shuffle_vector(first, second, mask)

        data = context.make_array(source)(context, builder, arguments[0]).data
        places = context.make_array(starts)(context, builder, arguments[2]).data
        data, runs = builder.gep(data, [arguments[1]]), []
        for lane in range(WIDTH):
            pointer = builder.gep(data, [builder.load(cgutils.gep(builder, places, lane))])
            runs.append(builder.load(builder.bitcast(pointer, run.as_pointer()), align=8))
        while len(runs) > 2:
            runs = [*runs[2:], pick(runs[0], runs[1], range(2 * runs[0].type.count))]
        steps = [pick(runs[0], runs[1], range(t, WIDTH * DEPTH, DEPTH)) for t in range(DEPTH)]
        return context.make_tuple(builder, kind, steps)

    return (kind(source, types.intp, starts), generate) if source.layout == "C" else None


transposed: Any = intrinsic(_transposed)


def _widened(builder: Any, value: Any) -> Any:
    """A plain float is repeated across the lanes."""
    if value.type == FLOATS:
        return value
    first = builder.insert_element(FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(build: Callable[..., Any]) -> Any:
    """An intrinsic of two operands."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, *(_widened(builder, value) for value in arguments))

        return LANES(
            *(kind if kind == LANES else types.float64 for kind in (left, right))
        ), generate

    return operation


def _arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            value if kind == LANES else context.cast(builder, value, kind, types.float64)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        left, right = (_widened(builder, value) for value in operands)
        # "contract" allows fused multiply-add alone, so NaN and infinity keep their meaning.
        return getattr(builder, instruction)(left, right, flags=["contract"])

    def typer(context: Any) -> Any:
        return lambda left, right: LANES if LANES in (left, right) else None

    for symbol in operators:
        type_callable(symbol)(typer)
        for kinds in ((LANES, LANES), (LANES, types.Number), (types.Number, LANES)):
            lower_builtin(symbol, *kinds)(generate)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv, operator.itruediv)


def _on_bits(build: Callable[..., Any]) -> Any:
    return _lanewise(lambda b, x, y: b.bitcast(build(b, b.bitcast(x, INTEGERS), y), FLOATS))


def _integers(value: int) -> Any:
    return INTEGERS([value] * WIDTH)


def _add_to_exponent(builder: Any, bits: Any, rounded: Any) -> Any:
    return builder.add(bits, builder.shl(builder.bitcast(rounded, INTEGERS), _integers(52)))


def _exponent_bits(builder: Any, bits: Any, base: Any) -> Any:
    return builder.or_(builder.lshr(bits, _integers(52)), builder.bitcast(base, INTEGERS))


def _fraction_bits(builder: Any, bits: Any, base: Any) -> Any:
    return builder.or_(builder.and_(bits, _integers(2**52 - 1)), builder.bitcast(base, INTEGERS))


def _add_exponent(builder: Any, bits: Any, total: Any) -> Any:
    return builder.add(builder.lshr(bits, _integers(52)), builder.bitcast(total, INTEGERS))


def _inverse_power(builder: Any, bits: Any, _: Any) -> Any:
    return builder.sub(_integers(2 * 1023 << 52), builder.and_(bits, _integers(2047 << 52)))


larger = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))  # y if either is NaN
second = _lanewise(lambda b, x, y: y)  # second(0.0, c) is the constant c in every lane
add_to_exponent = _on_bits(_add_to_exponent)  # x 2**k, where k is in the low bits of the other
exponent_onto = _on_bits(_exponent_bits)  # the biased exponent of x, in the low bits of the other
fraction_onto = _on_bits(_fraction_bits)  # the fraction of x, with the exponent of the other
add_exponent = _on_bits(_add_exponent)  # the biased exponent of x, added to the other's low bits
inverse_power = _on_bits(_inverse_power)  # 1 / 2**k, where x is 2**k times its fraction


def _any_positive(typing: Any, x: Any) -> Any:
    """Whether some lane is above zero. NaN is not."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], FLOATS(None))
        mask = builder.bitcast(above, ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(x), generate


any_positive: Any = intrinsic(_any_positive)

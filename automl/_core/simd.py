"""Vectors and other machine instructions that Numba does not offer.

In a kernel, a vector is a fixed number of lanes in a register, with the arithmetic and comparisons
of a NumPy array; a scalar operand is repeated across the lanes. LLVM maps any width onto the
processor at hand. Each function's Python body defines what its instructions do.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from automl._core.arrays import AnyArray

_Function = TypeVar("_Function", bound=Callable[..., Any])
Vector: TypeAlias = Any
# Given a call's argument types: its result type and its instructions, or None if it does not apply.
_Rule: TypeAlias = Callable[..., tuple[Any, Callable[..., Any]] | None]

REGISTER_BYTES = 64 if "+avx512f" in get_host_cpu_features() and not config.CPU_NAME else 32
_CACHE_LINE = 64
_INT32 = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lane: Any, width: int) -> None:
        self.lane, self.width = lane, width
        super().__init__(f"Vector({lane}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.lane).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.width))


def _compiled_by(rule: _Rule) -> Callable[[_Function], _Function]:
    """Have kernels follow `rule` where they call the decorated function."""

    def register(function: _Function) -> _Function:
        class Template(AbstractTemplate):  # type: ignore[misc]
            key, prefer_literal = function, True

            def generic(self, kinds: Any, _: Any) -> Any:
                found = rule(*kinds)
                return found and found[0](*kinds)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            found = rule(*signature.args)
            assert found is not None
            return found[1](_Emitter(context, builder, signature.args, values))

        infer_global(function, types.Function(Template))
        if function.__module__ == __name__:
            lower_builtin(function, types.VarArg(types.Any))(lower)
        else:  # an operator, which has other meanings too
            for kinds in _OPERAND_PATTERNS:
                lower_builtin(function, *kinds)(lower)
        return function

    return register


_OPERAND_PATTERNS = [
    (_VectorType, _VectorType),
    (_VectorType, types.Number),
    (types.Number, _VectorType),
]


class _Emitter:
    """Writes the instructions for one call."""

    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, kinds, values

    def vector(self, argument: int, kind: _VectorType) -> Any:
        """An argument as a vector of this kind, repeating it if it is a scalar."""
        if isinstance(self.kinds[argument], _VectorType):
            return self.values[argument]
        lane = self.context.cast(
            self.builder, self.values[argument], self.kinds[argument], kind.lane
        )
        empty = self.context.get_value_type(kind)(ir.Undefined)
        return self.pick(self.builder.insert_element(empty, lane, _INT32(0)), [0] * kind.width)

    def pick(self, vector: Any, lanes: Any) -> Any:
        mask = ir.VectorType(_INT32, len(lanes))(list(lanes))
        return self.builder.shuffle_vector(vector, vector, mask)

    def address(self, pointee: Any) -> Any:
        """The address of `array[index]`, where those are the first two arguments."""
        context, builder, kind = self.context, self.builder, self.kinds[0]
        indices = [context.cast(builder, self.values[1], self.kinds[1], types.intp)]
        indices += [context.get_constant(types.intp, 0)] * (kind.ndim - 1)
        array = context.make_array(kind)(context, builder, self.values[0])
        address = cgutils.get_item_pointer(
            context, builder, kind, array, indices, boundscheck=context.enable_boundscheck
        )
        if context.enable_boundscheck:  # Numba checks where an access starts, but not its end
            size = context.get_abi_sizeof(pointee)
            last = builder.add(builder.ptrtoint(address, cgutils.intp_t), cgutils.intp_t(size - 1))
            offset = builder.sub(last, builder.ptrtoint(array.data, cgutils.intp_t))
            cgutils.do_boundscheck(
                context, builder, offset, builder.mul(array.nitems, array.itemsize)
            )
        return builder.bitcast(address, pointee.as_pointer())

    def compare(self, symbol: str, kind: _VectorType, left: Any, right: Any) -> Any:
        if isinstance(kind.lane, types.Float):
            return self.builder.fcmp_ordered(symbol, left, right)
        compare = self.builder.icmp_signed if kind.lane.signed else self.builder.icmp_unsigned
        return compare(symbol, left, right)

    def choose(self, symbol: str, kind: _VectorType, left: Any, right: Any) -> Any:
        return self.builder.select(self.compare(symbol, kind, left, right), left, right)


def _vector_among(*kinds: Any) -> Any:
    """The one vector type among the operands, or None."""
    vectors = {kind for kind in kinds if isinstance(kind, _VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _arithmetic(for_integers: str, for_floats: str) -> _Rule:
    def rule(left: Any, right: Any) -> Any:
        if (kind := _vector_among(left, right)) is None:
            return None
        name = for_floats if isinstance(kind.lane, types.Float) else for_integers
        return kind, lambda e: getattr(e.builder, name)(e.vector(0, kind), e.vector(1, kind))

    return rule


def _comparison(symbol: str) -> _Rule:
    def rule(left: Any, right: Any) -> Any:
        if (kind := _vector_among(left, right)) is None:
            return None
        mask = _VectorType(types.boolean, kind.width)
        return mask, lambda e: e.compare(symbol, kind, e.vector(0, kind), e.vector(1, kind))

    return rule


_compiled_by(_arithmetic("add", "fadd"))(operator.add)
_compiled_by(_arithmetic("sub", "fsub"))(operator.sub)
_compiled_by(_arithmetic("mul", "fmul"))(operator.mul)
_compiled_by(_arithmetic("sdiv", "fdiv"))(operator.truediv)
_compiled_by(_arithmetic("and_", "and_"))(operator.and_)
_compiled_by(_comparison(">"))(operator.gt)
_compiled_by(_comparison(">="))(operator.ge)
_compiled_by(_comparison("=="))(operator.eq)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> AnyArray:
    """An array that starts on a cache line, so that no whole-line vector straddles two."""
    n_bytes = math.prod(shape) * dtype.itemsize
    memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


def _load(array: Any, index: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    lane = array.dtype.members[0][1] if isinstance(array.dtype, types.Record) else array.dtype
    kind = _VectorType(lane, width.literal_value)
    return kind, lambda e: e.builder.load(e.address(e.context.get_value_type(kind)), align=1)


@_compiled_by(_load)
def load(array: AnyArray, index: Any, width: int) -> Vector:
    """`width` numbers from `array[index]` on. Records count as their fields, of one type."""
    return array[index:].view(array.dtype[0] if array.dtype.names else array.dtype)[:width].copy()


def _store(array: Any, index: Any, vector: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        e.builder.store(e.values[2], e.address(e.values[2].type), align=1)
        return e.context.get_dummy_value()

    return types.none, emit


@_compiled_by(_store)
def store(array: AnyArray, index: Any, vector: Vector) -> None:
    array[index:].view(vector.dtype)[: len(vector)] = vector


def _interleave(first: Any, second: Any, run: Any, half: Any) -> Any:
    if not isinstance(run, types.IntegerLiteral) or not isinstance(half, types.IntegerLiteral):
        return None
    lanes = ir.VectorType(_INT32, first.width)(
        _interleaved_lanes(first.width, run.literal_value, half.literal_value)
    )
    return first, lambda e: e.builder.shuffle_vector(e.values[0], e.values[1], lanes)


def _interleaved_lanes(width: int, run: int, half: int) -> list[int]:
    lanes = np.arange(2 * width).reshape(2, -1, 2, 2 // run, run)[:, :, half]
    return list(map(int, lanes.transpose(1, 2, 0, 3).ravel()))


@_compiled_by(_interleave)
def interleave(first: Vector, second: Vector, run: int, half: int) -> Vector:
    """Within every four lanes, runs of 1 or 2 from each in turn, out of their half 0 or 1."""
    return np.append(first, second)[_interleaved_lanes(len(first), run, half)]


def _lane_numbers(width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = list(range(width.literal_value))
    return _VectorType(types.int32, len(lanes)), lambda _: ir.VectorType(_INT32, len(lanes))(lanes)


@_compiled_by(_lane_numbers)
def lane_numbers(width: int) -> Vector:
    return np.arange(width, dtype=np.int32)


def _repeat(value: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    kind = _VectorType(types.unliteral(value), width.literal_value)
    return kind, lambda e: e.vector(0, kind)


@_compiled_by(_repeat)
def repeat(value: Any, width: int) -> Vector:
    return np.full(width, value)


def _widen(vector: Any, lane_type: Any) -> Any:
    kind = _VectorType(lane_type.instance_type, vector.width)
    name = "sitofp" if isinstance(kind.lane, types.Float) else "sext"
    return kind, lambda e: getattr(e.builder, name)(e.values[0], e.context.get_value_type(kind))


@_compiled_by(_widen)
def widen(vector: Vector, lane_type: Any) -> Vector:
    """Signed integers as wider ones, or as floats."""
    return vector.astype(lane_type)


def _round(vector: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        floats = e.values[0]
        kind, name = ir.FunctionType(floats.type, [floats.type]), f"llvm.rint.v{vector.width}f32"
        whole = e.builder.call(
            cgutils.get_or_insert_function(e.builder.module, kind, name), [floats]
        )
        return e.builder.fptosi(whole, ir.VectorType(_INT32, vector.width))

    return _VectorType(types.int32, vector.width), emit


@_compiled_by(_round)
def round_to_int(vector: Vector) -> Vector:
    """Single-precision lanes as the nearest int32."""
    return np.rint(vector).astype(np.int32)


def _where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    kind = _vector_among(chosen, otherwise)
    return kind, lambda e: e.builder.select(e.values[0], e.vector(1, kind), e.vector(2, kind))


@_compiled_by(_where)
def where(mask: Vector, chosen: Vector, otherwise: Vector) -> Vector:
    return np.where(mask, chosen, otherwise)


def _multiply_add(left: Any, right: Any, addend: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        operands = [e.vector(argument, addend) for argument in range(3)]
        kind, name = operands[0].type, f"llvm.fmuladd.v{addend.width}f{addend.lane.bitwidth}"
        signature = ir.FunctionType(kind, [kind] * 3)
        return e.builder.call(
            cgutils.get_or_insert_function(e.builder.module, signature, name), operands
        )

    return addend, emit


@_compiled_by(_multiply_add)
def multiply_add(left: Vector, right: Vector, addend: Vector) -> Vector:
    """In one instruction, where the processor has it."""
    return left * right + addend


def _extreme(symbol: str) -> _Rule:
    def rule(left: Any, right: Any) -> Any:
        kind = _vector_among(left, right)
        return kind, lambda e: e.choose(symbol, kind, e.vector(0, kind), e.vector(1, kind))

    return rule


@_compiled_by(_extreme(">"))
def maximum(left: Vector, right: Vector) -> Vector:
    return np.maximum(left, right)


@_compiled_by(_extreme("<"))
def minimum(left: Vector, right: Vector) -> Vector:
    return np.minimum(left, right)


def _largest(vector: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        lanes = e.values[0]
        while (half := lanes.type.count // 2) > 0:
            lanes = e.choose(
                ">", vector, e.pick(lanes, range(half)), e.pick(lanes, range(half, 2 * half))
            )
        return e.builder.extract_element(lanes, _INT32(0))

    return vector.lane, emit


@_compiled_by(_largest)
def largest(vector: Vector) -> Any:
    """The largest lane of a vector whose width is a power of two."""
    return vector.max()


def _prefetch(array: Any, index: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        instruction = cgutils.get_or_insert_function(e.builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = _INT32(0), _INT32(3), _INT32(1)
        e.builder.call(instruction, [e.address(ir.IntType(8)), for_reading, keep_close, is_data])
        return e.context.get_dummy_value()

    return types.none, emit


@_compiled_by(_prefetch)
def prefetch(array: AnyArray, index: Any) -> None:
    """Start bringing `array[index]` into the cache."""


@_compiled_by(lambda word: (types.int64, lambda e: e.builder.cttz(e.values[0], cgutils.true_bit)))
def lowest_bit(word: int) -> int:
    """The position of the lowest set bit of a non-zero int64."""
    return (int(word) & -int(word)).bit_length() - 1


def _as_bits(mask: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        bits = e.builder.bitcast(e.values[0], ir.IntType(mask.width))
        return e.builder.zext(bits, ir.IntType(64))

    return types.int64, emit


@_compiled_by(_as_bits)
def as_bits(mask: Vector) -> int:
    """A mask of up to 32 lanes as an integer whose lowest bit is the first lane."""
    return sum(1 << lane for lane in np.flatnonzero(mask).tolist())


def _read_shared(array: Any, index: Any) -> Any:
    return types.int64, lambda e: e.builder.load_atomic(e.address(ir.IntType(64)), "acquire", 8)


@_compiled_by(_read_shared)
def read_shared(array: AnyArray, index: Any) -> int:
    """Read an int64 that another thread may change, and see all that it wrote before."""
    return int(array[index])


def _swap_if(array: Any, index: Any, expected: Any, new: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        result = e.builder.cmpxchg(e.address(ir.IntType(64)), *e.values[2:], "seq_cst")
        return e.builder.extract_value(result, 1)

    return types.boolean, emit


@_compiled_by(_swap_if)
def swap_if(array: AnyArray, index: Any, expected: int, new: int) -> bool:
    """In one atomic step, replace an int64 if it is as expected. Returns whether it was."""
    if was_expected := bool(array[index] == expected):
        array[index] = new
    return was_expected


@_compiled_by(lambda word: (types.int64, lambda e: e.builder.ctpop(e.values[0])))
def count_bits(word: int) -> int:
    return int(word).bit_count()

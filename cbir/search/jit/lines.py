"""Compare bytes a cache line at a time, in LLVM's portable vector instructions.

numba's own loops cannot ask memory for the next row while they work, nor keep their running sums
in registers from one request to the next.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64
MOST_LINES = 256  # in one call: their sum fits 32 bits

_WORD = ir.IntType(32)
_SUMS = ir.VectorType(_WORD, LINE // 2)


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _prefetch(builder, builder.gep(_data(context, builder, array, values[0]), values[1:]))

    return types.void(array, index), generate


@intrinsic
def squared_gaps(typing: Any, a: Any, b: Any, coming: Any, start: Any, lines: Any) -> Any:
    """Add up so many lines of squared differences from `start`, and prefetch those of `coming`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = zip((a, b, coming), values, strict=False)
        starts = [builder.gep(_data(context, builder, *each), [values[3]]) for each in arrays]
        sums = cgutils.alloca_once_value(builder, ir.Constant(_SUMS, None))
        with cgutils.for_range(builder, values[4]) as loop:
            offset = builder.mul(loop.index, loop.index.type(LINE))
            *lines, ahead = (builder.gep(each, [offset]) for each in starts)
            _prefetch(builder, ahead)
            gaps = builder.sub(*(_widened(builder, line) for line in lines))
            builder.store(builder.add(builder.load(sums), _squares_in_twos(builder, gaps)), sums)
        name = f"llvm.vector.reduce.add.v{_SUMS.count}i32"
        add_up = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(_WORD, [_SUMS]))
        return builder.call(add_up, [builder.load(sums)])

    return types.int32(a, b, coming, types.intp, types.intp), generate


def _data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _widened(builder: Any, line: Any) -> Any:
    samples = builder.load(builder.bitcast(line, _line_of(8).as_pointer()), align=1)
    return builder.zext(samples, _line_of(16))


def _squares_in_twos(builder: Any, values: Any) -> Any:
    """LLVM knows this form as one instruction, which multiplies and adds neighbours."""
    wide = builder.sext(values, _line_of(32))
    squares = builder.mul(wide, wide)
    even, odd = (_SUMS(list(range(first, LINE, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(squares, squares, each) for each in (even, odd)))


def _line_of(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), LINE)


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, _WORD, _WORD, _WORD])
    to_read, keep_close, as_data = _WORD(0), _WORD(3), _WORD(1)
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(function, [address, to_read, keep_close, as_data])

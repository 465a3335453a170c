"""Arrays by address, and prefetching, for compiled code that visits the arrays of many objects.

numba's own lists of arrays are compiled anew by each process, and a call from Python for each
object would take the GIL in between.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from graphkin_kernels.arrays import Array, Ints
from graphkin_kernels.compiled import inlined


def addresses_of(arrays: Iterable[Array]) -> Ints:
    """Each contiguous array's address and length. The caller must keep the arrays alive."""
    return np.array([(array.ctypes.data, array.size) for array in arrays], np.int64).ravel()


@inlined
def array_at(addresses: Ints, number: int, dtype: Any) -> Array:
    """One of the arrays given to `addresses_of`, flat."""
    array: Array = carray(_pointer(addresses[2 * number]), addresses[2 * number + 1], dtype)
    return array


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = builder.bitcast(
            builder.gep(data, [arguments[1]]), context.get_value_type(types.voidptr)
        )
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, to keep, and as data
        kind = ir.FunctionType(ir.VoidType(), [place.type, *(flag.type for flag in flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind), [place, *flags]
        )

    return types.void(array, types.int64), generate

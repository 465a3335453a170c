"""Sets of up to 64 things as words."""

import numpy as np

from graphkin_kernels.compiled import compiled

ONE = np.uint64(1)
_PAIRS, _NIBBLES = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
_BYTES, _EVERY_BYTE = np.uint64(0x0F0F0F0F0F0F0F0F), np.uint64(0x0101010101010101)


@compiled
def count_bits(word: np.uint64) -> int:
    """Written in the form that LLVM turns into one instruction."""
    word = word - ((word >> ONE) & _PAIRS)
    word = (word & _NIBBLES) + ((word >> np.uint64(2)) & _NIBBLES)
    return int(
        np.int64((((word + (word >> np.uint64(4))) & _BYTES) * _EVERY_BYTE) >> np.uint64(56))
    )


@compiled
def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest bit that is set."""
    return count_bits(~word & (word - ONE))

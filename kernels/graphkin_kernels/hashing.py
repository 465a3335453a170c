"""64-bit hashes of content, from which every feature id is made.

Stored models and users' stored embeddings hold these values: changing them is a format change.
numba turns `uint64` mixed with a plain integer into another type, so every constant is wrapped.
"""

import numpy as np
import xxhash

from graphkin_kernels.compiled import compiled

_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def hash_text(text: str) -> np.uint64:
    """The hash of a string, the same on every machine."""
    return np.uint64(xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")))


@compiled
def mix(value: np.uint64 | np.int64 | int) -> np.uint64:
    """SplitMix64's step: a bijection that scatters. Sums of its results hash multisets."""
    bits = np.uint64(value) + _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_FACTOR
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_FACTOR
    return bits ^ (bits >> np.uint64(31))


@compiled
def combine(first: np.uint64 | np.int64 | int, second: np.uint64 | np.int64 | int) -> np.uint64:
    """The hash of an ordered pair. Either part may be a hash or a small integer."""
    return mix(mix(first) ^ (np.uint64(second) * _GOLDEN_RATIO))

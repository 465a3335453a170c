"""The Weisfeiler-Lehman kernel with contexts (Navarin, Sperduti and Tesselli 2015)."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphkin_kernels.algorithms.refinement import refine
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import NodeColours
from graphkin_kernels.methods.wl.subtree import ColourCounts
from graphkin_kernels.representations import SparseMaps

# Odd, so that multiplying by them keeps colours distinct and well mixed.
_AS_CONTEXT, _WITHOUT_CONTEXT = np.uint64(0xE7037ED1A0B428DB), np.uint64(0x8EBC6AF09C88C6E3)


class WLContext(ColourCounts):
    """Counts of each WL colour paired with the node's next one; the last round's stand alone.

    A colour determines the one before it, so this is wl without round 0 and with the last twice.
    """

    name: Literal["wl_context"] = "wl_context"
    with_plain: bool = Field(False, description="Add the features of wl, without contexts")

    def node_colours(self, batch: GraphBatch) -> NodeColours:
        plain = super().node_colours(batch)
        paired = [min(depth + 1, self.iterations) for depth in plain.depths]
        factors = [_AS_CONTEXT if at < self.iterations else _WITHOUT_CONTEXT for at in plain.depths]
        if self.with_plain:
            paired, factors = [*paired, *plain.depths], factors + [np.uint64(1)] * len(paired)
        return plain._replace(depths=paired, key_factors=factors)

    def _represent(self, batch: GraphBatch) -> SparseMaps:
        colours = refine(batch, self.iterations)
        paired = np.hstack((colours[:, 1:] * _AS_CONTEXT, colours[:, -1:] * _WITHOUT_CONTEXT))
        rounds = slice(None) if self.block is None else slice(self.block, self.block + 1)
        keys = np.hstack([part[:, rounds] for part in (paired, colours)[: 1 + self.with_plain]])
        return SparseMaps.tally(batch.node_offsets * keys.shape[1], keys)

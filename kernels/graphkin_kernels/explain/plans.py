"""Explaining the methods that move one graph's points onto another's.

Their score is the exponential of a sum, and so has no terms of its own. It is shared out among
the parts in proportion to each one's mass times the score that it would get alone.
"""

from typing import cast

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compare.transport import Transport, deal_out, find_plan, plan_workspace
from graphkin_kernels.explain.coupling import Coupling, couple_in_turn
from graphkin_kernels.explain.findings import Findings, Part
from graphkin_kernels.explain.point_ties import PointTies
from graphkin_kernels.explain.wording import Wording
from graphkin_kernels.graphs.batch import GraphBatch
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.wasserstein.wegl import WEGL
from graphkin_kernels.numeric.points import distinct_points
from graphkin_kernels.representations import DenseVectors, PointSets
from graphkin_kernels.runtime.budget import metered


def by_transport(
    method: Method, batch: GraphBatch, points: PointSets, wording: Wording
) -> Findings:
    """The parts are the pairs of the optimal plan."""
    transport, depth = cast(Transport, method.comparator), method.parameters["iterations"]
    left, right = points.take([0]), points.take([1])
    plan = transport.plan(left, right)
    units = np.rint(plan.shares * points.sizes.prod())
    ties = PointTies(batch, method.use, points)
    rows, columns, masses = ties.broken(Coupling(plan.rows, plan.columns, units))
    gaps = np.linalg.norm(left.values[rows] - right.values[columns], axis=1)

    def part(arc: int) -> Part:
        first, second = rows[arc : arc + 1], columns[arc : arc + 1]
        return Part(depth, first, second, wording.counterparts(first, second))

    measures = {"similarity": transport.similarities(gaps), "mass": masses, "distance": gaps}
    shares = _share_out(masses, transport.gamma * gaps)
    return Findings("transport", True, rows, columns, measures, shares, part)


def by_references(
    method: WEGL, batch: GraphBatch, vectors: DenseVectors, wording: Wording
) -> Findings:
    """The parts are the reference points, and nodes pair up through the ones that cover them."""
    references, points = method.state["references"], method.points(batch)
    count, sizes = len(references), points.sizes
    left, right = points.take([0]).values, points.take([1]).values
    our_references, our_nodes, our_units = _cover(references, left)
    their_references, their_nodes, their_units = _cover(references, right)
    ties = PointTies(batch, method.use, points)
    # Of the nodes that one reference covers, the aligned ones meet first.
    partners = np.full(sizes[0], -1)
    partners[ties.first] = ties.second - sizes[0]
    _, ours, theirs = np.intersect1d(
        partners[our_nodes] * count + our_references,
        their_nodes * count + their_references,
        return_indices=True,
    )
    ours, theirs, units = couple_in_turn(
        [np.append(our_references, their_references)],
        np.append(our_units * sizes[1], their_units * sizes[0]).astype(np.float64),
        len(our_nodes),
        (ours, theirs + len(our_nodes)),
    )
    plan = Coupling(our_nodes[ours], their_nodes[theirs - len(our_nodes)], units)
    first, second, masses = ties.broken(plan)
    gaps = np.linalg.norm(left[first] - right[second], axis=1)

    def part(reference: int) -> Part:
        here = np.unique(our_nodes[our_references == reference])
        there = np.unique(their_nodes[their_references == reference])
        return Part(method.iterations, here, there, wording.counterparts(here, there))

    measures = {
        "similarity": np.exp(-method.gamma * gaps**2),
        "mass": masses,
        "distance": gaps,
    }
    apart = (vectors.values[0] - vectors.values[1]).reshape(references.shape)
    shares = _share_out(np.ones(count), method.gamma * count * (apart**2).sum(axis=1))
    return Findings("transport", False, first, second, measures, shares, part)


def _cover(references: Floats, nodes: Floats) -> tuple[Ints, Ints, Ints]:
    """The plan behind an embedding: references, nodes, and units, of which a node has one each."""
    points, masses, places = distinct_points(nodes)
    uniform = np.ones(len(references), np.int64)
    workspace = plan_workspace(len(points), len(references))
    plan = metered(find_plan, references, uniform, points, masses, True, workspace)
    units = np.rint(plan.shares * len(references) * len(nodes)).astype(np.int64)
    arcs, covered, units = deal_out(plan.columns, units, places)
    return plan.rows[arcs], covered, units


def _share_out(masses: Floats, exponents: Floats) -> Floats:
    exponents = np.minimum(exponents, 1e300)
    weights = masses * np.exp(exponents.min() - exponents)
    return np.asarray(weights / weights.sum())

import numpy as np
import pytest

from graphkin_kernels.match.edits import EditIndex, edit_distances
from tests.match.edit_definitions import batch_of
from tests.match.edit_samples import COSTS, KINDS, samples


@pytest.mark.parametrize("costs", COSTS.values(), ids=COSTS)
@pytest.mark.parametrize("kind", KINDS)
def test_search_equals_a_full_scan(kind, costs):
    batch = batch_of(*samples(kind, 80, (1, 8)))
    index, allowed = EditIndex(batch), np.arange(80) % 3 > 0
    for query in map(batch_of, samples(kind, 2, (4, 7), seed=1)):
        true = edit_distances(query, batch, costs=costs).distances
        radius, order = np.sort(true)[15], np.argsort(true, kind="stable")
        for options, expected in [
            ({"k": 1}, order[:1]),
            ({"k": 7}, order[:7]),
            ({"k": 500}, order),
            ({"max_distance": radius}, order[true[order] <= radius]),
            ({"k": 30, "max_distance": radius}, order[true[order] <= radius][:30]),
            ({"k": 5, "allowed": allowed}, order[allowed[order]][:5]),
        ]:
            hits = index.search(query, costs=costs, **options)
            assert hits.positions.tolist() == expected.tolist()
            assert (hits.distances == true[expected]).all()
            assert hits.exact.all()
            assert not len(hits.undecided)


@pytest.mark.parametrize("options", [{"k": 4}, {"max_distance": 12}])
def test_with_too_little_effort_no_true_hit_goes_unmentioned(options):
    batch, query = (
        batch_of(*samples("plain", 40, (9, 11))),
        batch_of(*samples("plain", 1, (10, 10), 1)),
    )
    index = EditIndex(batch)
    true, hits = index.search(query, **options), index.search(query, effort=1e-6, **options)
    assert len(true.positions)
    assert len(hits.undecided)
    assert {*true.positions} <= {*hits.positions, *hits.undecided}
    distances = edit_distances(query, batch).distances[hits.positions]
    assert ((hits.lower_bounds <= distances) & (distances <= hits.distances)).all()


def test_nothing_to_find():
    graph = batch_of({"edges": [[0, 1]]})
    assert not len(EditIndex(graph.take([])).search(graph, k=3).positions)
    assert not len(EditIndex(graph).search(batch_of({"edges": [[0, 5]]}), max_distance=1).positions)

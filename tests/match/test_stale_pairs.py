"""A pair is not judged by graphs that were written after it was found."""

from contextlib import closing

from graphkin_kernels import make_method
from graphkin_kernels.search import FOUND, UNDECIDED, find_duplicates
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.services import collections
from graphkin_service.services.identity import identity_of_pairs
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA, TRIANGLE_ABA


def test_a_pair_with_a_changed_graph_is_undecided(tmp_path):
    with closing(Engine(Settings(data_dir=tmp_path))) as engine:
        copies = [PATH_ABA | {"id": name} for name in "abc"]
        collections.upsert(engine, "c", UpsertRequest(graphs=copies))
        indexed = engine.indexes.current("c", make_method("wl"))
        found = find_duplicates(indexed.index, 1)
        collections.upsert(engine, "c", UpsertRequest(graphs=[TRIANGLE_ABA | {"id": "c"}]))
        outcomes = identity_of_pairs(engine.store, indexed.collection, found, 1)
    assert outcomes.tolist() == [FOUND, UNDECIDED, UNDECIDED]

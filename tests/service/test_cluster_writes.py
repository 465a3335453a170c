"""A clusters job with `write_to` never leaves numbers of two clusterings side by side."""

import json
import threading
from contextlib import closing

import pytest

from graphkin_kernels import InvalidParameter
from graphkin_service.api.schemas.analyses import ClustersRequest
from graphkin_service.api.schemas.collections import UpsertRequest
from graphkin_service.engine import Engine
from graphkin_service.jobs.runner import Outcome
from graphkin_service.services import analyses, collections
from graphkin_service.settings import Settings
from tests.graphs import PATH_ABA
from tests.servers import wait_until
from tests.service.stores import snapshot

GRAPHS = [PATH_ABA | {"id": n, "metadata": {"series": "old"}} for n in range(6)]
REQUEST = ClustersRequest(write_to="series")


@pytest.fixture
def engine(tmp_path, request):
    settings = Settings(data_dir=tmp_path, compile_ahead=False, **getattr(request, "param", {}))
    with closing(Engine(settings)) as opened:
        collections.upsert(opened, "c", UpsertRequest(graphs=GRAPHS))
        yield opened


@pytest.mark.parametrize(
    ("engine", "at_once", "is_one_write"),
    [({}, 6, True), ({}, 4, False), ({"max_body_bytes": 300}, 6, False)],
    indirect=["engine"],
)
def test_no_write_leaves_old_and_new_numbers(engine, monkeypatch, at_once, is_one_write):
    """A job can stop only between writes, so these are all the states that it can leave."""
    states, edit = [], engine.store.edit

    def edit_and_look(plan):
        done = edit(plan)
        graphs = map(json.loads, snapshot(engine.store, "c")[1].values())
        states.append({graph.get("metadata", {}).get("series") for graph in graphs})
        return done

    monkeypatch.setattr(engine.store, "edit", edit_and_look)
    monkeypatch.setattr(analyses, "_PATCHES_AT_ONCE", at_once)
    job = analyses.submit_clusters(engine, "c", REQUEST)
    wait_until(lambda: engine.jobs.get(job.id).status not in ("queued", "running"))
    assert not any(state >= {"old", 0} for state in states)
    assert states[-1] == {0}
    assert (len(states) == 1) == is_one_write


def test_one_job_at_a_time_writes_a_key(engine):
    release = threading.Event()
    engine.jobs.submit("fit", lambda _: Outcome(release.wait(30)))  # so that the others queue
    try:
        first = analyses.submit_clusters(engine, "c", REQUEST)
        with pytest.raises(InvalidParameter, match=f"write_to: the job {first.id}"):
            analyses.submit_clusters(engine, "c", REQUEST)
        analyses.submit_clusters(engine, "c", ClustersRequest(write_to="other"))
        engine.jobs.cancel(first.id)
        assert analyses.submit_clusters(engine, "c", REQUEST).status == "queued"
    finally:
        release.set()

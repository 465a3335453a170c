"""Indexes saved in a folder by the library, and the threads that build them."""

import os
import sys

import numpy as np
import psutil
import pytest

from graphkin_kernels import GraphBatch, InvalidIndex, make_method
from graphkin_kernels.runtime import stream_threads
from graphkin_kernels.search import Deletes, Index, IndexFolder, Upserts
from tests.graphs import random_graphs

WL = make_method("wl")
BATCH = GraphBatch.from_graphs(random_graphs(0, 30, nodes=(3, 6), attributes=2))
IDS = [f"g{number}" for number in range(30)]


@pytest.mark.parametrize("name", ["multiscale", "wegl", "wwl", "marginalized", "edit_distance"])
def test_a_mapped_index_answers_as_it_did_in_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr("graphkin_kernels.search.changes.SEGMENT_ROWS", 12)
    monkeypatch.setattr("graphkin_kernels.search.segments._SMALLEST_MAPPED", 0)
    method, folder = make_method(name).fit(BATCH), IndexFolder(tmp_path / "index")
    rows, empty = method.represent(BATCH), Index(method.comparator)
    changes = [Upserts.of(IDS, rows, [{"odd": n % 2} for n in range(30)]), Deletes(IDS[::7])]
    folder.save(empty.updated(changes, keep=folder.write))
    mapped = IndexFolder(folder.path).load(method.comparator)
    assert [segment.mapped_bytes > 0 for segment in mapped.segments] == [True] * 3
    expected = empty.updated(changes).search(rows.take([0, 1]), 4, where={"odd": 1})
    for index in (mapped, folder.save(mapped.purged())):
        assert index.search(rows.take([0, 1]), 4, where={"odd": 1}) == expected
    assert not any(b"g7" in each.ids.joined.tobytes() for each in index.segments)
    assert len(folder.files()) == len(index.segments)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size of one mapping")
def test_releasing_leaves_only_the_scanned_pages_resident(tmp_path):
    rows, folder = WL.represent(BATCH), IndexFolder(tmp_path)
    payloads = [name.encode() * 30_000 for name in IDS]
    index = folder.save(Index(WL.comparator).updated([Upserts.of(IDS, rows, (), payloads)]))

    def resident():
        maps = psutil.Process().memory_maps()
        return sum(each.rss for each in maps if each.path.startswith(str(tmp_path)))

    def read_all():
        return {hit.id: bytes(hit.payload) for hit in index.search(rows, 30).neighbours[0]}

    assert read_all() == dict(zip(IDS, payloads, strict=True))
    assert resident() > 2**20
    folder.release(index)
    assert resident() <= index.segments[0].searcher.scanned_bytes + 2 * os.sysconf("SC_PAGESIZE")
    assert read_all() == dict(zip(IDS, payloads, strict=True))


def test_no_flipped_bit_gets_past_loading(tmp_path):
    IndexFolder(tmp_path).save(Index(WL.comparator).updated([Upserts.of(IDS, WL.represent(BATCH))]))
    rng = np.random.default_rng(0)
    for path in tmp_path.iterdir():
        whole = path.read_bytes()
        for place in rng.integers(len(whole), size=100):
            damaged = bytearray(whole)
            damaged[place] ^= 1 << rng.integers(8)
            path.write_bytes(damaged)
            with pytest.raises(InvalidIndex, match="damaged"):
                IndexFolder(tmp_path).load(WL.comparator)
        path.write_bytes(whole)
    assert len(IndexFolder(tmp_path).load(WL.comparator)) == 30


def test_loading_finds_damage_that_left_a_large_files_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr("graphkin_kernels.search.folders.CHECKED_AT_ONCE", 0)
    IndexFolder(tmp_path).save(Index(WL.comparator).updated([Upserts.of(IDS, WL.represent(BATCH))]))
    (path,) = tmp_path.glob("*.segment")
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"g29", b"g92"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InvalidIndex, match="damaged"):
        IndexFolder(tmp_path).load(WL.comparator)


def test_a_folder_says_what_it_does_not_hold(tmp_path):
    with pytest.raises(InvalidIndex, match="no index is saved there"):
        IndexFolder(tmp_path / "none").load(WL.comparator)
    (tmp_path / "notes.txt").touch()
    IndexFolder(tmp_path).save(Index(WL.comparator))
    assert (tmp_path / "notes.txt").exists()
    with pytest.raises(InvalidIndex, match=r"is for Overlap\(dot\), not Overlap\(tanimoto\)"):
        IndexFolder(tmp_path).load(make_method().comparator)


def test_a_stream_keeps_its_order_reads_little_ahead_and_fails_in_turn():
    made, results = [], []

    def items():
        for number in range(100):
            made.append(number)
            yield number

    def consume():
        for result in stream_threads(lambda number: 1 / (50 - number), items(), ahead=3):
            assert len(made) <= len(results) + 4
            results.append(result)

    with pytest.raises(ZeroDivisionError):
        consume()
    assert results == [1 / (50 - number) for number in range(50)]

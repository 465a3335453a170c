"""The use case that finds the graphs which contain a pattern, or are identical to it."""

from typing import Any

import msgspec

from graphkin_kernels.graphs import GraphReader, parse_fallback
from graphkin_kernels.runtime import collected_warnings
from graphkin_kernels.search import MATCH, Index, Pattern, SplitIndex, find_matches, match_index
from graphkin_service.api.schemas.matches import MatchAnswer, MatchRequest
from graphkin_service.engine import Engine
from graphkin_service.indexing.remote import again_if_outdated
from graphkin_service.indexing.updater import Payload, fields_of, read_payload
from graphkin_service.services.cursors import cursor_after, last_before
from graphkin_service.services.encoding import check_answer_size
from graphkin_service.services.reading import new_reader
from graphkin_service.services.search import BYTES_PER_NUMBER, current_index, filter_errors

_LARGEST_SMARTS_BYTES = 2**16


@again_if_outdated
def match(engine: Engine, request: MatchRequest) -> MatchAnswer:
    """A page of the matches, in the order of the stored ids or of the request's graphs."""
    reader = new_reader(engine, request.fields)
    pattern = Pattern.read_with(reader, _smarts_or_graph(request.pattern))
    after, inline, revision = last_before(request.cursor), list[Payload](), None
    index: Index | SplitIndex
    if request.collection is None:
        index, inline = _index_of_graphs(reader, request)
    else:
        indexed = current_index(engine, request.collection, MATCH)
        index, revision = indexed.index, indexed.collection.revision
    with filter_errors():
        found = find_matches(
            index,
            pattern,
            relation=request.relation,
            induced=request.induced,
            where=request.filter,
            limit=request.limit,
            after=after,
            effort=request.effort,
        )
    numbers = sum(len(m.nodes) + len(m.payload) // BYTES_PER_NUMBER for m in found.matches)
    check_answer_size(engine.settings, numbers + len(found.undecided))
    matched, undecided = (
        [inline[int(each.id)] if inline else read_payload(each.payload) for each in some]
        for some in (found.matches, found.undecided)
    )
    last = found.matches[-1].id if found.more and found.matches else None
    answer: MatchAnswer = {
        "matches": [
            {"id": graph.id, "nodes": hit.nodes, "target": graph.target, "metadata": graph.metadata}
            for graph, hit in zip(matched, found.matches, strict=True)
        ],
        "count": found.total,
        "undecided": [graph.id for graph in undecided],
        "next_cursor": None if last is None else cursor_after(last),
        "warnings": list(dict.fromkeys([*reader.warnings(), *collected_warnings()])),
    }
    if revision is not None:
        answer["revision"] = revision
    return answer


def _smarts_or_graph(given: Any) -> Any:
    """A graph stays as JSON, which its reader decodes fastest."""
    is_short = isinstance(given, msgspec.Raw) and len(given) <= _LARGEST_SMARTS_BYTES
    return parse_fallback(given, "pattern") if is_short and b'"smarts"' in bytes(given) else given


def _index_of_graphs(reader: GraphReader, request: MatchRequest) -> tuple[Index, list[Payload]]:
    """The reader has read the pattern, so that its warnings are about both."""
    start = len(reader.graphs)
    reader.extend(request.graphs, "graphs")
    graphs, batch = reader.graphs[start:], reader.batch().take(slice(start, None))
    fields = list(map(fields_of, graphs)) if request.filter else ()
    payloads = [
        Payload(position if graph.id is None else graph.id, graph.target, graph.metadata)
        for position, graph in enumerate(graphs)
    ]
    return match_index(batch, fields=fields), payloads

"""The call that finds the nearest stored graphs."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Raw

from graphkin.ids import MadeUpId
from graphkin.sdk.answers import Method, ask, checked, in_chunks, inputs_of
from graphkin.sdk.chunks import Encoded, Fields, Graph, body_of, encode_graphs
from graphkin.sdk.paths import model_path
from graphkin.sdk.results import Answer, FusedNeighbours, Neighbours
from graphkin.sdk.self_matches import own_id, without_self
from graphkin.sdk.session import Json, Session, call

_MOST_NEIGHBOURS = 10_000


def search(
    session: Session,
    collection: str | None,
    graphs: Iterable[Graph],
    *,
    k: int = 10,
    method: Method = None,
    model: str | None = None,
    min_similarity: float | None = None,
    max_distance: float | None = None,
    filter: Mapping[str, Any] | None = None,
    exclude_self: bool | None = None,
    exact: bool | None = None,
    fuse: Literal["max", "mean"] | None = None,
    fields: Fields = None,
) -> Neighbours:
    """For each graph, a list of its nearest stored graphs, best first.

    Args:
        collection: Where to search; None means the collection that `model` was fitted on.
        k: The most neighbours for each graph.
        min_similarity: Leave out lower scores.
        max_distance: Under `edit_distance`, leave out graphs that are further away.
        filter: Values, lists or ranges that a neighbour's `target` or metadata must match.
        exclude_self: Leave out the stored graph that is the query itself.
        exact: Never search approximately, whatever that costs.
        fuse: Give one list for all `graphs`, by the "max" or "mean" of a neighbour's scores.
    """
    body = {
        "collection": collection,
        "k": k,
        "method": method,
        "model": model,
        "min_similarity": min_similarity,
        "max_distance": max_distance,
        "filter": filter,
        "exclude_self": exclude_self,
        "exact": exact,
        "fuse": fuse,
    }
    if fuse is not None:
        answer = _search_fused(session, body, list(encode_graphs(graphs, fields)), fields)
        return FusedNeighbours(answer.results).described_by(checked([answer]))

    def ask_for(chunk: list[Encoded]) -> Answer:
        request = body | body_of(chunk, fields)
        if not exclude_self or not any(isinstance(graph.id, MadeUpId) for graph in chunk):
            return ask(session, "/search", request)
        # The service goes by ids alone, so it is not told the made-up ones.
        request["graphs"] = [Raw(graph.content) for graph in chunk]
        request["k"] = k + 1 if 0 < k < _MOST_NEIGHBOURS else k
        answer = ask(session, "/search", request)
        name = _searched(session, body)
        answer.results = [
            without_self(session, name, query, hits)[:k]
            for query, hits in zip(chunk, answer.results, strict=True)
        ]
        return answer

    answers = in_chunks(graphs, fields, ask_for)
    return Neighbours(hits for answer in answers for hits in answer.results).described_by(answers)


def _search_fused(session: Session, body: Json, queries: list[Encoded], fields: Fields) -> Answer:
    """In one request, since the best by the mean cannot be put together from parts."""
    request, k = body | body_of(queries, fields), body["k"]
    made_up = [at for at, query in enumerate(queries) if isinstance(query.id, MadeUpId)]
    if not (body["exclude_self"] and made_up):
        answer = ask(session, "/search", request)
        answer.inputs = inputs_of(queries)
        return answer
    # The service is told a made-up id only once a hit has shown it to be the query's own.
    for at in made_up:
        request["graphs"][at] = Raw(queries[at].content)
    while True:
        request["k"] = min(k + len(made_up), _MOST_NEIGHBOURS) if 0 < k < _MOST_NEIGHBOURS else k
        answer = ask(session, "/search", request)
        name, found = _searched(session, body), {hit.id for hit in answer.results[0]}
        own = {at: key for at in made_up if (key := own_id(session, name, queries[at], found))}
        others = found.difference(own.values())
        if len(others) >= k or len(found) < request["k"]:
            answer.results = [[hit for hit in answer.results[0] if hit.id in others][:k]]
            answer.inputs = inputs_of(queries)
            return answer
        for at, key in own.items():
            request["graphs"][at] = queries[at].as_json(key)
        made_up = [at for at in made_up if at not in own]


def _searched(session: Session, body: Json) -> str:
    """The name of the collection."""
    name: str = body["collection"] or call(session, "GET", model_path(body["model"]))["collection"]
    return name

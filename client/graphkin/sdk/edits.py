"""The calls that change stored graphs without sending them again."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from graphkin.errors import ConversionError, GraphkinError
from graphkin.sdk.chunks import Encoded, encode_exactly, send_in_chunks
from graphkin.sdk.errors import InvalidRequest
from graphkin.sdk.filters import filter_query
from graphkin.sdk.paths import graphs_path
from graphkin.sdk.session import Json, Session, call


def patch(
    session: Session,
    collection: str,
    graphs: Iterable[Mapping[str, Any]] | Mapping[str, Any] | str | PathLike[str],
    *,
    id_column: str | None = None,
    target_column: str | None = None,
) -> Json:
    """Change the targets and metadata of stored graphs. Answers `patched` and `unchanged`.

    Each of `graphs` is a dict with an `id`, and a `target` or `metadata` keys to set; None removes
    either. A path stands for a JSON or NDJSON file of these, or for a table whose other columns
    than `id_column` and `target_column` are metadata. Each chunk of up to 10,000 is all or nothing.
    """
    if isinstance(graphs, str | PathLike):
        from graphkin.readers.patches import read_patches

        graphs = read_patches(graphs, id_column, target_column)
    elif id_column is not None or target_column is not None:
        option = "id_column" if id_column is not None else "target_column"
        raise InvalidRequest(f"{option}: it is for files; leave it out", field=option)
    path, done = graphs_path(collection), {"patched": 0, "unchanged": 0, "revision": 0}

    def send(chunk: list[Encoded]) -> None:
        answer = call(session, "PATCH", path, {"graphs": [each.as_json() for each in chunk]})
        done.update(answer, **{key: done[key] + answer[key] for key in ("patched", "unchanged")})

    try:
        send_in_chunks(_encoded([graphs] if isinstance(graphs, Mapping) else graphs), send)
    except GraphkinError as error:
        if sent := done["patched"] + done["unchanged"]:
            error.add_note(f"The first {sent} graphs were patched.")
        raise
    return done


def _encoded(patches: Iterable[Any]) -> Iterator[Encoded]:
    for position, each in enumerate(patches):
        try:
            yield Encoded(encode_exactly(each), None, False, {})
        except (TypeError, UnicodeError) as error:
            raise ConversionError(f"graphs[{position}]: {error}") from error


def delete_graphs(
    session: Session, collection: str, *, filter: Mapping[str, Any], at_most: int | None = None
) -> int:
    """Delete all the graphs that match `filter`, and say how many there were.

    If more than `at_most` match, none is deleted.
    """
    query: Json = filter_query(filter)
    if at_most is not None:
        query["at_most"] = at_most
    # A second try after a lost answer would report that there was nothing to delete.
    answer = call(session, "DELETE", graphs_path(collection), repeatable=False, query=query)
    return int(answer["deleted"])

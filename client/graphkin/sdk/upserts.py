"""Storing graphs, so that an id which a reader made up never replaces another graph."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from operator import attrgetter
from os import PathLike
from typing import Any

import msgspec

from graphkin.convert import as_graphs
from graphkin.convert.records import identity, plain
from graphkin.errors import GraphkinError
from graphkin.ids import SPELLINGS, MadeUpId
from graphkin.readers import read_graphs
from graphkin.sdk.chunks import (
    Encoded,
    Encoder,
    Fields,
    Graph,
    fields_for,
    send_while_reading,
)
from graphkin.sdk.errors import ServiceError
from graphkin.sdk.paths import graphs_path
from graphkin.sdk.results import Upserted
from graphkin.sdk.session import Json, Session, exchange, pass_on_warnings
from graphkin.streams import as_text
from graphkin.strings import names_a_file

_MOST_IDS_OF_AN_ITERATOR = 100_000
_COUNTED = re.compile(r"(\d+)( graphs .*)", re.DOTALL)


def upsert(
    session: Session,
    collection: str,
    graphs: Iterable[Graph] | str | PathLike[str],
    *,
    fields: Fields = None,
    replace: bool = True,
) -> Upserted:
    """Add graphs to a collection, which is created if need be, and `replace` those with their ids.

    A path stands for the graphs of that file or folder, and any other string for a molecule.
    Ids that a reader made up replace nothing: if other graphs have them, that file's graphs get
    new ones, which the result's `ids` tell. Any iterable is streamed in chunks; an error says how
    far it got.
    """
    items = as_graphs(graphs)
    is_list = isinstance(items, Sized) and not any(map(_is_path, items))
    size = len(items) if isinstance(items, Sized) and is_list else None
    upload = _Upload(session, graphs_path(collection), fields, replace)
    done, sent, needs_ids = Upserted(ids=[]), 0, isinstance(items, Sized)

    def send(chunk: list[Encoded]) -> None:
        nonlocal sent, needs_ids
        answers = upload.store(chunk)
        ids: list[Any] = [None] * len(chunk)
        for positions, answer in answers:
            done.upserted += answer["upserted"]
            done.replaced += answer["replaced"]
            done.unchanged += answer["unchanged"]
            done.revision = answer["revision"]
            for position, name in zip(positions, answer["ids"], strict=True):
                ids[position] = name
        sent += len(chunk)
        needs_ids = needs_ids or upload.has_made_up_ids
        if done.ids is not None and (needs_ids or sent <= _MOST_IDS_OF_AN_ITERATOR):
            done.ids += ids
        else:
            done.ids = None
        bar.update(len(chunk))

    with session.progress_bar(total=size, unit=" graphs", delay=1) as bar:
        try:
            send_while_reading(_encoded(items, fields), send)
        except GraphkinError as error:
            if isinstance(error, ServiceError):
                error.upserted = sent
            error.add_note(f"The first {sent} graphs were stored.")
            raise
        finally:
            done.warnings = upload.warnings()
            pass_on_warnings(done.warnings)
    return done


def _is_path(item: object) -> bool:
    return isinstance(item, PathLike) or (isinstance(item, str) and names_a_file(item))


def _encoded(items: Iterable[Any], fields: Fields) -> Iterator[Encoded]:
    of_objects, of_files, position = Encoder(fields), Encoder(None), 0
    has_files = False
    for item in as_text(items):
        if type(item) is dict or not _is_path(item):
            yield of_objects.one(item, "graphs", position)
            position += 1
            continue
        has_files = True
        for graph in as_text(read_graphs(item, fields=fields)):
            yield of_files.one(graph, "graphs", position)
            position += 1
    if not has_files:
        of_objects.refuse_unused_fields()


def _has_made_up_ids(graphs: list[Encoded]) -> bool:
    return MadeUpId in map(type, map(attrgetter("id"), graphs))


class _Upload:
    """The requests of one upsert. A file's made-up ids change together, so that it stays whole."""

    def __init__(self, session: Session, path: str, fields: Fields, replace: bool) -> None:
        self._session, self._path, self._fields, self._replace = session, path, fields, replace
        self._spelling_of_file: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()
        self._renamed, self._example = 0, ""
        self.has_made_up_ids = False

    def store(self, chunk: list[Encoded]) -> list[tuple[list[int], Json]]:
        """The answers, each with the positions in `chunk` that it covers: one, unless ids clash."""
        if not _has_made_up_ids(chunk):
            return [(list(range(len(chunk))), self._put(chunk, self._replace))]
        self.has_made_up_ids = True
        # Given ids go first, so that made-up ones give way to them.
        groups: dict[str | None, list[int]] = {None: []}
        for position, graph in enumerate(chunk):
            file = graph.id.file if isinstance(graph.id, MadeUpId) else None
            groups.setdefault(file, []).append(position)
        if not groups[None]:
            del groups[None]
        return self._store(chunk, list(groups.items()))

    def _store(
        self, chunk: list[Encoded], groups: list[tuple[str | None, list[int]]]
    ) -> list[tuple[list[int], Json]]:
        positions = sorted(position for _, group in groups for position in group)
        graphs = [chunk[position] for position in positions]
        file = groups[0][0]
        are_given = len(groups) == 1 and file is None
        if len(groups) == 1 or not self._have_repeats(graphs):
            try:
                return [(positions, self._put(graphs, self._replace and are_given))]
            except ServiceError as error:
                is_last = len(groups) == 1 and self._spelling_of_file[file or ""] == SPELLINGS - 1
                if error.code != "id_taken" or are_given or is_last:
                    raise error.at_positions(positions) from error.__cause__
        if len(groups) == 1:
            self._spelling_of_file[file or ""] += 1
            return self._store(chunk, groups)
        middle = len(groups) // 2
        return self._store(chunk, groups[:middle]) + self._store(chunk, groups[middle:])

    def _new_id(self, graph: Encoded) -> str | None:
        if isinstance(graph.id, MadeUpId) and (spelling := self._spelling_of_file[graph.id.file]):
            return graph.id.spellings(graph.content)[spelling]
        return None

    def _have_repeats(self, graphs: list[Encoded]) -> bool:
        ids = [self._new_id(graph) or graph.id for graph in graphs if graph.id is not None]
        return len({identity(plain(name)) for name in ids}) < len(ids)

    def _put(self, graphs: list[Encoded], replace: bool) -> Json:
        new_ids: list[str | None] = []
        texts = map(msgspec.Raw, map(attrgetter("content"), graphs))
        if _has_made_up_ids(graphs):
            new_ids = list(map(self._new_id, graphs))
            texts = map(Encoded.as_json, graphs, new_ids)
        body = {
            "graphs": list(texts),
            "fields": fields_for(graphs, self._fields),
            "replace": replace,
        }
        content = exchange(self._session, "PUT", self._path, body)
        answer = msgspec.json.decode(content, type=Json)
        for graph, name in zip(graphs, new_ids, strict=False):
            if name:
                self._renamed += 1
                self._example = self._example or f"{graph.id!r} of {graph.id.file} is {name!r}"
        for message in answer["warnings"]:
            counted = _COUNTED.fullmatch(message)
            self._warnings[counted[2] if counted else message] += int(counted[1]) if counted else 0
        return answer

    def warnings(self) -> list[str]:
        """Those of all requests, with their counts of graphs added up."""
        messages = [f"{count or ''}{text}" for text, count in self._warnings.items()]
        if self._renamed:
            messages.append(
                f"{self._renamed} graphs that their file does not name got new ids, since other "
                f"graphs have the usual ones: {self._example}; to replace graphs, give them ids"
            )
        return messages

"""The commands that fetch, store, list and delete."""

import json
import re
import zipfile
from collections.abc import Iterator
from enum import StrEnum
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from graphkin_service.cli.batches import ids_of
from graphkin_service.cli.comparing import CollectionName
from graphkin_service.cli.connection import Connection
from graphkin_service.cli.filtering import Filters, filter_from
from graphkin_service.cli.options import NOT_FOUND, UNAVAILABLE, command, stop
from graphkin_service.cli.output import Output, note
from graphkin_service.cli.reading import GraphFile, Reading

commands = typer.Typer()

_TU_ARCHIVE = "https://www.chrsmrrs.com/graphkerneldatasets"
_COLUMNS = {
    "collections": ("name", "count", "revision"),
    "graphs": ("id", "target"),
    "models": ("name", "task", "collection", "version"),
    "jobs": ("id", "kind", "status", "progress", "created"),
}


class Listed(StrEnum):
    collections = "collections"
    graphs = "graphs"
    models = "models"
    jobs = "jobs"


class Deleted(StrEnum):
    collection = "collection"
    graph = "graph"
    graphs = "graphs"
    model = "model"
    job = "job"


@commands.command()
@command
def load(
    collection: CollectionName,
    file: GraphFile,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite stored graphs that have the ids in FILE")
    ] = False,
    id_prefix: Annotated[
        str | None, Option(help="Put before each id; numbered graphs then count as named")
    ] = None,
    *,
    output: Output,
    connection: Connection,
    reading: Reading,
) -> None:
    """Store the graphs of FILE in a collection, which is created if need be."""
    import graphkin
    from graphkin.streams import as_text

    def prefixed(position: int, graph: dict[str, Any]) -> dict[str, Any]:
        return graph | {"id": f"{id_prefix}{ids_of([graph], position)[0]}"}

    graphs = reading.graphs(file)
    if id_prefix is not None:
        graphs = starmap(prefixed, enumerate(as_text(graphs)))
    with connection.client(stores=True) as client:
        try:
            done = client.upsert(collection, graphs, replace=replace)
        except graphkin.InvalidRequest as error:
            if error.code == "id_taken":
                error.add_note("Pass --replace to overwrite, or a new --id-prefix to keep both.")
            raise
        count = client.collection(collection)["count"]
    output.show(
        ("collection", "loaded", "count", "replaced", "unchanged"),
        [(collection, done.upserted, count, done.replaced, done.unchanged)],
    )


@commands.command()
@command
def convert(file: GraphFile, *, reading: Reading) -> None:
    """Print the graphs of FILE in the compact form, one on each line."""
    for graph in reading.graphs(file):
        print(json.dumps(graph, separators=(",", ":")))


@commands.command("list")
@command
def list_things(
    kind: Listed,
    collection: Annotated[str | None, Argument(help="Whose graphs to list")] = None,
    where: Filters = None,
    *,
    output: Output,
    connection: Connection,
) -> None:
    """List collections, models, jobs, or the graphs of a collection."""
    if (kind == Listed.graphs) != (collection is not None):
        raise BadParameter("name a collection when listing graphs, and only then")
    if where and collection is None:
        raise BadParameter("it is for listing graphs; leave it out", param_hint="--filter")
    with connection.client() as client:
        if collection is None:
            items = _listed(client, kind)
        else:
            items = client.graphs(collection, filter=filter_from(where))
        columns = _COLUMNS[kind]
        if not output.as_json:
            items = ({key: item.get(key) for key in (*columns, "metadata")} for item in items)
        output.show_records(columns, items, has_metadata=kind == Listed.graphs)


def _listed(client: Any, kind: Listed) -> Iterator[dict[str, Any]]:
    cursor = ""
    while cursor is not None:
        page = client.page(kind.value, cursor=cursor, limit=100)
        yield from page[kind]
        cursor = page["next_cursor"]


@commands.command()
@command
def delete(
    kind: Deleted,
    name: Annotated[str, Argument(help="Its name or id; for graphs, their collection's name")],
    graph_id: Annotated[str | None, Argument(help="The graph's id")] = None,
    where: Filters = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Delete graphs without asking")] = False,
    *,
    connection: Connection,
) -> None:
    """Delete a collection, a graph, the graphs that match a filter or a model, or cancel a job."""
    if (kind == Deleted.graphs) != bool(where) or (yes and not where):
        raise BadParameter("`delete graphs` needs --filter, and only it takes --filter and --yes")
    if (kind == Deleted.graph) != (graph_id is not None):
        raise BadParameter("give a graph's id when deleting a graph, and only then")
    with connection.client() as client:
        if graph_id is not None:
            client.delete_graph(name, graph_id)
        elif kind == Deleted.graphs:
            _delete_matching(client, name, filter_from(where), asks=not yes)
        elif kind == Deleted.job:
            note(f"the job is {client.cancel(name)['status']}")
        else:
            getattr(client, f"delete_{kind}")(name)


def _delete_matching(client: Any, name: str, where: dict[str, Any] | None, *, asks: bool) -> None:
    count = None
    if asks and where:
        count, total = client.count(name, filter=where), client.count(name)
        question = f"Delete {count} of the {total} graphs in {name}? (--yes does not ask)"
        if count:
            typer.confirm(question, abort=True, err=True)
    note(f"deleted {client.delete_graphs(name, filter=where, at_most=count)} graphs")


@commands.command()
@command
def dataset(
    name: Annotated[str, Argument(help="Such as MUTAG; see https://graphlearning.io")],
    folder: Annotated[Path, Option(help="Where to put NAME.zip")] = Path(),
    mirror: Annotated[str, Option(envvar="GRAPHKIN_MIRROR", help="Where from")] = _TU_ARCHIVE,
) -> None:
    """Download a TU data set, and print the path of its archive."""
    import httpx
    from tqdm import tqdm

    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise BadParameter("use letters, digits, dots, dashes and underscores", param_hint="NAME")
    archive, url = folder / f"{name}.zip", f"{mirror.rstrip('/')}/{name}.zip"
    if archive.exists():
        note("it is already there")
        print(archive)
        return
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # so that a broken download leaves nothing
        part = Path(scratch) / archive.name
        try:
            with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
                if response.status_code == 404:
                    stop(f"there is no {url}; names are case-sensitive", NOT_FOUND)
                size = int(response.raise_for_status().headers.get("content-length", 0)) or None
                bar = tqdm(total=size, unit="B", unit_scale=True, disable=None, leave=False)
                with bar, part.open("wb") as file:
                    for chunk in response.iter_bytes():
                        bar.update(file.write(chunk))
        except httpx.HTTPError as error:
            stop(f"could not fetch {url}: {error}", UNAVAILABLE)
        if not zipfile.is_zipfile(part):
            stop(f"{url} is not a zip archive", UNAVAILABLE)
        part.rename(archive)
    print(archive)

"""Finding the files to read under a path, and the format of each."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from graphkin.convert.fields import listed, warn
from graphkin.errors import ReadError
from graphkin.readers.source import Source

_SUFFIXES = {
    "json": ".json .cyjs .jgf",
    "ndjson": ".ndjson .jsonl",
    "graphml": ".graphml .xml",
    "gml": ".gml",
    "gexf": ".gexf",
    "table": ".csv .tsv .tab .txt",
    "xlsx": ".xlsx",
    "parquet": ".parquet",
    "smiles": ".smi .smiles .ism .cxsmiles",
    "edgelist": ".edgelist .edges .ncol",
    "dot": ".dot .gv",
    "pajek": ".net .paj",
    "gxl": ".gxl",
    "sif": ".sif",
    "graph6": ".g6 .s6 .graph6 .sparse6",
    "mtx": ".mtx",
    "npy": ".npy",
    "npz": ".npz",
    "matrix": "",
    "sdf": ".sdf .sd .mol",
    "mol2": ".mol2",
    "pdb": ".pdb .ent",
}
FORMATS = tuple(_SUFFIXES)
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

_TU_FILE = re.compile(
    r"(.+)_(a|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt", re.IGNORECASE
)
_PAIR_WORD = re.compile(r"(node|vertices|vertex|edge|link)s?", re.IGNORECASE)
_NOTES = re.compile(r"readme|licen[cs]e|\.md$", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    """One file, or with the formats "tu" and "pair" several files by their parts' names."""

    format: str
    stem: str
    source: Source
    parts: dict[str, Source]


def find(
    path: Path, format: str | None, encoding: str, reject: Callable[[ReadError], None]
) -> Iterator[tuple[Item, bool]]:
    """Yield each item, open for reading, and whether it is the only one."""
    if not path.exists():
        raise ReadError(str(path), "there is no such file or folder")
    if not path.is_dir() and not path.is_file():
        # Tables are read more than once, and a pipe would lose its first rows.
        raise ReadError(str(path), "is a pipe or a device: save it as a file first")
    if path.is_dir():
        files = list(_walk(path, encoding))
    elif path.suffix.lower() != ".zip" and (tu_file := _TU_FILE.match(path.name)):
        siblings = [
            on_disk(file, path.parent, encoding)
            for file in path.parent.iterdir()
            if (other := _TU_FILE.match(file.name)) and other[1] == tu_file[1]
        ]
        files = siblings if _tu_sets(siblings) else [on_disk(path, path.parent, encoding)]
    else:
        files = [on_disk(path, path.parent, encoding)]

    return find_among(files, str(path), format, reject, is_folder=path.is_dir())


def find_among(
    files: list[Source],
    name: str,
    format: str | None,
    reject: Callable[[ReadError], None],
    *,
    is_folder: bool = False,
) -> Iterator[tuple[Item, bool]]:
    """As `find`, for the files that the caller calls `name`."""
    is_named = not is_folder
    archives = [file for file in files if file.path.suffix.lower() == ".zip"]
    items = _items([file for file in files if file not in archives], format, is_named)
    if not items and not archives:
        raise ReadError(name, f"holds no graph files ({', '.join(_FORMAT_OF)}, or TU)")
    for item in items:
        yield item, len(items) + len(archives) == 1
    for archive in archives:
        try:
            with ExitStack() as stack:
                members = _items(_members(archive, stack, is_folder), format, is_named=False)
                if not members:
                    raise archive.error("holds no graph files")
                for item in members:
                    yield item, len(items) + len(archives) == len(members) == 1
        except ReadError as error:
            if not is_folder:
                raise
            reject(error)


def on_disk(file: Path, root: Path, encoding: str) -> Source:
    relative = PurePosixPath(file.relative_to(root).as_posix())
    return Source(str(file), relative, lambda: file.open("rb"), encoding)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _walk(root: Path, encoding: str) -> Iterator[Source]:
    def refuse(error: OSError) -> None:
        raise ReadError(error.filename, f"cannot be read: {error.strerror}")

    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        for name in names:
            if not _is_hidden(name):
                yield on_disk(Path(folder, name), root, encoding)


def _members(file: Source, stack: ExitStack, is_in_folder: bool) -> list[Source]:
    archive = stack.enter_context(file.archive())
    root = file.path.with_suffix("") if is_in_folder else PurePosixPath()
    members: dict[str, Source] = {}
    for member in archive.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        if member.is_dir() or any(map(_is_hidden, set(path.parts) - {".."})):
            continue
        if member.flag_bits & 1:
            raise file.error("is encrypted: unpack it first")
        opener = partial(archive.open, member)
        name = f"{file.name}/{path}"
        if name in members:
            raise file.error(f"holds two files named {path}: rename one")
        members[name] = Source(name, root / path, opener, file.encoding, file.limits)
        members[name].reserve(member.file_size)
    return list(members.values())


def _tu_sets(files: list[Source]) -> dict[str, dict[str, Source]]:
    sets: dict[str, dict[str, Source]] = {}
    for file in files:
        if match := _TU_FILE.fullmatch(str(file.unzipped_path)):
            sets.setdefault(match[1], {})[match[2].lower()] = file
    return {stem: parts for stem, parts in sets.items() if len(parts) > 1 or "a" not in parts}


def _items(files: list[Source], format: str | None, is_named: bool) -> list[Item]:
    tu_sets = _tu_sets(files)
    items = [Item("tu", stem, next(iter(parts.values())), parts) for stem, parts in tu_sets.items()]
    taken = {file.name for parts in tu_sets.values() for file in parts.values()}
    unread = []
    for file in files:
        path = file.unzipped_path
        if file.name in taken or (not is_named and _NOTES.search(path.name)):
            continue
        # Beside a TU data set, other text files are its splits and notes.
        is_companion = bool(tu_sets) and path.suffix.lower() == ".txt"
        if not is_companion and (found := format or _FORMAT_OF.get(path.suffix.lower())):
            items.append(Item(found, str(path.with_suffix("")), file, {}))
        elif path.name.startswith("out."):  # as KONECT names its edge lists
            items.append(Item("edgelist", str(path.with_name(path.name[4:] or "out")), file, {}))
        elif is_named:
            raise file.error(
                f"its name does not tell its format: pass format, one of {', '.join(FORMATS)}"
            )
        else:
            unread.append(file.path)
    if unread and items:
        warn(f"files of no known graph format were not read: {listed(unread, 5)}")
    return sorted(_paired(items), key=_natural_order)


def _paired(items: list[Item]) -> Iterator[Item]:
    """Joins two tables whose names differ only in saying nodes or edges."""
    groups: dict[tuple[str, str, str], list[tuple[str, Item]]] = {}
    for item in items:
        folder, _, name = item.stem.rpartition("/")
        if item.format == "table" and (words := list(_PAIR_WORD.finditer(name))):
            word = words[-1]
            part = "edges" if word[1].lower() in ("edge", "link") else "nodes"
            key = (folder, name[: word.start()], name[word.end() :])
            groups.setdefault(key, []).append((part, item))
        else:
            yield item
    for (folder, before, after), group in groups.items():
        parts = {part: item.source for part, item in group}
        if len(group) == len(parts) == 2:
            name = re.sub(r"^[\W_]+|[\W_]+$", "", before + after)
            stem = (
                "/".join(filter(None, (folder, name)))
                or PurePosixPath(parts["edges"].name).parent.name
            )
            yield Item("pair", stem or "graph", parts["edges"], parts)
        else:
            yield from (item for _, item in group)


def _natural_order(item: Item) -> tuple[str, str]:
    """Puts g2 before g10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), item.stem), item.source.name

"""Finding the files to read under a path, and the format of each."""

import os
import re
import zipfile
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
    "edgelist": ".edgelist .edges",
    "sdf": ".sdf .sd .mol",
    "mol2": ".mol2",
    "pdb": ".pdb .ent",
}
FORMATS = tuple(_SUFFIXES)
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

_TU_FILE = re.compile(
    r"(.+)_(a|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt", re.IGNORECASE
)
_NOTES = re.compile(r"readme|licen[cs]e|\.md$", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    """One file, or with the format "tu" the files of one data set by their parts' names."""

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
            _on_disk(file, path.parent, encoding)
            for file in path.parent.iterdir()
            if (other := _TU_FILE.match(file.name)) and other[1] == tu_file[1]
        ]
        files = siblings if _tu_sets(siblings) else [_on_disk(path, path.parent, encoding)]
    else:
        files = [_on_disk(path, path.parent, encoding)]

    is_named = not path.is_dir() and path.suffix.lower() != ".zip"
    archives = [file for file in files if file.path.suffix.lower() == ".zip"]
    items = _items([file for file in files if file not in archives], format, is_named)
    if not items and not archives:
        raise ReadError(str(path), f"holds no graph files ({', '.join(_FORMAT_OF)}, or TU)")
    for item in items:
        yield item, len(items) + len(archives) == 1
    for archive in archives:
        try:
            with ExitStack() as stack:
                members = _items(_members(archive, stack, path.is_dir()), format, is_named=False)
                if not members:
                    raise archive.error("holds no graph files")
                for item in members:
                    yield item, len(items) + len(archives) == len(members) == 1
        except ReadError as error:
            if not path.is_dir():
                raise
            reject(error)


def _on_disk(file: Path, root: Path, encoding: str) -> Source:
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
                yield _on_disk(Path(folder, name), root, encoding)


def _members(file: Source, stack: ExitStack, is_in_folder: bool) -> list[Source]:
    archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(file.binary())))
    root = file.path.with_suffix("") if is_in_folder else PurePosixPath()
    members = []
    for member in archive.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        if member.is_dir() or any(map(_is_hidden, set(path.parts) - {".."})):
            continue
        if member.flag_bits & 1:
            raise file.error("is encrypted: unpack it first")
        opener = partial(archive.open, member)
        members.append(Source(f"{file.name}/{path}", root / path, opener, file.encoding))
    return members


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
        elif is_named:
            raise file.error(
                f"its name does not tell its format: pass format, one of {', '.join(FORMATS)}"
            )
        else:
            unread.append(file.path)
    if unread and items:
        warn(f"files of no known graph format were not read: {listed(unread, 5)}")
    return sorted(items, key=_natural_order)


def _natural_order(item: Item) -> tuple[str, str]:
    """Puts g2 before g10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), item.stem), item.source.name

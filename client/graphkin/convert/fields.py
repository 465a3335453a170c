"""Which keys of a node or an edge hold its label, attributes and weight."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from graphkin.errors import ConversionError, ReadWarning

Graph = dict[str, Any]
Fields = Mapping[str, str | Sequence[str] | None]

DEFAULT_KEYS = {
    "node_label": "label",
    "node_attributes": "attributes",
    "edge_label": "label",
    "edge_weight": "weight",
    "edge_attributes": "attributes",
}


def compact_key(field: str) -> str:
    return field.removesuffix("s") + "s"


_collected: ContextVar[list[str] | None] = ContextVar("read warnings", default=None)


class Selection:
    """The caller's `fields`, and which of them the graphs seen so far have had."""

    def __init__(self, fields: Fields | None) -> None:
        self.chosen = {field: keys for field, keys in (fields or {}).items() if keys is not None}
        for field in self.chosen.keys() - DEFAULT_KEYS.keys():
            raise ConversionError(f"fields has no {field!r}: use {', '.join(DEFAULT_KEYS)}")
        if len(self.keys("edge_weight")) != 1:
            raise ConversionError("fields.edge_weight is one number: name one key")
        self.was_applied = False
        """Whether any graph so far kept its data under keys."""
        self._problems: dict[tuple[str, str], str | None] = {}
        self._reported: set[tuple[str, Any]] = set()

    def keys(self, field: str) -> Sequence[str]:
        keys = self.chosen.get(field, DEFAULT_KEYS[field])
        return [keys] if isinstance(keys, str) else keys

    def available(self, field: str, present: Collection[Any]) -> Sequence[str]:
        """The keys to read `field` from, or none if a graph with the keys `present` lacks them."""
        keys = self.keys(field)
        found = [key for key in keys if key in present]
        if field in self.chosen:
            for key in keys:
                if key in found:
                    self._problems[field, key] = None
                elif (field, key) not in self._problems:
                    problem = self._problems[field, key] = (
                        f"fields.{field} names {key!r}, but the {field[:4]}s have "
                        f"{listed(present) or 'no keys'}"
                    )
                    warn(problem)
        return keys if found else ()

    def mistakes(self) -> list[str]:
        """What to say of each chosen key that no graph has had."""
        return [problem for problem in self._problems.values() if problem]

    def report_unread(self, owner: str, keys: Iterable[Any]) -> None:
        """Warn once of keys left out, unless the caller has chosen among the owner's keys."""
        new = [key for key in keys if (owner, key) not in self._reported]
        if new and not any(field.startswith(owner) for field in self.chosen):
            self._reported.update((owner, key) for key in new)
            warn(
                f"{owner} data under {listed(new)} was not read: choose keys with fields, "
                f'such as {{"{owner}_label": "{min(map(str, new))}"}}'
            )


def listed(names: Iterable[Any], limit: int = 12) -> str:
    names = sorted(map(str, names))
    return ", ".join(repr(name[:60]) for name in names[:limit]) + ", ..." * (len(names) > limit)


def warn(message: str) -> None:
    """Give a `ReadWarning` or, within `collect_read_warnings`, add the message to that list."""
    if (collected := _collected.get()) is None:
        warnings.warn(message, ReadWarning, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collect_read_warnings() -> Iterator[list[str]]:
    """Unlike `warnings.catch_warnings`, this leaves other threads alone."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)

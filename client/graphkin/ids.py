"""The ids that readers make up for graphs which their files do not name."""

from enum import StrEnum
from hashlib import blake2b
from typing import Any

SPELLINGS = 3
"""How many ids a graph with a made-up one may be stored under."""


class MadeUpId(StrEnum):
    """A position or a file's name. It is text, marked so that it never replaces another graph.

    The mark is on the id, so that it survives copies of the graph. This is an enumeration without
    members because msgspec encodes no other subclass of str.
    """

    file: str
    stem: str
    """The file's name, if the id does not hold it already."""

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return made_up_id, (str(self), self.file, self.stem)

    def spellings(self, content: bytes) -> list[str]:
        """The ids to store a graph under, in order of preference: 0, b/0 and b/0~5f1c09e2ab34."""
        in_file = f"{self.stem}/{self}" if self.stem else str(self)
        by_content = f"{in_file}~{blake2b(content, digest_size=6).hexdigest()}"
        return [str(self), in_file if self.stem else by_content, by_content]


def made_up_id(text: str, file: str, stem: str = "") -> MadeUpId:
    name = str.__new__(MadeUpId, text)
    name._name_ = name._value_ = text
    name.file, name.stem = file, stem
    return name

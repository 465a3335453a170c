"""The exceptions of the library. Each names a field, what is wrong with it, and the cure."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar, Self


class GraphkinError(Exception):
    """Bad input: `field` is its path, `problem` what is wrong, and `cure` what to do."""

    code: ClassVar[str] = "error"

    def __init__(self, field: str, problem: str, cure: str) -> None:
        super().__init__(field, problem, cure)
        self.field, self.problem, self.cure = field, problem, cure

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}; {self.cure}"

    def under(self, parent: str) -> Self:
        """The same error, with its field given as a path from `parent`."""
        separator = "." if parent and self.field[:1] not in ("", "[") else ""
        return type(self)(parent + separator + self.field, self.problem, self.cure)


class InvalidGraph(GraphkinError, ValueError):
    code = "invalid_graph"


class InvalidParameter(GraphkinError, ValueError):
    code = "invalid_parameter"


class InvalidModel(GraphkinError, ValueError):
    code = "invalid_model"


class InvalidIndex(GraphkinError, ValueError):
    code = "invalid_index"


class NotFitted(GraphkinError):
    code = "not_fitted"


class NoEmbedding(GraphkinError):
    code = "no_embedding"


class NoExplanation(GraphkinError):
    code = "no_explanation"


class TooExpensive(GraphkinError):
    code = "too_expensive"


class Cancelled(Exception):
    """Raised once nobody wants the result."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The cure for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(word[:64].lower(), names, n=1, cutoff=0.5)
    return f"did you mean '{nearest[0]}'?" if nearest else f"use one of {', '.join(names)}"


def brief(value: object) -> str:
    """A user's value, short and printable enough to quote in a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."

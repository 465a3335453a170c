"""Finding the columns of an edge table by their names, in a file or in a DataFrame."""

import re
from collections.abc import Sequence

_END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("sourceid", "targetid"),
    ("sourcenode", "targetnode"),
    ("from", "to"),
    ("fromid", "toid"),
    ("fromnode", "tonode"),
    ("fromnodeid", "tonodeid"),
    ("src", "dst"),
    ("node1", "node2"),
)
GRAPH_NAMES = ("graph", "graphid", "graphname")
_OF_SOURCE = re.compile(r"(?:source|src|from)([\W_].+)")
_TARGET_WORDS = ("target", "destination", "dest", "dst", "to")
_FIRST_OF_PAIR = re.compile(r"(.*[^\W\d_]{2}[\W_]*)(1|(?<=[\W_])a|(?<![A-Z])A)")


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def usual_ends(header: Sequence[str]) -> tuple[str, str] | None:
    """The two columns that have the usual names of an edge's ends."""
    names = {plain_name(name): name for name in header}
    return next(((names[a], names[b]) for a, b in _END_NAMES if a in names and b in names), None)


def matching_pairs(header: Sequence[str]) -> list[tuple[str, str]]:
    """Columns named alike, as gene1 and gene2, "Gene A" and "Gene B", or src_ip and dst_ip."""
    names, pairs = set(header), []
    for first in header:
        if len(first) < 100 and (match := _FIRST_OF_PAIR.fullmatch(first)):
            second = match[1].lstrip("#% ") + chr(ord(match[2]) + 1)
            pairs += [(first, second)] * (second in names)
        elif match := _OF_SOURCE.fullmatch(first):
            seconds = (f"{word}{match[1]}" for word in _TARGET_WORDS)
            pairs += [(first, second) for second in seconds if second in names]
    return pairs

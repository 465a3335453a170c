"""Pajek networks and projects.

NetworkX's parser merges vertices that share a label and passes over lists and later sections.
"""

import re
from collections.abc import Iterator

from graphkin.convert.fields import Graph, listed, warn
from graphkin.readers.assembly import Data, Network, graphs_of
from graphkin.readers.source import Options, Source, is_comment

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(r"[+-]?(\d++[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_EDGE_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_BYTES_OF_A_NODE = 64


def read(source: Source, options: Options) -> Iterator[Graph]:
    parser = _Parser(source, options)
    with source.text() as text:
        for number, line in enumerate(text, 1):
            words = [a or b for a, b in _WORD.findall(line)] if '"' in line else line.split()
            try:
                if words and not is_comment(words[0]):
                    parser.take(words)
            except (ValueError, IndexError) as error:
                problem = (
                    error if type(error) is _Problem else f"{line.strip()[:80]!r} does not fit"
                )
                raise source.error(f"is not valid Pajek: {problem}", f"line {number}") from None
    if not parser.networks:
        raise source.error("is not valid Pajek: it has no *Vertices")
    if parser.unread:
        warn(f"Pajek's {listed(parser.unread)} sections were not read")
    return graphs_of(parser.networks, _named, source, options)


class _Problem(ValueError):
    pass


class _Parser:
    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options
        self.networks: list[Network] = []
        self.unread: set[str] = set()
        self.section = self.name = ""
        self.relation: Data = {}
        self.first_side = self.row = self.size = self.total = 0

    def take(self, words: list[str]) -> None:
        if words[0][:1] == "*":
            self._start(words[0].lower(), words[1:])
        elif self.section in ("*edges", "*arcs"):
            data = dict(self.relation)
            if words[0].endswith(":"):
                data["label"] = words.pop(0)[:-1]
            if len(words) > 2 and _NUMBER.fullmatch(words[2]):
                data["weight"] = float(words[2].replace(",", "."))
            if "l" in words[2:-1]:
                data["label"] = words[words.index("l") + 1]
            self._add(int(words[0]), int(words[1]), data)
        elif self.section == "*vertices":
            data = self.networks[-1].nodes[self._vertex(int(words[0]))]
            data.update(zip(("name",), words[1:], strict=False))
            data.update(zip("xyz", filter(_NUMBER.fullmatch, words[2:5]), strict=False))
        elif self.section == "*matrix":
            # In a two-mode network, the rows are the first side and the columns the second.
            width = self.size - self.first_side
            if self.row % width + len(words) > width:
                raise _Problem(f"a row of this matrix should have {width} numbers")
            for weight in map(float, words):
                row, column = divmod(self.row, width)
                self.row += 1
                if weight:
                    self._add(
                        row + 1, self.first_side + column + 1, self.relation | {"weight": weight}
                    )
        elif self.section in _EDGE_SECTIONS:
            for target in words[1:]:
                self._add(abs(int(words[0])), abs(int(target)), self.relation)

    def _start(self, section: str, words: list[str]) -> None:
        if section == "*vertices" and self.section in self.unread:
            return  # a partition or a vector counts its values so
        self.section = section
        if section == "*network":
            self.name = " ".join(words)
        elif section == "*vertices":
            self.size, self.first_side = int(words[0]), int(words[1]) if words[1:] else 0
            if not 0 <= self.first_side < self.size < 2**31:
                raise ValueError
            self.total += self.size
            self.source.reserve(self.total * _BYTES_OF_A_NODE)
            nodes: dict[int, Data] = {vertex: {} for vertex in range(1, self.size + 1)}
            self.networks.append(Network(False, {"name": self.name}, nodes))
            self.name = ""
        elif section not in _EDGE_SECTIONS:
            self.unread.add(section)
        elif not self.networks:
            raise _Problem("*Vertices must come before the edges")
        else:
            is_relation = bool(words) and words[0].startswith(":")
            self.relation = {"label": words[-1].lstrip(":")} if is_relation else {}
            self.row = 0

    def _add(self, source: int, target: int, data: Data) -> None:
        is_directed = "arcs" in self.section or (self.section == "*matrix" and not self.first_side)
        self.networks[-1].edges.append(
            (self._vertex(source), self._vertex(target), is_directed, data)
        )

    def _vertex(self, number: int) -> int:
        if not 1 <= number <= self.size:
            raise _Problem(f"there is no vertex {number}: number them from 1 to {self.size}")
        return number


def _named(network: Network) -> Network:
    """A vertex's label is its name, and serves as its id unless two vertices share one."""
    names = {vertex: data.get("name", str(vertex)) for vertex, data in network.nodes.items()}
    if len(set(names.values())) == len(names):
        network.nodes = {names[vertex]: data for vertex, data in network.nodes.items()}
        network.edges = [(names[a], names[b], way, data) for a, b, way, data in network.edges]
    return network

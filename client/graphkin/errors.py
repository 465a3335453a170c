"""What the SDK raises and warns of."""


class GraphkinError(Exception):
    """The base of every error that the SDK raises."""


class ConversionError(GraphkinError, ValueError):
    """An object cannot be turned into a graph."""


class ReadError(GraphkinError, ValueError):
    """A file, or the record at `place` in it (such as "line 7"), cannot be read."""

    def __init__(self, file: str, problem: str, place: str | None = None) -> None:
        super().__init__(file, problem, place)
        self.file = file
        self.problem = problem
        self.place = place

    def __str__(self) -> str:
        where = f"{self.file}, {self.place}" if self.place else self.file
        return f"{where}: {self.problem}"


class UnusedOption(ReadError):
    """A reading option means nothing in a file's format."""

    def __init__(self, file: str, option: str) -> None:
        super().__init__(file, f"this format has no use for {option}: leave it out")
        self.args, self.option = (file, option), option


class ReadWarning(UserWarning):
    """Part of a file was left out, or was read in a way that the caller should know of."""

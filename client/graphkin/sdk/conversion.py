"""The call that has the service read a file."""

from os import PathLike
from pathlib import Path
from typing import Any

from graphkin.sdk.session import Json, Session, call, encode


def convert(session: Session, /, path: str | PathLike[str], **options: Any) -> list[Json]:
    """The graphs of a file in the compact form, read by the service with its own parsers.

    `options` are those of `read_graphs`, which does the same here and needs no service.
    """
    if "fields" in options:
        options["fields"] = encode(options["fields"]).decode()
    query = {"filename": Path(path).name, **options}
    return list(call(session, "POST", "/convert", Path(path).read_bytes(), query=query)["graphs"])

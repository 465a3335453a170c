"""The client that commands use: for a server, or for the same service run inside this process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from graphkin_service.cli.options import UNAVAILABLE, stop

if TYPE_CHECKING:
    from graphkin import Client


@dataclass
class Connection:
    url: Annotated[
        str | None, Option(help="A server [default: GRAPHKIN_URL, or else work locally]")
    ] = None
    data_dir: Annotated[
        Path | None,
        Option(help="Work locally, on this folder [default: GRAPHKIN_DATA_DIR or graphkin-data]"),
    ] = None

    def __post_init__(self) -> None:
        if self.url and self.data_dir is not None:
            raise BadParameter("--url and --data-dir each name a store; give one of them")

    @contextmanager
    def client(self, *, stores: bool = False) -> Iterator["Client"]:
        """Only a command that `stores` something makes a data directory."""
        from graphkin import Client

        url = self.url
        if url is None and self.data_dir is None:
            url = os.environ.get("GRAPHKIN_URL")
        with ExitStack() as stack:
            if url:
                yield stack.enter_context(Client(url))
                return
            folder = self.data_dir or Path(os.environ.get("GRAPHKIN_DATA_DIR") or "graphkin-data")
            if not stores and not folder.exists():
                folder = Path(stack.enter_context(TemporaryDirectory()))
            settings = {} if self.data_dir is None else {"store_url": None}
            try:
                from graphkin_kernels import GraphkinError
                from graphkin_service.cli.in_process import local_client
            except ValueError as error:  # some variables are read on import
                stop(str(error))
            try:
                client = stack.enter_context(local_client(folder, **settings))
            except GraphkinError as error:
                stop(str(error), UNAVAILABLE)
            yield client

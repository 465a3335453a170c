"""The commands of an operator."""

import errno
import json
import logging
import os
import shutil
import socket
import tempfile
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Option

if TYPE_CHECKING:
    from graphkin_service.settings import Settings

_log = logging.getLogger(__name__)

_METRICS_BYTES = 2**24

commands = typer.Typer()


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, Option(help="Address to listen on [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="Port to listen on [default: 8000]")] = None,
    workers: Annotated[int | None, Option(help="Serving processes [default: 1]")] = None,
    data_dir: Annotated[
        Path | None,
        Option(help="For the store, unless it is Redis, and for indexes [default: graphkin-data]"),
    ] = None,
    store_url: Annotated[str | None, Option(help="A Redis to store in: redis://host:port")] = None,
    scheduler: Annotated[str | None, Option(help="Dask, for long work: tcp://host:port")] = None,
    cache_url: Annotated[str | None, Option(help="A Redis to cache in: redis://host:port")] = None,
    no_auth: Annotated[
        bool | None, Option("--no-auth", help="Serve other machines without GRAPHKIN_API_KEY")
    ] = None,
) -> None:
    """Run the service. Each option is also read from GRAPHKIN_ and its name in capitals."""
    from graphkin_service.runtime.tuning import collect_rarely

    collect_rarely()
    try:
        from graphkin_kernels import GraphkinError
    except ValueError as error:  # importing the kernels reads GRAPHKIN_THREADS
        _refuse(str(error))
    import uvicorn

    from graphkin_service.cli.compiling import compile_ahead
    from graphkin_service.settings import variable

    options = {name: value for name, value in context.params.items() if value is not None}
    # Through the environment, since that is what reaches every worker process.
    os.environ.update({variable(name): str(value) for name, value in options.items()})
    try:
        settings = _checked_settings(options)
    except GraphkinError as error:
        _refuse(f"{_as_given(error.field, options)}: {error.problem}; {error.cure}")
    if settings.compile_ahead:
        compile_ahead(settings)
    with _shared_metrics() if settings.workers > 1 else nullcontext():
        uvicorn.run(
            "graphkin_service.cli.serving:create_served_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http="graphkin_service.api.http.connections:Connection",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_worker_healthcheck=60,  # a worker that is merely slow must not be killed
            timeout_graceful_shutdown=settings.drain_seconds,
        )


@commands.command(hidden=True)
def openapi() -> None:
    """Print the API's OpenAPI document."""
    from graphkin_service.api.app import create_app

    print(json.dumps(create_app().openapi(), indent=1))


def _checked_settings(options: dict[str, Any]) -> "Settings":
    """Faults found here are one line; inside a worker they would be a traceback."""
    from graphkin_service.api.http.access import Access
    from graphkin_service.errors import CannotStart
    from graphkin_service.jobs.cluster import open_cluster
    from graphkin_service.observability.logs import configure_logs
    from graphkin_service.settings import Settings, unknown_variables
    from graphkin_service.storage import open_store
    from graphkin_service.storage.cache import open_cache

    settings, unknown = Settings(), unknown_variables()
    configure_logs(settings)
    # Beside Redis the folder is for index snapshots, so only one with a store in it is a rival.
    by_variable = settings.store_url and "store_url" not in options
    if by_variable and "data_dir" in options and (settings.data_dir / "graphkin.sqlite").exists():
        problem = "it holds a store, and GRAPHKIN_STORE_URL names another"
        cure = 'add --store-url "" to serve the folder, or name another folder to serve Redis'
        raise CannotStart("--data-dir", problem, cure)
    Access(settings)
    _check_address(settings.host, settings.port)
    open_cluster(settings)
    open_cache(settings).close()
    open_store(settings).close()
    if settings.api_key and "no_auth" in options:
        _log.warning("GRAPHKIN_API_KEY is set, so callers need it in spite of --no-auth")
    if unknown:
        _log.warning("these variables are not settings, and are ignored: %s", ", ".join(unknown))
    _log.info("the store is %s", "Redis" if settings.store_url else settings.data_dir.resolve())
    return settings


def _check_address(host: str, port: int) -> None:
    from graphkin_service.errors import CannotStart

    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((host, port))
    except OSError as error:
        field = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        problem = f"cannot listen on {host}:{port} ({error.strerror})"
        raise CannotStart(field, problem, "choose another") from None


def _as_given(field: str, options: dict[str, Any]) -> str:
    """A setting's option or its variable, whichever the operator used."""
    from graphkin_service.settings import variable

    name = field.removeprefix("--").removeprefix("GRAPHKIN_").replace("-", "_").lower()
    if name in options:
        return "--" + name.replace("_", "-")
    return variable(name) if variable(name) in os.environ else field


def _shared_metrics() -> AbstractContextManager[object]:
    """Workers share their metrics in mapped files, and die of SIGBUS if one cannot grow. So the
    files go in memory where the system offers that, and nowhere rather than on a full disk."""
    for place in ("/dev/shm", None):
        with suppress(OSError):
            if shutil.disk_usage(place or tempfile.gettempdir()).free >= _METRICS_BYTES:
                folder = tempfile.TemporaryDirectory(prefix="graphkin-metrics-", dir=place)
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder.name
                return folder
    _log.warning("there is no room to share metrics, so each worker reports only its own")
    os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
    return nullcontext()


def _refuse(message: str) -> NoReturn:
    typer.echo(f"graphkin: {message}", err=True)
    raise typer.Exit(1)

"""The commands of an operator."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Option

commands = typer.Typer()


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, Option(help="Address to listen on [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="Port to listen on [default: 8000]")] = None,
    workers: Annotated[int | None, Option(help="Serving processes [default: 1]")] = None,
    data_dir: Annotated[Path | None, Option(help="Where to store [default: graphkin-data]")] = None,
    store_url: Annotated[str | None, Option(help="A Redis to store in: redis://host:port")] = None,
    scheduler: Annotated[str | None, Option(help="Dask, for long work: tcp://host:port")] = None,
    cache_url: Annotated[str | None, Option(help="A Redis to cache in: redis://host:port")] = None,
    no_auth: Annotated[
        bool | None, Option("--no-auth", help="Serve other machines without GRAPHKIN_API_KEY")
    ] = None,
) -> None:
    """Run the service. Each option is also read from GRAPHKIN_ and its name in capitals."""
    import uvicorn

    from graphkin_kernels.errors import GraphkinError
    from graphkin_kernels.validation import validated
    from graphkin_service.access import Access
    from graphkin_service.cache import open_cache
    from graphkin_service.jobs.cluster import open_cluster
    from graphkin_service.logs import configure_logs
    from graphkin_service.settings import Settings
    from graphkin_service.store import open_store
    from graphkin_service.warm_up import compile_ahead

    # Through the environment, since that is what reaches every worker process.
    for name, value in context.params.items():
        if value is not None:
            os.environ[f"GRAPHKIN_{name.upper()}"] = str(value)
    try:
        settings = validated(Settings, {})
        # Faults found here are one line; inside a worker they would be a traceback.
        Access(settings)
        open_cluster(settings)
        open_cache(settings).close()
        open_store(settings).close()
    except GraphkinError as error:
        typer.echo(f"graphkin: {error}", err=True)
        raise typer.Exit(1) from None
    if settings.compile_ahead:
        compile_ahead()
    configure_logs(settings)
    with ExitStack() as stack:
        if settings.workers > 1:
            folder = stack.enter_context(TemporaryDirectory(prefix="graphkin-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "graphkin_service.api.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http="graphkin_service.api.connections:Connection",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_worker_healthcheck=60,  # a worker that is merely slow must not be killed
            timeout_graceful_shutdown=settings.drain_seconds,
        )


@commands.command(hidden=True)
def openapi() -> None:
    """Print the API's OpenAPI document."""
    from graphkin_service.api.app import create_app

    print(json.dumps(create_app().openapi(), indent=1))

"""Waiting for a job that a command has started."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphkin import Client


def result_of(client: "Client", job: dict[str, Any]) -> dict[str, Any]:
    """Ctrl-C cancels the job, which would otherwise go on and store what it makes."""
    try:
        return client.wait(job["id"])
    except KeyboardInterrupt:
        client.cancel(job["id"])
        raise

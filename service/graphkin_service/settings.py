"""The service's settings. Each is also read from GRAPHKIN_ and its name in capitals."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from graphkin_kernels.errors import InvalidParameter

_MIB = 2**20
_PREFIX = "GRAPHKIN_"
# Read by the kernels, the SDK, the compose file and the tests.
_OTHER_VARIABLES = {
    *("THREADS", "KERNEL_DIR", "URL", "MIRROR", "DATASETS"),
    *("BIND", "NO_AUTH_WITHDRAWN", "STORE_MEMORY", "CACHE_MEMORY", "WORKER_MEMORY"),
    "DASK_WORKERS",
}
# What Kubernetes sets in every pod for a Service called graphkin, graphkin-store or the like.
_is_service_link = re.compile(r"(\w+_)?(SERVICE_HOST|SERVICE_PORT\w*|PORT(_\d+_\w+)?)").fullmatch


class Limits(BaseSettings):
    """What one request may ask for. /info shows these."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    max_body_bytes: PositiveInt = Field(128 * _MIB, description="Before and after decompression")
    max_graphs: PositiveInt = Field(100_000, description="Graphs in one request")
    max_nodes: PositiveInt = Field(10_000_000, description="Nodes in one request")
    max_nesting: PositiveInt = Field(32, description="Levels in a graph's metadata")
    max_answer_numbers: PositiveInt = Field(25_000_000, description="Numbers in one answer")
    max_request_seconds: PositiveFloat = Field(
        120, description="Estimated core-seconds for one stage of a request"
    )
    max_job_seconds: PositiveFloat = Field(
        3600, description="Estimated core-seconds for one stage of a job"
    )
    max_memory_bytes: PositiveInt = Field(4096 * _MIB, description="Estimated, for one stage")
    max_wait_seconds: PositiveFloat = Field(300, description="By the clock, queueing included")
    max_stall_seconds: PositiveFloat = Field(30, description="For a caller to send or read on")
    max_queued_requests: PositiveInt = Field(1024, description="Light ones, in one process")
    max_queued_heavy_requests: PositiveInt = Field(64, description="In one process")
    max_queued_bytes: PositiveInt = Field(
        1024 * _MIB, description="Bodies and unsent answers; and, apart, unfinished jobs' graphs"
    )
    max_queued_jobs: PositiveInt = Field(32, description="Unfinished jobs in one process")

    def __init__(self, **given: Any) -> None:
        """A bad value is reported by the name under which it was set, and is never quoted."""
        try:
            super().__init__(**given)
        except ValidationError as error:
            cures = {}
            for fault in error.errors():
                name = str(fault["loc"][0])
                cure = fault["msg"].replace("Input should", "it should")
                cures[name if name in given else variable(name)] = cure.removeprefix(
                    "Value error, "
                )
            first, *others = cures
            cure = cures[first] + "".join(f". Also {name}: {cures[name]}" for name in others)
            raise InvalidParameter(first, "not a valid value", cure) from None


class Settings(Limits):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    read_key: SecretStr | None = Field(None, description="May query, but not write or start jobs")
    no_auth: bool = Field(False, description="Serve any address without a key")
    allowed_hosts: str = Field("", description="Names to answer to without a key, with commas")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    drain_seconds: PositiveInt = Field(25, description="For requests to finish after SIGTERM")
    keep_alive_seconds: PositiveInt = Field(
        130, description="For an idle connection: longer than proxies keep theirs"
    )
    workers: PositiveInt = 1
    data_dir: Path = Path("graphkin-data")
    store_url: SecretStr | None = None
    store_seconds: PositiveFloat = Field(5, description="The longest wait for the Redis store")
    allow_volatile_store: bool = Field(False, description="Accept a Redis that can lose writes")
    cache_url: SecretStr | None = None
    cache_bytes: PositiveInt = Field(128 * _MIB, description="Of the in-process cache")
    cache_seconds: PositiveInt = Field(24 * 3600, description="Lifetime of an entry in Redis")
    index_bytes: PositiveInt = Field(4096 * _MIB, description="Memory for one process's indexes")
    index_disk_bytes: PositiveInt | None = Field(
        None, description="Of all saved indexes; by default, half of the disk that is open to them"
    )
    job_workers: PositiveInt = Field(1, description="Jobs that one process runs at a time")
    job_niceness: int = Field(10, ge=0, le=19, description="How far jobs yield to requests")
    job_lease_seconds: float = Field(15, ge=2, description="Silence after which a job has failed")
    job_retention_days: float = Field(30, ge=0, description="For a finished job; 0 is for ever")
    scheduler: str | None = None
    cluster_work_seconds: PositiveFloat = Field(
        2, description="Estimated core-seconds from which a stage goes to the cluster"
    )
    cluster_wait_seconds: PositiveFloat = Field(
        60, description="How long a job waits for a scheduler or a worker"
    )
    compile_ahead: bool = Field(True, description="Compile all kernels in the background, once")

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        """Kubernetes sets GRAPHKIN_PORT to the address of a Service called graphkin."""
        is_link = isinstance(port, str) and port.startswith(("tcp://", "udp://", "sctp://"))
        return cls.model_fields["port"].default if is_link else port

    @field_validator("scheduler")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        """The scheduler is first called when there is work, which is late to learn of a typo."""
        if address and not re.fullmatch(r"((tcp|tls|wss?|ucxx?)://)?[^\s/]+:\d+", address):
            raise ValueError("it should be an address such as tcp://host:8786")
        return address or None


def variable(setting: str) -> str:
    """The name of the environment variable for a setting."""
    return _PREFIX + setting.upper()


def unknown_variables() -> list[str]:
    """The GRAPHKIN_ variables that nothing reads. One that is nearly a known name is refused,
    since a misspelt store or key would otherwise leave data in the wrong place, or open."""
    known = _OTHER_VARIABLES | {name.upper() for name in Settings.model_fields}
    unknown = []
    for name, value in sorted(os.environ.items()):
        rest = name.upper().removeprefix(_PREFIX)
        if value and rest != name.upper() and rest not in known and not _is_service_link(rest):
            if nearest := get_close_matches(rest, known, n=1, cutoff=0.8):
                cure = f"did you mean {variable(nearest[0])}? If not, unset it"
                raise InvalidParameter(name, "no setting has this name", cure)
            unknown.append(name)
    return unknown

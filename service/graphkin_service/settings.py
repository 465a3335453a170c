"""The service's settings. Each is also read from GRAPHKIN_ and its name in capitals."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

_MIB = 2**20


class Limits(BaseSettings):
    """What one request may ask for. /info shows these."""

    model_config = SettingsConfigDict(
        env_prefix="GRAPHKIN_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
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
    max_queued_bytes: PositiveInt = Field(1024 * _MIB, description="Bodies and unsent answers")
    max_queued_jobs: PositiveInt = Field(32, description="Unfinished jobs in one process")


class Settings(Limits):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    read_key: SecretStr | None = Field(None, description="May query, but not write or start jobs")
    no_auth: bool = Field(False, description="Serve any address without a key")
    allowed_hosts: str = Field("", description="Names to answer to without a key, with commas")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    drain_seconds: PositiveInt = Field(25, description="For requests to finish after SIGTERM")
    workers: PositiveInt = 1
    data_dir: Path = Path("graphkin-data")
    store_url: SecretStr | None = None
    store_seconds: PositiveFloat = Field(5, description="The longest wait for the Redis store")
    allow_volatile_store: bool = Field(False, description="Accept a Redis that can lose writes")
    cache_url: SecretStr | None = None
    cache_bytes: PositiveInt = Field(128 * _MIB, description="Of the in-process cache")
    cache_seconds: PositiveInt = Field(24 * 3600, description="Lifetime of an entry in Redis")
    index_bytes: PositiveInt = Field(4096 * _MIB, description="Of all indexes in one process")
    job_workers: PositiveInt = Field(1, description="Jobs that one process runs at a time")
    job_niceness: int = Field(10, ge=0, le=19, description="How far jobs yield to requests")
    job_lease_seconds: float = Field(15, ge=2, description="Silence after which a job has failed")
    scheduler: str | None = None
    cluster_work_seconds: PositiveFloat = Field(
        2, description="Estimated core-seconds from which a stage goes to the cluster"
    )
    cluster_wait_seconds: PositiveFloat = Field(
        60, description="How long a job waits for a scheduler or a worker"
    )
    compile_ahead: bool = Field(True, description="Compile all kernels in the background, once")

"""The start-up check that a Redis keeps what it is given."""

import logging

from graphkin_service.errors import CannotStart
from graphkin_service.storage.redis_connection import RedisConnection

_log = logging.getLogger(__name__)

_SAFE = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}


def require_durable(connection: RedisConnection, *, allow_volatile: bool) -> None:
    """Refuse what is known to be unsafe, and warn of what a managed Redis does not disclose."""
    found = _configuration(connection)
    if (policy := found.get("maxmemory-policy", "")).startswith("allkeys"):
        problem = f"this Redis evicts data when it is full ({policy})"
        cure = "start it with --maxmemory-policy noeviction, and cache in another Redis"
        raise CannotStart("--store-url", problem, cure)
    if found.get("cluster-enabled") == "yes":
        raise CannotStart("--store-url", "this Redis is in cluster mode", "use a single primary")
    if found.get("appendonly") == "no":
        problem = "this Redis keeps no append-only file, so a restart would lose data"
        if not allow_volatile:
            cure = (
                "start it with --appendonly yes --appendfsync always, "
                "or accept that with GRAPHKIN_ALLOW_VOLATILE_STORE=true"
            )
            raise CannotStart("--store-url", problem, cure)
        _log.warning("%s: keep a replica or backups", problem)
        return
    for name in ("appendfsync", "no-appendfsync-on-rewrite"):
        if found.get(name, _SAFE[name]) != _SAFE[name]:
            _log.warning("the store may lose its last writes: set %s to %s", name, _SAFE[name])
    if hidden := [f"{name} is {safe}" for name, safe in _SAFE.items() if name not in found]:
        _log.warning(
            "this Redis does not show its settings, so the store may lose writes unless %s",
            ", ".join(hidden),
        )


def _configuration(connection: RedisConnection) -> dict[str, str]:
    """By CONFIG's names. Either of CONFIG and INFO may be renamed away or forbidden."""
    found: dict[str, str] = {}
    for name in (*_SAFE, "cluster-enabled"):
        for value in (connection.call_if_allowed("CONFIG GET", name) or {}).values():
            found[name] = value.decode() if isinstance(value, bytes) else value
    info = connection.call_if_allowed("INFO") or {}
    if "maxmemory_policy" in info:
        found["maxmemory-policy"] = info["maxmemory_policy"]
    for name, flag in (("appendonly", "aof_enabled"), ("cluster-enabled", "cluster_enabled")):
        if flag in info:
            found[name] = "yes" if info[flag] else "no"
    return found

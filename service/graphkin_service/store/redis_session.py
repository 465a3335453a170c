"""Talking to the Redis store: its errors as ours, guarded writes, and the start-up check."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis

from graphkin_service.errors import CannotStart, StoreFull, StoreUnavailable
from graphkin_service.quick_lane import leave_quick_lane
from graphkin_service.redis_link import redis_client
from graphkin_service.store.redis_scripts import COMMIT

_log = logging.getLogger(__name__)

Word = str | bytes | int
Command = Sequence[Word]
Guard = tuple[Command, Word]
"""A reading command and the reply that it must give; the empty text stands for nil."""


class Session:
    def __init__(self, url: str, seconds: float) -> None:
        self._redis: Any = redis_client("--store-url", url, seconds)
        self._silent = False
        self._probing = threading.Lock()

    def close(self) -> None:
        self._redis.close()

    def call(self, *command: Word) -> Any:
        """Sent once: a write that times out may still land, and nobody is told that it did."""
        leave_quick_lane()
        # While Redis is frozen one caller waits for it, so that it cannot hold every thread.
        probing = self._silent
        if probing and not self._probing.acquire(blocking=False):
            raise _ours(redis.TimeoutError())
        try:
            reply = self._redis.execute_command(*command)
            self._silent = False
            return reply
        except (redis.RedisError, OSError) as error:
            self._silent = isinstance(error, redis.TimeoutError)
            if isinstance(error, redis.ReadOnlyError):  # the name may lead to a new primary by now
                self._redis.connection_pool.disconnect(inuse_connections=False)
            raise _ours(error) from None
        finally:
            if probing:
                self._probing.release()

    def run(self, script: str, keys: Sequence[str], *arguments: Word) -> Any:
        # Not EVALSHA: the scripts are short, and a restarted Redis has forgotten them.
        return self.call("EVAL", script, len(keys), *keys, *arguments)

    def commit(self, writes: Sequence[Command], guards: Sequence[Guard] = ()) -> bool:
        """Make all the writes in one step, or none if a guard fails."""
        commands = [*(command for command, _ in guards), *writes]
        words = [word for command in commands for word in (len(command), *command)]
        return not self.run(COMMIT, (), len(guards), *(reply for _, reply in guards), *words)

    def require_durable(self) -> None:
        info = self.call("INFO")  # answers even where CONFIG is disabled
        policy = info.get("maxmemory_policy", "")
        if not info.get("aof_enabled"):
            problem = "this Redis keeps no append-only file, so a restart would lose data"
            cure = "start it with --appendonly yes --appendfsync always"
        elif policy.startswith("allkeys"):
            problem = f"this Redis evicts data when it is full ({policy})"
            cure = "start it with --maxmemory-policy noeviction, and cache in another Redis"
        elif info.get("cluster_enabled"):
            problem, cure = "this Redis is in cluster mode", "use a single primary"
        else:
            with suppress(redis.RedisError):
                found = self._redis.config_get("*appendfsync*")
                for name, safe in (("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")):
                    if found.get(name, safe) != safe:
                        _log.warning("the store may lose its last writes: set %s to %s", name, safe)
            return
        raise CannotStart("--store-url", problem, cure)


def _ours(error: Exception) -> StoreFull | StoreUnavailable:
    """Redis's own text is never passed on: it may quote the URL, a password or a graph."""
    if isinstance(error, redis.OutOfMemoryError) or "OOM command" in str(error):
        return StoreFull("store", "Redis is out of memory", "delete something, or raise maxmemory")
    if "MISCONF" in str(error):
        return StoreFull("store", "Redis cannot write to its disk", "free some space")
    if isinstance(error, redis.AuthenticationError):
        return StoreUnavailable("store", "Redis refused the password", "correct --store-url")
    if "DB index" in str(error):
        return StoreUnavailable("store", "Redis has no such database number", "correct --store-url")
    if isinstance(error, redis.ReadOnlyError):
        problem = "this Redis is a replica, which takes no writes"
    elif isinstance(error, redis.TimeoutError):
        problem = "Redis did not answer in time"
    elif isinstance(error, redis.BusyLoadingError):
        problem = "Redis is still loading its data"
    elif isinstance(error, redis.ConnectionError | OSError):
        problem = "Redis cannot be reached"
    else:
        problem = f"Redis refused a command ({type(error).__name__})"
    return StoreUnavailable("store", problem, "check Redis and its log, then try again")

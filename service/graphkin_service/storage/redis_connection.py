"""Talking to the Redis store: its errors as ours, and guarded writes."""

import ssl
import threading
from collections.abc import Sequence
from typing import Any

import redis

from graphkin_service.errors import StoreFull, StoreUnavailable, TooLarge
from graphkin_service.storage.redis_client import redis_client
from graphkin_service.storage.redis_scripts import COMMIT

_SMALLEST_LIMIT = 2**20  # that Redis can be set to put on a value or a command

Word = str | bytes | int
Command = Sequence[Word]
Guard = tuple[Command, Word]
"""A reading command and the reply that it must give; the empty text stands for nil."""


class _Refused(StoreUnavailable):
    """Redis is there, and will not run the command."""


class RedisConnection:
    def __init__(self, url: str, seconds: float) -> None:
        self._redis: Any = redis_client("--store-url", url, seconds)
        self._silent = False
        self._probing = threading.Lock()

    def close(self) -> None:
        self._redis.close()

    def call(self, *command: Word) -> Any:
        """Sent once: a write that times out may still land, and nobody is told that it did."""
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
            raise self._oversized(command, error) or _ours(error) from None
        finally:
            if probing:
                self._probing.release()

    def call_if_allowed(self, *command: Word) -> Any:
        try:
            return self.call(*command)
        except _Refused:
            return None

    def run(self, script: str, keys: Sequence[str], *arguments: Word) -> Any:
        # Not EVALSHA: the scripts are short, and a restarted Redis has forgotten them.
        return self.call("EVAL", script, len(keys), *keys, *arguments)

    def commit(self, writes: Sequence[Command], guards: Sequence[Guard] = ()) -> bool:
        """Make all the writes in one step, or none if a guard fails."""
        commands = [*(command for command, _ in guards), *writes]
        words = [word for command in commands for word in (len(command), *command)]
        return not self.run(COMMIT, (), len(guards), *(reply for _, reply in guards), *words)

    def _oversized(self, command: Command, error: Exception) -> TooLarge | None:
        """Redis hangs up on a command past its limits, which looks like an outage.

        It was the size if a script that does nothing fails with these words and runs without them.
        """
        size = sum(len(word) for word in command if not isinstance(word, int))
        cut_off = isinstance(error, redis.ConnectionError) or "Protocol error" in str(error)
        if size < _SMALLEST_LIMIT or not cut_off:
            return None
        if not self._takes(()) or self._takes(command) or not self._takes(()):
            return None
        problem = f"a write of {size / 1e6:.3g} MB is larger than this Redis takes"
        cure = (
            "send fewer graphs or make a smaller model, "
            "or raise Redis's proto-max-bulk-len and client-query-buffer-limit"
        )
        return TooLarge("store", problem, cure)

    def _takes(self, words: Command) -> bool:
        try:
            self._redis.execute_command("EVAL", "return 0", 0, *words)
        except (redis.RedisError, OSError):
            self._redis.connection_pool.disconnect(inuse_connections=False)
            return False
        return True


def _ours(error: Exception) -> StoreFull | StoreUnavailable:
    """Redis's own text is never passed on: it may quote the URL, a password or a graph."""
    if isinstance(error, redis.OutOfMemoryError) or "OOM command" in str(error):
        return StoreFull("store", "Redis is out of memory", "delete something, or raise maxmemory")
    if "MISCONF" in str(error):
        return StoreFull("store", "Redis cannot write to its disk", "free some space")
    if isinstance(error, redis.AuthenticationError):
        return StoreUnavailable(
            "store", "Redis refused the password or the user name", "correct --store-url"
        )
    if isinstance(error, redis.exceptions.NoPermissionError) or any(
        phrase in str(error) for phrase in ("unknown command", "ACL failure", "The user executing")
    ):
        cure = "give its user ~graphkin:* +@read +@write +@scripting +@connection, and rename none"
        return _Refused("store", "Redis forbids a command or a key that the store needs", cure)
    cause = error.__context__ or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        problem = "Redis's TLS certificate is not trusted, has expired or is for another host"
        cure = "use the host that it names, and add ?ssl_ca_certs=FILE for a private authority"
        return StoreUnavailable("store", problem, cure)
    if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
        cure = "use redis:// if it has no TLS; for a client certificate add ?ssl_certfile=FILE"
        return StoreUnavailable("store", "the TLS handshake with Redis failed", cure)
    if isinstance(cause, FileNotFoundError | PermissionError):
        problem = "a certificate file or socket that the URL names cannot be opened"
        return StoreUnavailable("store", problem, "correct --store-url, or start Redis")
    if "DB index" in str(error):
        return StoreUnavailable("store", "Redis has no such database number", "correct --store-url")
    if isinstance(error, redis.ReadOnlyError):
        problem = "this Redis is a replica, which takes no writes"
    elif isinstance(error, redis.TimeoutError):
        problem = "Redis did not answer in time"
    elif isinstance(error, redis.BusyLoadingError):
        problem = "Redis is still loading its data"
    elif isinstance(cause, ConnectionResetError) or "closed by server" in str(error):
        problem = "Redis closed the connection (if it needs TLS, write rediss://)"
    elif isinstance(error, redis.ConnectionError | OSError):
        problem = "Redis cannot be reached"
    else:
        problem = f"Redis refused a command ({type(error).__name__})"
        return _Refused("store", problem, "check Redis and its log, then try again")
    return StoreUnavailable("store", problem, "check Redis and its log, then try again")

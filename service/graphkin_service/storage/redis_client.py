"""Connecting to Redis, for the store and the cache."""

import re
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from graphkin_service.errors import CannotStart

_CONNECTIONS = 64


def redis_client(option: str, url: str, seconds: float) -> redis.Redis:
    """A client that waits `seconds` at most at each step, and never sends a command twice."""
    try:
        parts = urlsplit(url)
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("part of the password would be taken for the host")
        if parts.scheme != "unix" and not re.fullmatch("/?[0-9]*/?", parts.path):
            # redis-py would take it for database 0, which two deployments could then share.
            raise CannotStart(option, "its path is no database number", "end it with /0, /1 or so")
        # The plain pool raises when it runs out of connections; this one waits.
        pool = redis.BlockingConnectionPool.from_url(
            url,
            max_connections=_CONNECTIONS,
            timeout=seconds,
            socket_timeout=seconds,
            socket_connect_timeout=seconds,
            retry=Retry(NoBackoff(), 0),
        )
        pool.connection_kwargs["decode_responses"] = False  # whatever the URL says
        pool.connection_class(**pool.connection_kwargs)  # refuses unknown options in the URL
    except (ValueError, TypeError, redis.RedisError):
        # Without the cause, which may quote the password.
        cure = "write redis://:password@host:port, with any / ? # or @ in the password %-encoded"
        raise CannotStart(option, "not a Redis URL", cure) from None
    return redis.Redis.from_pool(pool)

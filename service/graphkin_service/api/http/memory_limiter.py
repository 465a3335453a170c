"""The bytes that requests hold while they arrive, wait and are answered."""

from graphkin_service.errors import Overloaded

SMALL_BYTES = 16_384
"""Bodies up to this size are let in however much is held."""


class MemoryLimiter:
    """Used only on the event loop."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.taken = capacity, 0

    def require(self, size: int) -> None:
        """Raise `Overloaded` unless this many more bytes fit."""
        if self.taken + size > self.capacity:
            problem = "the bodies and answers of other requests fill its memory"
            raise Overloaded("service", problem, "send the request again shortly")


class Reservation:
    """The bytes that one request holds."""

    __slots__ = ("_limiter", "size")

    def __init__(self, limiter: MemoryLimiter) -> None:
        self._limiter, self.size = limiter, 0

    def expect(self, size: int) -> None:
        """Refuse a body that would not fit. Nothing is set aside, as it may never come."""
        if size > SMALL_BYTES:
            self._limiter.require(size - self.size)

    def hold(self, size: int) -> None:
        """Count `size` bytes in place of what was held before."""
        self._limiter.taken += size - self.size
        self.size = size

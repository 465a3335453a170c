"""The bytes that requests hold while they arrive, wait and are answered."""

from graphkin_service.errors import Overloaded

SMALL_BYTES = 16_384
"""Bodies up to this size are let in however full the room is."""


class MemoryLimiter:
    """Used only on the event loop."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.taken = capacity, 0

    def require(self, size: int) -> None:
        if self.taken + size > self.capacity:
            problem = "the bodies and answers of other requests fill its memory"
            raise Overloaded("service", problem, "send the request again shortly")


class Reservation:
    """One request's part of the room."""

    __slots__ = ("_room", "size")

    def __init__(self, room: MemoryLimiter) -> None:
        self._room, self.size = room, 0

    def expect(self, size: int) -> None:
        """Refuse a body that would not fit. Nothing is set aside, as it may never come."""
        if size > SMALL_BYTES:
            self._room.require(size - self.size)

    def hold(self, size: int) -> None:
        self._room.taken += size - self.size
        self.size = size

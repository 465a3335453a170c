"""The service's own errors, beside those of the kernels."""

from graphkin_kernels.errors import GraphkinError


class MalformedBody(GraphkinError):
    code = "malformed_body"


class InvalidFile(GraphkinError):
    code = "invalid_file"


class BodyTooLarge(GraphkinError):
    code = "body_too_large"


class TooLarge(GraphkinError):
    code = "too_large"


class NotFound(GraphkinError):
    code = "not_found"


class IdTaken(GraphkinError):
    code = "id_taken"


class Overloaded(GraphkinError):
    code = "overloaded"


class StoreUnavailable(GraphkinError):
    code = "store_unavailable"


class StoreFull(GraphkinError):
    code = "store_full"


class CannotStart(GraphkinError):
    code = "cannot_start"


class AlreadyExists(GraphkinError):
    code = "already_exists"


class InvalidBackup(GraphkinError):
    code = "invalid_backup"


class WorkerDied(GraphkinError):
    code = "worker_died"


class ClusterUnavailable(GraphkinError):
    code = "cluster_unavailable"


class Outdated(ClusterUnavailable):
    """The workers no longer have the state of an index that was asked for. A later one will do."""


class Unauthorized(GraphkinError):
    code = "unauthorized"


class ReadOnlyKey(GraphkinError):
    code = "read_only_key"


class ForeignRequest(GraphkinError):
    code = "foreign_request"


class TimedOut(GraphkinError):
    code = "timed_out"


class ShuttingDown(GraphkinError):
    code = "shutting_down"

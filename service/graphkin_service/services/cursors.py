"""Cursors that hold the last id or key of a page, so that writes move nothing to another page."""

from base64 import b64decode, urlsafe_b64encode

from graphkin_kernels import InvalidParameter


def cursor_after(last: str) -> str:
    return urlsafe_b64encode(b">" + last.encode()).decode()


def last_before(cursor: str | None) -> str | None:
    """Undo `cursor_after`. None stands for the first page."""
    if not cursor:
        return None
    try:
        text = b64decode(cursor, b"-_", validate=True).decode()
    except ValueError:
        text = ""
    if not text.startswith(">"):
        raise InvalidParameter("cursor", "not a valid value", "pass an answer's `next_cursor`")
    return text[1:]

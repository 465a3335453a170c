"""Telling a path from a SMILES, where a string may be either."""

import os
import re

# In a SMILES, what follows a dot is an atom in brackets, in capitals or in a ring.
_EXTENSION = re.compile(r"\.([a-z]{2,}\d?|[gs]6)$")


def has_extension(text: str) -> bool:
    return bool(_EXTENSION.search(text))


def names_a_file(text: str) -> bool:
    # Unlike pathlib's, these take any string, however long.
    return has_extension(text) or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111

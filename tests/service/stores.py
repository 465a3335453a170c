"""Reading a whole collection from a store."""

from contextlib import suppress


def snapshot(store, name):
    """A collection's record and all its graphs by key, as of one revision."""
    graphs = {}
    for page in store.follow(name):
        if page.restart:
            graphs.clear()
        for _, key, graph in page.changes:
            graphs.pop(key, None)
            if graph is not None:
                graphs[key] = graph
    return page.collection, graphs


def saved_bytes(settings):
    """All that the files of the saved indexes hold."""
    contents = []
    for path in settings.data_dir.glob("indexes/*/*"):
        with suppress(FileNotFoundError):
            contents.append(path.read_bytes())
    return b"".join(contents)

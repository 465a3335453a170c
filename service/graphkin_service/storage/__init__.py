"""What must never be lost: graphs, models and jobs."""

from graphkin_service.errors import CannotStart
from graphkin_service.settings import Settings
from graphkin_service.storage.base import Store
from graphkin_service.storage.sqlite import SqliteStore


def open_store(settings: Settings, *, create: bool = True) -> Store:
    """Without `create`, a place that holds no store yet is refused, and a volatile one is not."""
    if settings.store_url:
        from graphkin_service.storage.redis import RedisStore

        url = settings.store_url.get_secret_value()
        return RedisStore(
            url, settings.store_seconds, create=create, allow_volatile=settings.allow_volatile_store
        )
    path = settings.data_dir / "graphkin.sqlite"
    if not create and not path.exists():
        cure = "name the service's --data-dir or --store-url"
        raise CannotStart("--data-dir", f"there is no store in {settings.data_dir}", cure)
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise CannotStart("--data-dir", str(error), "name a folder that can be written") from error
    return SqliteStore(path)

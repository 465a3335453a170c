"""Wiring: opens and closes the parts that the services work with."""

from graphkin_service.indexing.indexes import Indexes
from graphkin_service.jobs.cluster import open_cluster
from graphkin_service.jobs.runner import JobRunner
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.cache import open_cache
from graphkin_service.storage.model_cache import ModelCache


class Engine:
    """The cluster (or None), cache, store, models, jobs and indexes that `settings` describe."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cluster = open_cluster(settings)
        self.cache = open_cache(settings)
        self.store = open_store(settings)
        self.models = ModelCache(self.store, settings.max_job_seconds)
        self.jobs = JobRunner(self.store, settings)
        self.indexes = Indexes(self.store, settings, self.cluster)

    def close(self) -> None:
        """Interrupt unfinished jobs, save the indexes that are due, and disconnect."""
        self.jobs.close()
        self.indexes.close()
        self.cache.close()
        self.store.close()

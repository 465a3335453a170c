"""Redis as providers run it: with access rules, renamed commands, TLS and limits."""

import subprocess
from contextlib import closing

import pytest

from graphkin_service.errors import CannotStart, StoreUnavailable, TooLarge
from graphkin_service.settings import Settings
from graphkin_service.storage import open_store
from graphkin_service.storage.backup import back_up, restore
from graphkin_service.storage.records import StoredModel
from graphkin_service.storage.redis import RedisStore
from tests.servers import DURABLE, Redis, free_port
from tests.service.test_backup import everything, fill

DOCUMENTED_RULES = "~graphkin:* +@read +@write +@scripting +@connection -@dangerous"


class Renamed(Redis):
    def __init__(self, folder, hidden, **options):
        super().__init__(folder, **options)
        self.hidden = hidden

    def command(self):
        renames = (word for name in self.hidden for word in ("--rename-command", name, ""))
        return [*super().command(), *renames]


def as_user(redis, rules):
    redis.client.execute_command("ACL SETUSER", "app", "reset", "on", ">hunter2", *rules.split())
    return f"redis://app:hunter2@127.0.0.1:{redis.port}/0"


def test_no_append_only_file_is_accepted_by_choice_and_can_be_backed_up(
    redis_server, tmp_path, caplog
):
    strict = Settings(store_url=redis_server.url)
    with pytest.raises(CannotStart, match="GRAPHKIN_ALLOW_VOLATILE_STORE"):
        open_store(strict)
    with closing(open_store(Settings(store_url=redis_server.url, allow_volatile_store=True))) as s:
        redis_server.client.flushall()  # as a restart would
        s.upsert("c", {"a": b"1"}, {})
    assert "no append-only file" in caplog.text
    with closing(open_store(strict, create=False)) as store:
        assert back_up(store, tmp_path / "backup").collections == {"c": 1}
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(CannotStart, match="evicts"):
        RedisStore(redis_server.url, allow_volatile=True)


def test_the_documented_access_rules_suffice_without_info(durable_redis, tmp_path, caplog):
    url = as_user(durable_redis, DOCUMENTED_RULES)
    with closing(RedisStore(url)) as store:
        before = everything(fill(store))
        back_up(store, tmp_path / "backup")
        assert store.delete_collection("big")
        restore(lambda: RedisStore(url), tmp_path / "backup", replace=True)
        assert everything(store) == before
    assert "unless appendonly is yes, appendfsync is always" in caplog.text


@pytest.mark.parametrize("rules", ["~* +@all -eval", "~other:* +@all", "~* +@all -zadd"])
def test_too_few_rights_are_named(durable_redis, rules):
    with pytest.raises(StoreUnavailable, match="forbids a command or a key"):
        RedisStore(as_user(durable_redis, rules)).upsert("c", {}, {})


def test_without_config_the_warning_about_syncing_still_comes(tmp_path, caplog):
    with Renamed(tmp_path, ["CONFIG"], appendonly="yes") as redis:
        RedisStore(redis.url).close()
    assert "unless appendfsync is always" in caplog.text


@pytest.mark.parametrize("hidden", ["CONFIG", "INFO"])
def test_either_of_config_and_info_shows_a_missing_append_only_file(tmp_path, hidden):
    with Renamed(tmp_path, [hidden]) as redis, pytest.raises(CannotStart, match="append-only"):
        RedisStore(redis.url)


def test_faults_of_connecting_are_told_apart(tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    tls = {"tls_port": port, "tls_cert_file": certificate, "tls_key_file": key}
    place, trust = f"127.0.0.1:{port}/0", f"?ssl_ca_certs={certificate}"
    password = DURABLE["requirepass"]
    with Redis(tmp_path, **DURABLE, **tls, tls_auth_clients="no"):
        with closing(RedisStore(f"rediss://:{password}@{place}{trust}")) as store:
            assert fill(store).collection("big").count == 9
        for url, complaint in {
            f"rediss://:{password}@{place}": "certificate is not trusted",
            f"rediss://:{password}@{place}{trust}-typo": "cannot be opened",
            f"rediss://:wrong@{place}{trust}": "refused the password",
            f"rediss://{place}{trust}": "refused the password",
            f"redis://:{password}@{place}": "write rediss://",
            f"rediss://:{password}@127.0.0.1:{free_port()}{trust}": "cannot be reached",
        }.items():
            with pytest.raises(StoreUnavailable, match=complaint):
                RedisStore(url)


@pytest.mark.parametrize("limit", ["proto-max-bulk-len", "client-query-buffer-limit"])
@pytest.mark.parametrize("megabytes", [1.5, 30])
def test_an_oversized_value_is_no_outage(durable_redis, limit, megabytes):
    durable_redis.client.config_set(limit, "1mb")
    model, data = StoredModel("m", "v", {}), bytes(int(megabytes * 1e6))
    with closing(RedisStore(durable_redis.url)) as store:
        with pytest.raises(TooLarge, match=f"{megabytes} MB .*{limit}"):
            store.put_model(model, data)
        assert store.model("m") is None
        store.put_model(model, b"small")
        durable_redis.kill()
        with pytest.raises(StoreUnavailable):
            store.put_model(model, data)

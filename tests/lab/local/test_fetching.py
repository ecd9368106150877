"""A machine that has no PostgreSQL, Java or Maven."""

import shutil
import tempfile
from pathlib import Path

import pytest

from globaltables.lab import Cluster, SetupError
from globaltables.lab.local import cache, kafka, postgres
from support import EU, US, servers
from support.running import Running, item


@pytest.fixture
def empty_cache(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # for root, PostgreSQL runs as another user
        monkeypatch.setenv("GLOBALTABLES_CACHE_DIR", folder)
        yield Path(folder)


@pytest.mark.slow
def test_everything_is_fetched(empty_cache, monkeypatch, tmp_path):
    which, missing = shutil.which, {"initdb", "java", "mvn"}
    monkeypatch.setattr(
        shutil, "which", lambda n, **more: None if n in missing else which(n, **more)
    )
    monkeypatch.setattr(postgres, "INSTALLED_AT", ())
    monkeypatch.delenv("KAFKA_HOME", raising=False)
    monkeypatch.setenv("MAVEN_OPTS", "-Duser.home=/dev/null")  # a user without a home
    with Cluster.start(regions=[US, EU], transport="kafka", data_dir=tmp_path) as cluster:
        running = Running(cluster, tmp_path / "config.toml")
        table = running.global_table()
        running.put(US, table, "a")
        running.wait()
        assert running.get(EU, table, "a") == item("a")
    templates = {each.name for each in empty_cache.glob("initdb-*")}
    assert {each.parent.name for each in empty_cache.glob("*/.complete")} - templates == {
        "postgresql-17",
        "openjdk-21",
        "maven-3",
        f"kafka-{kafka.KAFKA_VERSION}",
    }


@pytest.mark.long
def test_a_package_comes_from_conda_forge(empty_cache):
    try:
        prefix = cache.from_conda_forge("zlib", 1, "try again")
    except SetupError as error:
        servers.skip_unless_in_ci(str(error))
    else:
        assert (prefix / "include/zlib.h").exists()


def test_an_interrupted_fetch_is_started_afresh_and_a_finished_one_is_kept(empty_cache):
    def fetch(name, then=lambda: None):
        def into(folder):
            folder.mkdir()
            (folder / name).touch()
            then()

        return cache.cached("program", into)

    with pytest.raises(ZeroDivisionError):
        fetch("first", then=lambda: 1 / 0)
    assert fetch("second") == fetch("third") == empty_cache / "program"
    assert {each.name for each in (empty_cache / "program").iterdir()} == {"second", ".complete"}


def test_a_wrong_kafka_home_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_HOME", str(tmp_path))
    with pytest.raises(SetupError, match="correct KAFKA_HOME"):
        kafka.find_jars(Path("java"))

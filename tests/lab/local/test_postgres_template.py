"""New PostgreSQL folders, from what `initdb` left in the cache."""

import os
import stat
import uuid
from zipfile import ZipFile

import pytest

from globaltables.lab import SetupError
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import LocalPostgres, answers, find_programs
from globaltables.lab.local.postgres_template import Template
from globaltables.lab.local.processes import Workspace
from support.running import sql


@pytest.fixture
def cache(tmp_path, monkeypatch):
    programs = find_programs(None)  # which may be in the real cache
    monkeypatch.setattr("globaltables.lab.local.postgres.find_programs", lambda _: programs)
    monkeypatch.setenv("GLOBALTABLES_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def new_server(tmp_path, cache):
    """Gives the system identifier, which each run of `initdb` chooses anew."""

    def run(password="secret"):
        folder = tmp_path / uuid.uuid4().hex
        folder.mkdir()
        with Ports() as ports:
            server = LocalPostgres(folder / "data", ports.take(), password, Workspace(folder))
            with server.running() as process:
                process.wait_until_ready(server.answers)
                assert not answers(server.dsn.replace(password, "of-the-template"))
                assert sql(server.dsn, "SHOW fsync")[0][0] == "on"
                found = sql(server.dsn, "SELECT system_identifier FROM pg_control_system()")
        assert {it.name for it in folder.iterdir()} == {"data", "initdb.log", "postgres.log"}
        assert stat.S_IMODE((folder / "data" / "PG_VERSION").stat().st_mode) == 0o600
        assert password not in (folder / "initdb.log").read_text()
        return found[0][0]

    return run


@pytest.fixture
def kept(tmp_path, cache):
    """A template of a small folder."""
    (tmp_path / "postgres").touch()
    (tmp_path / "made" / "empty").mkdir(parents=True)
    (tmp_path / "made" / "file").write_text("content")
    template = Template(tmp_path, ["--flag"])
    template.keep(tmp_path / "made")
    assert template.unpack(tmp_path / "whole")
    assert {it.name for it in (tmp_path / "whole").iterdir()} == {"empty", "file"}
    return template


def test_servers_share_a_template_but_no_password(new_server, cache, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda _: "of-the-template")
    assert new_server("one's") == new_server("another")


def test_a_damaged_template_is_replaced(new_server, cache):
    first = new_server()
    (file,) = cache.glob("*/data.zip")
    with ZipFile(file) as archive:
        largest = max(archive.infolist(), key=lambda it: it.file_size)
    with file.open("r+b") as content:
        content.seek(largest.header_offset + largest.file_size // 2)
        content.write(b"damage")
    assert first != new_server() == new_server()


def test_a_cache_that_cannot_be_written_stops_nothing(new_server, cache):
    cache.write_text("not a folder")
    new_server()


def test_a_password_that_was_not_set_leaves_no_folder(tmp_path, cache):
    with Ports() as ports:
        server = LocalPostgres(tmp_path / "data", ports.take(), "a\nb", Workspace(tmp_path))
        with pytest.raises(SetupError, match="initdb failed"), server.running():
            pass
    assert not (tmp_path / "data").exists()


def test_a_template_of_other_programs_is_not_used(kept, tmp_path):
    os.utime(tmp_path / "postgres", (0, 0))
    assert not Template(tmp_path, ["--flag"]).unpack(tmp_path / "new")


def test_a_template_of_other_flags_is_not_used(kept, tmp_path):
    assert not Template(tmp_path, ["--other"]).unpack(tmp_path / "new")


@pytest.mark.parametrize("harm", [lambda file: os.truncate(file, 100), os.unlink])
def test_a_template_that_is_cut_short_or_gone_can_be_kept_anew(kept, tmp_path, cache, harm):
    harm(*cache.glob("*/data.zip"))
    assert not kept.unpack(tmp_path / "new")
    kept.keep(tmp_path / "made")
    assert kept.unpack(tmp_path / "new")

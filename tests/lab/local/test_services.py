"""The regions and the gateway as forks, and as new programs where they cannot be."""

import json
import os
import signal

import psutil
import pytest

from globaltables.lab.local import services
from globaltables.lab.local.launch import launch
from globaltables.lab.local.options import Options
from support import US
from support.deployment import is_healthy
from support.waiting import eventually

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(not services.FORKS_ARE_SAFE, reason="this system has no fork server"),
]


@pytest.fixture
def launched(postgres):
    return lambda **variables: launch(Options([US], postgres=postgres, variables=variables))


def is_fork(child):
    return "globaltables.lab.local.fork_server" in psutil.Process(child.pid).cmdline()


def restart(cluster, victim=None):
    child = cluster.children[US]
    before = child.pid
    os.kill(victim or before, signal.SIGKILL)
    eventually(lambda: child.pid != before and is_healthy(cluster.region_endpoints[US]))
    return child


def test_each_fork_has_its_own_log_and_variables(launched):
    with launched(GLOBALTABLES_LOG_FORMAT="text") as cluster:
        region, gateway = cluster.children[US], cluster.children["gateway"]
        assert is_fork(region)
        assert is_fork(gateway)
        assert f"INFO {US}: running" in region.last_lines()[0]
        assert json.loads(gateway.last_lines()[0])["service"] == "gateway"


def test_a_fork_is_restarted_and_also_when_its_tether_is_killed(launched, caplog):
    with launched() as cluster:
        region = restart(cluster)
        assert f"restarting {US}, which ended: signal 9" in caplog.text
        assert is_fork(restart(cluster, psutil.Process(region.pid).ppid()))


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_region_is_restarted_without_the_fork_server(launched, monkeypatch, harm):
    with launched() as cluster:
        monkeypatch.setattr(services, "START_TIMEOUT_S", 0.1)
        psutil.Process(cluster.children[US].pid).parent().parent().send_signal(harm)
        assert not is_fork(restart(cluster))
        assert is_fork(cluster.children["gateway"])
        eventually((cluster.data_dir / "cluster.json").exists)


def test_a_process_with_threads_is_not_forked(launched, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from threading import Event, Thread\nThread(target=Event().wait, daemon=True).start()"
    )
    with launched(PYTHONPATH=str(tmp_path)) as cluster:
        assert not is_fork(cluster.children[US])


def test_nothing_is_forked_where_that_is_not_safe(launched, monkeypatch):
    monkeypatch.setattr(services, "FORKS_ARE_SAFE", False)
    with launched() as cluster:
        assert not any(map(is_fork, cluster.children.values()))

"""The `global_tables` fixture. pytest loads this in every run, so it imports nothing heavy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .cluster import Cluster

_SETTINGS = {
    "endpoint": "The URL of a running cluster to use. Otherwise one is started.",
    "regions": "The cluster's regions, comma-separated.",
    "transport": "direct or kafka.",
    "lag": "How late every link is, such as 800ms.",
    "stale_reads": "How stale eventually consistent reads are, such as 50ms.",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("globaltables")
    for name, text in _SETTINGS.items():
        flag = f"--global-tables-{name.replace('_', '-')}"
        group.addoption(flag, metavar=name.upper(), help=text)
        parser.addini(f"global_tables_{name}", text)


@pytest.fixture(scope="session")
def global_tables_cluster(pytestconfig: pytest.Config) -> "Iterator[Cluster]":
    """The cluster of this run, for fixtures that make tables which outlast a test."""
    from .testing import cluster_for_run

    options = {name: f"global_tables_{name}" for name in _SETTINGS}
    settings = {
        name: value
        for name, option in options.items()
        if (value := pytestconfig.getoption(option) or pytestconfig.getini(option))
    }
    with cluster_for_run(settings) as cluster:
        yield cluster


@pytest.fixture
def global_tables(
    global_tables_cluster: "Cluster", monkeypatch: pytest.MonkeyPatch
) -> "Iterator[Cluster]":
    """A cluster with no faults. The tables that the test makes are deleted after it."""
    from .testing import cluster_for_test, point_sdks_at

    point_sdks_at(global_tables_cluster.endpoint, monkeypatch)
    with cluster_for_test(global_tables_cluster.endpoint) as cluster:
        yield cluster

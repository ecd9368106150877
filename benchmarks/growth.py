"""What ten times the items, the backlog and the tables cost, and what doing nothing does."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from globaltables.lab import Cluster
from globaltables.lab.local.launch import LocalCluster

from .calls import HOME, PARTITION_ITEMS, REGIONS, create_table, fill, numbered_items
from .catch_up import PEER, changes_per_s
from .results import Plan, Reading, Result, in_turns, slowing
from .servers import ours
from .wrk import loads, run_wrk

MAX_MEMORY_MB = 250
MAX_IDLE_PERCENT = 3
SETTLE_S = 20
IDLE_S = 10  # twice the interval at which the workers look around
OVERLOAD_CONNECTIONS = 3000
OVERLOAD_S = 15


def more_items(plan: Plan) -> Iterator[Result]:
    sizes = {"few": 100_000, "many": 1_000_000}
    with ours() as cluster:
        endpoint = cluster.region_endpoints[HOME]
        for name, size in sizes.items():
            create_table(endpoint, name)
            fill(endpoint, name, numbered_items(size))

        def time_us(operation: str, name: str) -> float:
            load = loads(name)[operation]
            return 1e6 / run_wrk(endpoint, load, plan.seconds, items=sizes[name]).checked().rate

        for operation in ("GetItem", "Query", "PutItem"):
            times = in_turns(plan.rounds, {it: partial(time_us, operation, it) for it in sizes})
            yield slowing(f"{operation} among 1,000,000 items", "100,000", times)
        yield _memory("1,000,000 items", cluster)


def more_backlog(plan: Plan) -> Iterator[Result]:
    sizes = {"few": 20_000, "many": 200_000}
    with ours(regions=[HOME, PEER], transport="kafka") as cluster:
        measures = {n: lambda it=it: 1e6 / changes_per_s(cluster, it) for n, it in sizes.items()}
        yield slowing("A change in a backlog of 200,000", "20,000", in_turns(plan.rounds, measures))
        yield _memory("a backlog of 200,000", cluster)


def more_tables(plan: Plan) -> Iterator[Result]:
    """Each has a replica in three regions, and the load is spread over all of them."""
    sizes = {"few": 100, "many": 1000}
    with ours() as few, ours() as many:
        clusters = {"few": few, "many": many}
        for name, cluster in clusters.items():
            started = time.perf_counter()
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(partial(_add_global_table, cluster), range(sizes[name])))
            print(
                f"  {sizes[name]} tables took {time.perf_counter() - started:.0f} s",
                file=sys.stderr,
            )

        def time_us(operation: str, name: str) -> float:
            cluster, load = clusters[name], loads("table-@T@")[operation]
            spread = {"items": PARTITION_ITEMS, "tables": sizes[name]}
            started = time.perf_counter()
            run = run_wrk(cluster.region_endpoints[HOME], load, plan.seconds, **spread).checked()
            if operation == "GetItem":
                return 1e6 / run.rate
            Cluster(cluster.endpoint).wait(timeout=600)
            return 1e6 * (time.perf_counter() - started) / (run.rate * plan.seconds)

        for operation, work in (("GetItem", "GetItem"), ("PutItem", "A replicated PutItem")):
            times = in_turns(plan.rounds, {it: partial(time_us, operation, it) for it in sizes})
            yield slowing(f"{work} among 1,000 global tables", "100", times)
        yield _memory("1,000 global tables", many)
        yield Reading("An idle cluster with 1,000 global tables, of a core", "%", _idle(many, plan))


def idle(plan: Plan) -> Iterator[Result]:
    for transport in ("direct", "kafka"):
        with ours(transport=transport) as cluster:
            _add_global_table(cluster, 0)
            what = f"An idle cluster on the {transport} transport, of a core"
            yield Reading(what, "%", _idle(cluster, plan), MAX_IDLE_PERCENT)


def overload(plan: Plan) -> Iterator[Result]:
    """Batches of 25 from so many connections that the queue overflows."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ours() as cluster:
        create_table(cluster.endpoint, "orders")
        load, size = loads("orders")["BatchWriteItem"], {"items": 10_000}
        for name, url in (
            ("a region", cluster.region_endpoints[HOME]),
            ("the gateway", cluster.endpoint),
        ):
            run = run_wrk(url, load, OVERLOAD_S, **size, connections=OVERLOAD_CONNECTIONS)
            subject = f"Overloading {name}:"
            yield Reading(f"{subject} batches written", "/s", [run.rate])
            yield Reading(
                f"{subject} refused with ThrottlingException", "/s", [run.refused / OVERLOAD_S]
            )
            yield Reading(f"{subject} time-outs and other failures", "", [run.failed], 0)
            yield Reading(f"{subject} the slowest reply", "s", [run.slowest_s])
        yield replace(_memory("overload", cluster), limit=None)


def _add_global_table(cluster: LocalCluster, number: int) -> None:
    name = f"table-{number}"
    create_table(cluster.region_endpoints[HOME], name)
    fill(cluster.region_endpoints[HOME], name, numbered_items(PARTITION_ITEMS), loaders=1)
    Cluster(cluster.endpoint).replicate(name, REGIONS)


def _memory(what: str, cluster: LocalCluster) -> Reading:
    def peak_mb(region: str) -> float:
        status = Path(f"/proc/{cluster.children[region].pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    peak = max(map(peak_mb, cluster.region_endpoints))
    return Reading(
        f"The peak memory of a region's process, with {what}", "MB", [peak], MAX_MEMORY_MB
    )


def _idle(cluster: LocalCluster, plan: Plan) -> list[float]:
    """Of all its processes, PostgreSQL and the broker included."""
    servers = [psutil.Process(child.pid) for child in cluster.children.values()]

    def used_s() -> float:
        processes = [
            each for server in servers for each in (server, *server.children(recursive=True))
        ]
        return sum(sum(each.cpu_times()[:4]) for each in processes if each.is_running())

    def percent() -> float:
        before_s = used_s()
        time.sleep(IDLE_S)
        return 100 * (used_s() - before_s) / IDLE_S

    time.sleep(SETTLE_S)
    return in_turns(plan.rounds, {"idle": percent})["idle"]

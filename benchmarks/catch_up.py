"""Applying a backlog from Kafka, beside PostgreSQL's own logical replication of the same rows."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count

import asyncpg

from globaltables.lab import Cluster
from globaltables.lab.local.launch import LocalCluster
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import LocalPostgres, create_databases, database_dsn
from globaltables.lab.local.processes import Workspace
from globaltables.regions.config.load import load_config
from globaltables.storage.migrations import migrate
from globaltables.storage.postgres.database import Database

from .calls import HOME, REGIONS, BenchmarkError, create_table, fill, numbered_items
from .results import Comparison, Plan, Result, in_turns
from .servers import ours, scratch_folder

CHANGES = 100_000
ROWS_PER_TRANSACTION = 1000
POLL_S = 0.02
MAX_WAIT_S = 600
PEER = REGIONS[1]

_UNPUBLISHED = """SELECT FROM shards LEFT JOIN published USING (local_id, shard)
    WHERE head > coalesce(number, 0)"""
_LOGGED = "SELECT sum(log_sequence) FROM shards"
_tables = count()


def catch_up(plan: Plan) -> Iterator[Result]:
    with ours(regions=[HOME, PEER], transport="kafka") as cluster, _logical_server() as dsn:
        rows: list[asyncpg.Record] = []

        def our_rate() -> float:
            rate = changes_per_s(cluster, CHANGES)
            rows[:] = rows or asyncio.run(_fetch(cluster, PEER, "SELECT * FROM items"))
            return rate

        logical_rate = lambda: asyncio.run(_logical_rows_per_s(dsn, rows))  # noqa: E731
        rates = in_turns(plan.rounds, {"ours": our_rate, "logical": logical_rate})
    work = f"Catching up on {CHANGES:,} changes through Kafka"
    yield Comparison(work, "logical replication", "/s", rates["ours"], rates["logical"], 0.3, 0.5)


def changes_per_s(cluster: LocalCluster, changes: int) -> float:
    lab, table = Cluster(cluster.endpoint), f"backlog-{next(_tables)}"
    create_table(cluster.endpoint, table)
    lab.replicate(table)
    with lab.pause(HOME, PEER):
        fill(cluster.region_endpoints[HOME], table, numbered_items(changes))
        while asyncio.run(_fetch(cluster, HOME, _UNPUBLISHED)):
            time.sleep(POLL_S)
        asyncio.run(_fetch(cluster, HOME, "CHECKPOINT"))
        started = time.perf_counter()
    wait_until_applied(cluster, [PEER])
    took_s = time.perf_counter() - started
    if (applied := lab.status(table).link(HOME, PEER).applied).kafka != changes:
        raise BenchmarkError(f"Kafka did not carry all the changes: {applied}")
    return changes / took_s


def wait_until_applied(cluster: LocalCluster, peers: Sequence[str]) -> None:
    """For writes that were all made in `HOME`. It asks PostgreSQL, which costs the least."""

    async def wait() -> None:
        ((made,),) = await _fetch(cluster, HOME, _LOGGED)
        for peer in peers:
            async with Database(dsn_of(cluster, peer)) as database:
                while (await database.fetch(_LOGGED))[0][0] < made:  # noqa: ASYNC110
                    await asyncio.sleep(POLL_S)

    asyncio.run(asyncio.wait_for(wait(), MAX_WAIT_S))


def dsn_of(cluster: LocalCluster, region: str) -> str:
    return str(load_config(cluster.data_dir / "config.toml", {}).regions[region].postgres)


async def _fetch(cluster: LocalCluster, region: str, statement: str) -> list[asyncpg.Record]:
    async with Database(dsn_of(cluster, region)) as database:
        return await database.fetch(statement)


@contextmanager
def _logical_server() -> Iterator[str]:
    """A server of its own, so that ours does not have to write a logical log."""
    with scratch_folder() as folder, Ports() as ports:
        server = LocalPostgres(folder / "postgres", ports.take(), "bench", Workspace(folder))
        with server.running() as process:
            process.wait_until_ready(server.answers)
            asyncio.run(_execute(server.dsn, "ALTER SYSTEM SET wal_level = logical"))
        with server.running() as process:
            process.wait_until_ready(server.answers)
            yield server.dsn


async def _execute(dsn: str, statement: str) -> None:
    async with Database(dsn) as database:
        await database.fetch(statement)


async def _logical_rows_per_s(server_dsn: str, rows: list[asyncpg.Record]) -> float:
    """Timed from the first row, as the subscription's worker can take seconds to be started."""
    name = f"round_{next(_tables)}"
    create_databases(server_dsn, [f"{name}_from", f"{name}_to"])
    from_dsn, to_dsn = (database_dsn(server_dsn, f"{name}_{end}") for end in ("from", "to"))
    async with (
        Database(from_dsn) as origin,
        Database(to_dsn) as replica,
        origin.own_connection() as source,
        replica.own_connection() as target,
    ):
        for connection in (source, target):
            await migrate(connection)
        await source.execute(f"CREATE PUBLICATION {name} FOR TABLE items")
        await source.execute("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
        await target.execute(
            f"CREATE SUBSCRIPTION {name} CONNECTION '{from_dsn}' PUBLICATION {name} "
            "WITH (create_slot = false, copy_data = false, enabled = false)"
        )
        for start in range(0, len(rows), ROWS_PER_TRANSACTION):
            some = list(map(tuple, rows[start : start + ROWS_PER_TRANSACTION]))
            await source.execute("INSERT INTO items SELECT * FROM unnest($1::items[])", some)
        await source.execute("CHECKPOINT")

        await target.execute(f"ALTER SUBSCRIPTION {name} ENABLE")
        has_arrived = partial(_wait_for_row, target)
        started = await has_arrived(rows[0])
        took_s = await has_arrived(rows[-1]) - started
        if await target.fetchval("SELECT count(*) FROM items") != len(rows):
            raise BenchmarkError("logical replication did not carry all the rows")
        await target.execute(f"DROP SUBSCRIPTION {name}")
    return (len(rows) - ROWS_PER_TRANSACTION) / took_s


async def _wait_for_row(connection: asyncpg.Connection, row: asyncpg.Record) -> float:
    find = "SELECT FROM items WHERE (local_id, shard, partition_hash, sort_key) = ($1, $2, $3, $4)"
    while not await connection.fetch(find, *row[:4]):  # noqa: ASYNC110
        await asyncio.sleep(POLL_S)
    return time.perf_counter()

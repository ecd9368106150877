"""Databases as earlier releases left them."""

import asyncio
import hashlib

from globaltables.storage import migrations
from globaltables.storage.collection import collect_tombstones
from globaltables.storage.conditions import Fault
from globaltables.storage.conflicts import search_conflicts
from globaltables.storage.database import Database
from globaltables.storage.times import system_clock_us
from support import EU, US
from support.running import sql, values
from support.stores import api_of, with_store

REPLICA = f"{US}/5be1c07a92d4"


async def write_version_1(database, created_at_us):
    """A table with a stream and one without. Each has one item, whose key has NUL in its name."""
    key, image = b'{"p\\u0000":{"S":"a"}}', b'{"p\\u0000":{"S":"a"},"v":{"N":"1"}}'
    place = f"3, '\\x{hashlib.sha256(b'a').hexdigest()}', ''"
    async with Database(database) as pool, pool.own_connection() as connection:
        await migrations.migrate(connection)
        await connection.execute("INSERT INTO region VALUES (true, 'test', $1, 2)", US)
        for number, (name, view) in enumerate({"streamed": "NEW_IMAGE", "plain": None}.items(), 1):
            keys = {"partition": {"name": "p\0", "type": "S"}, "sort": None}
            definition = {"keys": keys, "throughput": None, "stream_view": view}
            replica = f"{REPLICA}{number}"
            write = f"'{replica}', 1, {created_at_us}, '{{}}', $1, $2, 6"
            await connection.execute(
                "INSERT INTO tables VALUES (DEFAULT, $1, $1, $2, $3, $4, $5, $6)",
                *(name, replica, definition, {replica: "active"}, created_at_us, number),
            )
            await connection.execute(
                f"""
                INSERT INTO shards (local_id, shard, revision, head, log_sequence, item_count)
                SELECT {number}, n, {number}, n / 3, n / 3, n / 3 FROM generate_series(0, 3) AS n
                """
            )
            await connection.execute(
                f"INSERT INTO items VALUES ({number}, {place}, {write}, '{{}}')", key, image
            )
            await connection.execute(
                f"INSERT INTO changes VALUES ({number}, 3, 1, true, {write}, "
                "NULL, 'INSERT', $3, NULL, $4)",
                *(key, image, view, created_at_us),
            )


def test_a_database_of_schema_version_1_keeps_its_items_and_its_stream(database, monkeypatch):
    created_at_us, first = system_clock_us(), migrations.scripts()[1]
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda: {1: first})
        asyncio.run(write_version_1(database, created_at_us))

    async def check(store):
        call, key = api_of(store), {"p\0": {"S": "a"}}
        for name in ("streamed", "plain"):
            update = {"UpdateExpression": "ADD v :v", "ReturnValues": "UPDATED_NEW", **values(v=1)}
            updated = await call("UpdateItem", TableName=name, Key=key, **update)
            assert updated["Attributes"] == {"v": {"N": "2"}}
        (stream,) = (await call("ListStreams"))["Streams"]
        described = (await call("DescribeStream", StreamArn=stream["StreamArn"]))[
            "StreamDescription"
        ]
        assert (described["TableName"], described["StreamViewType"]) == ("streamed", "NEW_IMAGE")
        assert described["CreationRequestDateTime"] == created_at_us // 1000 / 1000
        iterator = await call(
            "GetShardIterator",
            StreamArn=stream["StreamArn"],
            ShardId=described["Shards"][3]["ShardId"],
            ShardIteratorType="TRIM_HORIZON",
        )
        records = (await call("GetRecords", **iterator))["Records"]
        assert [each["dynamodb"]["NewImage"]["v"]["N"] for each in records] == ["1", "2"]

    with_store(database, check)


def test_a_pause_and_a_conflict_of_schema_version_1_are_kept(database, monkeypatch):
    first = migrations.scripts()[1]
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda: {1: first})
        asyncio.run(write_version_1(database, system_clock_us()))
    sql(database, "INSERT INTO link_faults VALUES ($1, 'pause')", EU)
    sides = "'loser', 1, 10, NULL, 'winner', 1, 20, NULL"
    sql(database, f"INSERT INTO conflicts VALUES (2, 3, '', '', '{{}}', {sides}, 30)")

    async def check(store):
        assert store.faults.known().faults == [Fault("pause", EU, US)]
        anywhere = ((None, None), (0, "", 0, 0), 11, 5)
        found = await search_conflicts(store.database, list(store.catalog.tables()), *anywhere)
        assert [(name, each.winner_replica) for name, each in found.records] == [
            ("plain", "winner")
        ]

    with_store(database, check)


def test_tombstones_of_schema_version_1_are_collected(database, monkeypatch):
    first = migrations.scripts()[1]
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda: {1: first})
        asyncio.run(write_version_1(database, system_clock_us()))
    sql(database, "UPDATE items SET image = NULL, size = 0 WHERE local_id = 2")

    async def collect(store):
        await store.catalog.refresh()
        for table in store.catalog.tables():
            await collect_tombstones(store, table, 3, {table.replica: 1})

    with_store(database, collect)
    assert [row[0] for row in sql(database, "SELECT local_id FROM items")] == [1]

import asyncio
import itertools
import json

import pytest
from msgspec.structs import replace

from globaltables.dynamodb.actions import Action, Image
from globaltables.dynamodb.keys import KeyAttribute, KeySchema
from globaltables.dynamodb.tables import TableDefinition
from globaltables.replicator.links.applier import Applier, group_by_source
from globaltables.storage import migrations
from globaltables.storage.postgres import batcher
from globaltables.storage.postgres.batcher import OverloadedError
from globaltables.storage.reads import log
from globaltables.storage.reads.log import Change
from globaltables.storage.rules.ids import ItemId, StaleCatalogError
from globaltables.storage.rules.tables import SHARD_COUNT, State
from globaltables.storage.rules.versions import Write
from globaltables.storage.store import WrongDatabaseError, open_store
from globaltables.storage.writes.local import LocalWrite
from globaltables.streams.records import Record
from support import EU, US
from support.running import item, sql
from support.stores import KEYS, create, with_store


def raw_write(table, item_id, image, size=0):
    """Stores the bytes as they are, so that a test can tell them apart and size them."""
    return LocalWrite(table, item_id, b"{}", Action("Put", "table", {}, 0, Image(image, size)))


def put(store, table, pk, image=b"{}", size=1):
    item_id = ItemId.of(table, KEYS.parse_key(item(pk)))
    return store.committer.commit(raw_write(table, item_id, image, size))


def test_waiting_writes_share_two_transactions(database):
    async def write(store):
        table = await create(store)
        await asyncio.gather(*(put(store, table, str(number)) for number in range(100)))

    with_store(database, write)
    assert tuple(sql(database, "SELECT count(*), count(DISTINCT xmin::text) FROM items")[0]) == (
        100,
        2,
    )


def test_a_write_that_the_database_refuses_fails_alone(database):
    async def write(store):
        table = await create(store)
        writes = [
            put(store, table, "a"),
            put(store, table, "b", size=2**40),
            put(store, table, "c"),
        ]
        return await asyncio.gather(*writes, return_exceptions=True)

    first, refused, last = with_store(database, write)
    assert (first.new, last.new) == (Image(b"{}", 1), Image(b"{}", 1))
    assert isinstance(refused, Exception)
    assert sql(database, "SELECT count(*) FROM changes")[0][0] == 2


def test_two_processes_number_their_writes_without_gaps_and_lose_none(database):
    async def write(store):
        table = await create(store)
        async with open_store(database, "test", US) as other:

            async def writer(through, name):
                images = (b'{"v":{"S":"%s%d"}}' % (name, number) for number in range(50))
                return [
                    ((await put(through, table, "shared", image)).old.json, image)
                    for image in images
                ]

            return await asyncio.gather(writer(store, b"a"), writer(other, b"b"))

    replaced_by = dict(itertools.chain(*with_store(database, write)))
    rows = sql(database, "SELECT number, old_image, new_image FROM changes ORDER BY sequence")
    assert [row["number"] for row in rows] == list(range(1, 101))
    assert {row["old_image"]: row["new_image"] for row in rows} == replaced_by
    assert all(a["new_image"] == b["old_image"] for a, b in itertools.pairwise(rows))


def test_versions_rise_while_the_clock_runs_backwards(database):
    async def write(store):
        table = await create(store)
        for _ in range(3):
            await put(store, table, "a")

    with_store(database, write, clock_us=itertools.count(1000, -100).__next__)
    rows = sql(database, "SELECT timestamp_us FROM changes ORDER BY sequence")
    assert [row[0] for row in rows] == [900, 901, 902]


def test_a_table_that_another_process_dropped_takes_no_reads_or_writes(database):
    async def check(store):
        table = await create(store)
        async with open_store(database, "test", US) as other:
            await other.catalog.learn(table, {table.replica: State.LEFT})
        with pytest.raises(StaleCatalogError):
            await put(store, table, "a")
        with pytest.raises(StaleCatalogError):
            await store.reader.get(table, KEYS.parse_key(item("a")))

    with_store(database, check)


def test_a_full_queue_refuses_at_once_and_then_recovers(database, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_QUEUED_ENTRIES", 2)

    async def check(store):
        table = await create(store)
        queued = [put(store, table, "a"), put(store, table, "b")]
        with pytest.raises(OverloadedError):
            put(store, table, "c")
        await asyncio.gather(*queued)
        await put(store, table, "d")
        assert await store.catalog.totals(table) == {None: (3, 3)}

    with_store(database, check)


def test_small_requests_for_large_items_are_split_and_all_answered(database, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_IMAGE_BYTES", 2500)
    large = b"x" * 1000

    async def check(store):
        table = await create(store)
        keys = [str(number) for number in range(8)]
        for pk in keys:
            await put(store, table, pk, large)
        reads = [store.reader.get(table, KEYS.parse_key(item(pk))) for pk in (*keys, "absent")]
        assert [image.json for image in await asyncio.gather(*reads)] == [*[large] * 8, None]
        effects = await asyncio.gather(*(put(store, table, pk, None) for pk in keys))
        assert [effect.old.json for effect in effects] == [large] * 8

    with_store(database, check)
    assert sql(database, "SELECT count(DISTINCT xmin::text) FROM items")[0][0] == 4


@pytest.mark.parametrize("keys", ["deleted one by one", "one that beats them all"])
def test_a_peers_small_writes_to_large_items_are_applied_a_few_at_a_time(
    database, monkeypatch, keys
):
    monkeypatch.setattr(batcher, "MAX_IMAGE_BYTES", 3500)
    deleting = keys == "deleted one by one"
    items = [{"pk": {"S": "a"}, "sk": {"N": str(number * deleting)}} for number in range(8)]
    schema = KeySchema(KEYS.partition, KeyAttribute("sk", "N"))

    async def check(store):
        table = await create(store, TableDefinition(schema))
        records = []
        for number, key in enumerate(items, start=1):
            item_id = ItemId.of(table, schema.parse_key(key))
            await store.committer.commit(raw_write(table, item_id, b"x" * 1000))
            seen = {table.replica: 8} if deleting else {}
            write = Write(
                f"{EU}/1", number, 2**60 * deleting, seen, json.dumps(key).encode(), None, 0
            )
            records.append(Record.of(table, Change(item_id.shard_id, write, None, None, 0, None)))
        assert await Applier(store, EU).apply(group_by_source(records), "feed") == {}

    with_store(database, check)
    saved = "changes WHERE NOT own" if deleting else "conflicts"
    per_transaction = sql(database, f"SELECT count(*) FROM {saved} GROUP BY xmin::text")
    assert [row[0] for row in per_transaction] == [2] * 4


def test_log_pages_are_bounded_in_bytes_and_skip_nothing(database, monkeypatch):
    monkeypatch.setattr(log, "MAX_PAGE_BYTES", 100)

    async def check(store):
        table = await create(store)
        await asyncio.gather(*(put(store, table, str(n), b"x" * 38) for n in range(40)))
        cursors = {(table.local_id, shard): 0 for shard in range(SHARD_COUNT)}
        unfinished = set(cursors)
        while unfinished:
            after = {shard: cursors[shard] for shard in unfinished}
            changes, unfinished = await log.own_changes(store.database, after)
            assert len(changes) <= 3
            for change in changes:
                cursors[change.shard] += 1
                assert change.write.number == cursors[change.shard]
        assert sum(cursors.values()) == 40

    with_store(database, check)


def test_processes_that_start_together_migrate_once(database):
    async def start():
        async with open_store(database, "test", US):
            pass

    async def start_several():
        await asyncio.gather(*(start() for _ in range(4)))

    asyncio.run(start_several())
    assert [row[0] for row in sql(database, "TABLE migrations")] == list(migrations.scripts())


def test_a_failed_migration_changes_nothing_and_a_good_one_keeps_the_data(database, monkeypatch):
    with_store(database, create)
    released = migrations.scripts()
    adding = "ALTER TABLE tables ADD note text DEFAULT 'new';"

    monkeypatch.setattr(migrations, "scripts", lambda: {**released, 999: f"{adding} SELECT 1/0"})
    with pytest.raises(Exception, match="division by zero"):
        with_store(database, create)
    monkeypatch.setattr(migrations, "scripts", lambda: {**released, 999: adding})
    with_store(database, lambda store: store.catalog.refresh())
    assert [tuple(row) for row in sql(database, "SELECT name, note FROM tables")] == [
        ("table", "new")
    ]

    monkeypatch.undo()
    with pytest.raises(WrongDatabaseError, match=r"schema version 999.*upgrade globaltables"):
        with_store(database, create)


def test_no_column_of_a_large_table_makes_analyze_take_a_full_sample(database):
    with_store(database, create)
    by_default = """SELECT attrelid::regclass::text, attname FROM pg_attribute
        WHERE attnum > 0 AND NOT attisdropped AND coalesce(attstattarget, -1) < 0 AND (
            attrelid = ANY ('{items, changes, index_entries}'::regclass[])
            OR (attrelid, attname) = ('live_items'::regclass, 'expr')
        )"""
    assert sql(database, by_default) == []


def test_a_process_that_missed_a_tables_new_id_still_learns_that_it_was_dropped(database):
    async def check(store):
        table = await create(store)
        async with open_store(database, "test", US) as other:
            await store.catalog.change(table, lambda it: replace(it, table_id="disassociated"))
            await store.catalog.learn(store.catalog.named("table"), {table.replica: State.LEFT})
            await other.catalog.refresh()
            assert other.catalog.named("table") is None
            assert other.catalog.with_table_id(table.table_id) is None

    with_store(database, check)


def test_a_database_stays_with_its_region(database):
    with_store(database, create)
    with pytest.raises(WrongDatabaseError, match=f"belongs to region {US}"):
        with_store(database, create, region=EU)


def test_libpqs_connect_timeout_is_understood(database):
    assert with_store(f"{database}{'&' if '?' in database else '?'}connect_timeout=9", create)

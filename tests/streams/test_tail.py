"""A reader of the log gets the same changes, whether they are handed to it or it reads them."""

import pytest

from globaltables.dynamodb.tables import TableDefinition
from globaltables.storage.reads import log, new_changes
from globaltables.storage.store import open_store
from globaltables.streams.tail import LogTail
from support import US
from support.running import item
from support.stores import KEYS, api_of, create, with_store


def following(database, work, definition=None):
    """`work` gets the store, and a tail that has found the log empty."""

    async def check(store):
        await create(store, definition)
        with store.new_changes.receiving() as receiver:
            tail = LogTail(store.database, receiver, {}, all_tables=True)
            assert await tail.read(0) == []
            await work(store, tail)

    with_store(database, check)


def put(store, **attributes):
    return api_of(store)("PutItem", TableName="table", Item=item("key", **attributes))


async def numbers_read(tail):
    return [change.write.number for change in await tail.read(0)]


@pytest.mark.parametrize("view", [None, "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES"])
def test_what_is_handed_over_is_what_the_log_holds(database, monkeypatch, view):
    own_changes = log.own_changes
    monkeypatch.delattr(log, "own_changes")

    async def work(store, tail):
        for version in (1, 2, 2):
            await put(store, version=version)
        deletion = {"Delete": {"TableName": "table", "Key": item("key")}}
        await api_of(store)("TransactWriteItems", TransactItems=[deletion])
        handed = await tail.read(0)
        assert [each.event for each in handed] == ["INSERT", "MODIFY", None, "REMOVE"]
        assert handed == (await own_changes(store.database, {handed[0].shard: 0})).changes

    following(database, work, TableDefinition(KEYS, stream_view=view))


def test_a_reader_that_falls_behind_goes_on_in_the_log(database, monkeypatch):
    monkeypatch.setattr(new_changes, "MAX_PAGE_CHANGES", 2)

    async def work(store, tail):
        for _ in range(5):
            await put(store)
        assert len(tail._receiver._changes) == 2
        assert await numbers_read(tail) == [1, 2, 3, 4, 5]
        await put(store)
        assert await numbers_read(tail) == [6]

    following(database, work)


def test_the_write_of_another_process_is_not_passed_over(database):
    async def work(store, tail):
        await put(store)
        async with open_store(database, "test", US) as other:
            await put(other)
        await put(store)
        assert await numbers_read(tail) == [1, 2, 3]

    following(database, work)

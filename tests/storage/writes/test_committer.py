"""Commits take no lock first, so another process can overtake them."""

import asyncio

from globaltables.dynamodb.errors import ThrottlingError
from globaltables.storage.postgres import batcher
from globaltables.storage.store import open_store
from globaltables.storage.writes import committer
from support import US
from support.running import item, sql, values
from support.stores import api_of, create, with_store


async def increment(call, pk="counter"):
    update = {"UpdateExpression": "ADD n :one", **values(one=1), "ReturnValues": "UPDATED_NEW"}
    reply = await call("UpdateItem", TableName="table", Key=item(pk), **update)
    return int(reply["Attributes"]["n"]["N"])


def test_a_write_that_another_process_overtakes_is_decided_again(database, monkeypatch):
    async def check(store):
        await create(store)
        async with open_store(database, "test", US) as other:
            save = committer.save

            async def save_late(connection, batch):
                monkeypatch.undo()
                assert await increment(api_of(other)) == 1
                await save(connection, batch)

            monkeypatch.setattr(committer, "save", save_late)
            assert await increment(api_of(store)) == 2

    with_store(database, check)
    assert [row[0] for row in sql(database, "SELECT number FROM changes ORDER BY 1")] == [1, 2]


def test_batches_that_overlap_lose_no_increment(database, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_BATCH_BYTES", 1)
    monkeypatch.setattr(committer, "CONTENTION_MEMORY_S", 0)
    keys = [str(number % 5) for number in range(200)]

    async def check(store):
        table = await create(store)
        async with open_store(database, "test", US) as other:
            calls = [api_of(store), api_of(other)]
            made = (increment(calls[n % 2], pk) for n, pk in enumerate(keys))
            counts = await asyncio.gather(*made)
        assert sorted(zip(keys, counts, strict=True)) == [
            (pk, count) for pk in "01234" for count in range(1, 41)
        ]
        assert (await store.catalog.totals(table))[None][0] == 5

    with_store(database, check)
    for count, last in sql(database, "SELECT count(*), max(number) FROM changes GROUP BY shard"):
        assert count == last


def test_a_batch_behind_one_that_is_stuck_is_refused_in_time(database, monkeypatch):
    async def check(store):
        await create(store)
        await increment(call := api_of(store))
        save, is_stuck, is_free = committer.save, asyncio.Event(), asyncio.Event()

        async def save_late(connection, batch):
            is_stuck.set()
            await is_free.wait()
            await save(connection, batch)

        monkeypatch.setattr(committer, "save", save_late)
        first = asyncio.ensure_future(increment(call))
        await is_stuck.wait()
        monkeypatch.setattr(batcher, "MAX_QUEUED_S", 0.1)
        behind = [increment(call) for _ in range(batcher.MIN_HALVED_ENTRIES)]
        results = await asyncio.wait_for(asyncio.gather(*behind, return_exceptions=True), 30)
        assert {type(each) for each in results} == {ThrottlingError}
        monkeypatch.undo()
        is_free.set()
        assert [await first, await increment(call)] == [2, 3]

    with_store(database, check)

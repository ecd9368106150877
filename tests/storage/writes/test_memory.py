"""A batch that is decided from memory gives the answers of one that was loaded."""

import asyncio
import random

import pytest

from globaltables.dynamodb.errors import ConditionFailedError, DynamoDBError
from globaltables.dynamodb.indexes import Throughput
from globaltables.dynamodb.provisioning import Throttling
from globaltables.dynamodb.tables import TableDefinition
from globaltables.storage.postgres.database import DatabaseUnavailableError
from globaltables.storage.rules.faults import Fault
from globaltables.storage.store import open_store
from globaltables.storage.writes import committer, load, memory
from support import US
from support.running import item, sql, values
from support.stores import KEYS, Clock, api_of, create, with_store

IF_NEW = {"ConditionExpression": "attribute_not_exists(pk)"}
IF_THERE = {"ConditionExpression": "attribute_exists(pk)"}


@pytest.fixture
def loads(monkeypatch):
    counted, real = [], load.Loader.load

    def counting(self, connection, needs):
        counted.append(needs)
        return real(self, connection, needs)

    monkeypatch.setattr(load.Loader, "load", counting)
    return counted


def put(call, pk, **options):
    return call("PutItem", TableName="table", Item=item(pk), **options)


async def increment(call, pk):
    update = {"UpdateExpression": "ADD n :one", **values(one=1), "ReturnValues": "UPDATED_NEW"}
    reply = await call("UpdateItem", TableName="table", Key=item(pk), **update)
    return int(reply["Attributes"]["n"]["N"])


async def expecting_new_items(store):
    call = api_of(store)
    for number in range(20 * memory.NEW_ITEMS_TO_EXPECT_MORE):
        await put(call, f"new-{number}")
    return call


def test_new_items_and_those_just_written_are_not_loaded(database, loads):
    async def check(store):
        await create(store)
        call = await expecting_new_items(store)
        loads.clear()
        assert [await increment(call, "counter") for _ in range(3)] == [1, 2, 3]
        assert not loads

    with_store(database, check)


@pytest.mark.parametrize("write", ["update", "refused put", "allowed put", "check", "removal"])
def test_an_item_that_is_taken_for_new_is_still_found(database, write):
    async def earlier(store):
        await create(store)
        await increment(api_of(store), "old")

    async def check(store):
        call, about = await expecting_new_items(store), {"TableName": "table", "Key": item("old")}
        if write == "update":
            assert await increment(call, "old") == 2
        elif write == "refused put":
            with pytest.raises(ConditionFailedError):
                await put(call, "old", **IF_NEW)
        elif write == "allowed put":  # beside one that is saved, and could pass for its check
            await asyncio.gather(put(call, "old", **IF_THERE), put(call, "beside"))
        elif write == "check":
            await call("TransactWriteItems", TransactItems=[{"ConditionCheck": about | IF_THERE}])
        else:
            reply = await call(
                "UpdateItem", **about, UpdateExpression="REMOVE n", ReturnValues="ALL_OLD"
            )
            assert reply["Attributes"]["n"] == {"N": "1"}

    with_store(database, earlier)
    with_store(database, check)


def test_no_write_is_refused_for_what_another_process_has_changed(database):
    async def check(store):
        await create(store)
        await put(call := api_of(store), "lock")
        async with open_store(database, "test", US) as other:
            await api_of(other)("DeleteItem", TableName="table", Key=item("lock"))
        await put(call, "lock", **IF_NEW)

    with_store(database, check)
    assert sql(database, "SELECT count(*) FROM changes")[0][0] == 3


def test_a_fault_that_this_process_has_not_heard_of_is_obeyed(database):
    clock = Clock()

    async def check(store):
        await create(store)
        await put(call := api_of(store), "key")
        async with open_store(database, "test", US) as other:
            await other.faults.change(add=[Fault("skew", region=US, skew_s=60)])
        await put(call, "key")

    with_store(database, check, clock_us=clock)
    assert sql(database, "SELECT timestamp_us FROM items")[0][0] == clock() + 60_000_000


def test_a_write_that_is_decided_twice_is_counted_once(database):
    async def check(store):
        table = await create(store, TableDefinition(KEYS, Throughput(1, 1)))
        call, refused = api_of(store), 0
        large = {"TableName": "table", "Item": item("key", text="x" * 99_000)}  # of 97 units
        for _ in range(8):
            (result,) = await asyncio.gather(call("PutItem", **large), return_exceptions=True)
            refused += result != {}
        (tally,) = store.ledger.account(table).usage["", "Write"].values()
        assert 0 < refused < 8
        assert (tally.consumed, tally.throttled) == (97 * (8 - refused), 97 * refused)

    with_store(database, check, clock_us=Clock(), throttling=Throttling(enforced=True))


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_batch_is_decided_again_only_if_the_one_it_built_on_was_lost(
    database, monkeypatch, loads, is_committed
):
    async def check(store):
        await create(store)
        await increment(call := api_of(store), "counter")
        save, decide, built_on = committer.save, store.committer._decide, asyncio.Event()
        later = []

        async def fail_once_built_on(connection, batch):
            monkeypatch.setattr(committer, "save", save)
            store.committer._decide = lambda *given: built_on.set() or decide(*given)
            later.extend(asyncio.ensure_future(increment(call, "counter")) for _ in range(8))
            await built_on.wait()
            if is_committed:
                await save(connection, batch)
            raise DatabaseUnavailableError("its answer was lost")

        monkeypatch.setattr(committer, "save", fail_once_built_on)
        loads.clear()
        with pytest.raises(DynamoDBError, match="its answer was lost"):
            await asyncio.wait_for(increment(call, "counter"), 30)
        first = 3 if is_committed else 2
        assert await asyncio.gather(*later) == list(range(first, first + 8))
        assert bool(loads) != is_committed

    with_store(database, check)


@pytest.mark.parametrize("seed", range(3))
def test_two_processes_with_little_memory_count_right(database, monkeypatch, seed):
    monkeypatch.setattr(memory, "MAX_REMEMBERED_BYTES", 40 * memory.OVERHEAD_BYTES)
    monkeypatch.setattr(memory, "NEW_ITEMS_TO_EXPECT_MORE", 1)
    monkeypatch.setattr(committer, "CONTENTION_MEMORY_S", 0)
    chance, counts = random.Random(seed), {}

    async def work(call):
        for _ in range(15):
            pk = str(chance.randrange(chance.choice([3, 200])))
            counts.setdefault(pk, []).append(await increment(call, pk))

    async def check(store):
        table = await create(store)
        async with open_store(database, "test", US) as other:
            await asyncio.gather(*map(work, [api_of(store)] * 32 + [api_of(other)]))
        assert (await store.catalog.totals(table))[None][0] == len(counts)
        held = store.committer._memory._shards.values()
        assert sum(len(shard.items) for shard in held) <= 40

    with_store(database, check)
    assert all(sorted(each) == list(range(1, len(each) + 1)) for each in counts.values())

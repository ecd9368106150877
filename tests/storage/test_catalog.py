"""Two processes of a region, of which one has yet to hear what the other has changed."""

import pytest
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from globaltables.dynamodb.tables import TableDefinition
from globaltables.regions.peer.replication import ReplicationHandlers
from globaltables.replicator.peers.client import Peers
from globaltables.replicator.peers.messages import MembersRequest
from globaltables.storage.catalog import with_stream
from globaltables.storage.rules.tables import SHARD_COUNT, State, new_replica_id
from globaltables.storage.store import open_store
from support import AP, EU, US
from support.stores import KEYS, create, with_store

ONE, OTHER = new_replica_id(EU), new_replica_id(AP)


def with_sibling(database, work):
    async def run(store):
        table = await create(store, with_stream(TableDefinition(KEYS)))
        async with open_store(database, "test", US) as sibling:
            await work(store, sibling, table)

    with_store(database, run)


def test_news_of_members_gives_the_shards_a_new_revision_and_is_merged_with_a_siblings(database):
    async def work(store, sibling, table):
        theirs = await sibling.catalog.learn(table, {ONE: State.JOINING})
        revisions = await store.database.fetch("SELECT revision FROM shards")
        assert [row[0] for row in revisions] == [theirs.revision] * SHARD_COUNT
        assert theirs.revision > table.revision

        ours = await store.catalog.learn(table, {OTHER: State.JOINING})
        assert ours.peers == dict.fromkeys((ONE, OTHER), State.JOINING)
        assert store.catalog.latest(table) == ours

    with_sibling(database, work)


def test_a_table_is_not_agreed_from_each_change_until_that_one_is_marked(database):
    async def work(store, sibling, table):
        catalog = store.catalog
        assert await catalog.mark_agreed(table)
        assert catalog.not_agreed() == []
        changed = await catalog.advance(table, {ONE: State.JOINING})
        assert not await catalog.mark_agreed(table)
        await catalog.forget_agreed()
        assert catalog.not_agreed() == [changed]

        assert await sibling.catalog.mark_agreed(changed)
        await catalog.forget_agreed()
        assert catalog.not_agreed() == []

    with_sibling(database, work)


def test_a_stale_cache_lets_no_stranded_replica_in_and_tells_no_old_news(database):
    async def work(store, sibling, table):
        def told_by(sender):
            members = {**table.members, sender: State.ACTIVE}
            request = MembersRequest(table.replica, members, table.settings, sender, table.table_id)
            return ReplicationHandlers(store, Peers("test", {}))._members(request)

        table = await store.catalog.learn(table, {ONE: State.ACTIVE})
        configured = await sibling.catalog.configure(table, protect)
        assert (await told_by(ONE)).settings == configured.settings

        await sibling.catalog.learn(configured, {ONE: State.EVICTED})
        with pytest.raises(HTTPException, match="stranded"):
            await told_by(OTHER)
        assert OTHER not in store.catalog.latest(table).members

    def protect(table):
        return replace(table, protected=frozenset([table.replica]))

    with_sibling(database, work)

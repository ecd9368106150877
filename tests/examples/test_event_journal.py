import time
from itertools import islice
from types import SimpleNamespace

import pytest
from event_journal import batches, queries, tables
from event_journal.homes import home_region
from event_journal.journal import (
    DeletedEventError,
    Event,
    Journal,
    MissingEventError,
    SequenceNrTakenError,
)
from event_journal.keys import ByPersistenceId, BySequenceNr, key_by_persistence_id
from event_journal.queries import EventsById, EventsByTag
from event_journal.snapshots import Snapshot, SnapshotStore, recover
from event_journal.tables import JOURNAL, SNAPSHOT

from support import AP, EU, REGIONS, US

BY_ID, BY_NUMBER = ByPersistenceId(), BySequenceNr()


def events(entity, *numbers, tags=()):
    return [Event(entity, number, b"%d;" % number, frozenset(tags)) for number in numbers]


def concatenate(state, event):
    return state + event.message


@pytest.fixture
def table(make_table):
    return make_table(JOURNAL)[0]


@pytest.fixture
def journal(table):
    return Journal(table, BY_ID)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(tables, "PAGE_ROWS", 2)


# The shards were worked out with the JVM's MessageDigest and BigInteger. cart-2's hash is negative.
@pytest.mark.parametrize(
    ("entity", "shards", "prefix", "shard", "skey"),
    [
        ("cart-1", 64, "cart-", "57", "1-0000000000000000070"),
        ("cart-2", 64, "cart-", "22", "2-0000000000000000070"),
        ("cart-2", 10, "cart-", "10", "2-0000000000000000070"),
        ("cart-a-1", 64, "cart-", "31", "a-0000000000000000070"),
        ("café-😀x", 64, "café-", "43", "😀x-0000000000000000070"),
        ("counter", 64, "", "01", "0000000000000000070"),
    ],
)
def test_keys_by_persistence_id(entity, shards, prefix, shard, skey):
    assert key_by_persistence_id(entity, 70, shards) == (prefix + "0" * 38 + shard, skey)


def test_keys_by_sequence_nr():
    keys = [BY_NUMBER.key("cart-a-1", number) for number in (1, 64, 70)]
    assert keys == [("cart-a-1-1", "1"), ("cart-a-1-0", "64"), ("cart-a-1-6", "70")]


@pytest.mark.parametrize(
    ("refused", "reason"),
    [
        (lambda: BySequenceNr(0), "at least 1 shard"),
        (lambda: BY_NUMBER.key("", 1), "cannot be empty"),
        (lambda: BY_NUMBER.key("cart-1", 0), "from 1 to"),
        (lambda: BY_NUMBER.key("cart-1", 2**63), "from 1 to"),
        (lambda: BY_ID.key("cart-a-1", 1), "must have one hyphen"),
        (lambda: BY_ID.key("cart", 1), "must have one hyphen"),
        (lambda: BY_ID.key("cart-", 1), "must have one hyphen"),
        (lambda: Journal(None, BY_ID).append_batch(events("a-1", 1, 1)), "the same persistence id"),
        (lambda: Journal(None, BY_ID).append_batch(events("a-1", 1, tags=["x,y"])), "be a tag"),
        (lambda: Journal(None, BY_ID).append_batch([Event("a-1", 1, b"", "x")]), "are a set"),
        (lambda: Journal(None, BY_ID).last_tagged(""), "be a tag"),
        (lambda: Journal(None, BY_ID).delete_to("a-1", -1), "cannot delete up to event -1"),
        (lambda: list(Journal(None, BY_ID).read("a-1", -1)), "cannot read after event -1"),
        (lambda: Journal(None, BY_ID).append_batch([Event("a-1", 1, "x")]), "bytes, not str"),
        (lambda: SnapshotStore(None, BY_ID).save(Snapshot("a-1", 1, 7)), "bytes, not int"),
        (lambda: SnapshotStore(None, BY_ID).save(Snapshot("a-1", 0, b"x")), "from 1 to"),
        (lambda: home_region("a-1", "us-east-1"), "are a list"),
        (lambda: home_region("a-1", []), "at least one region"),
    ],
)
def test_bad_input_is_refused(refused, reason):
    with pytest.raises(ValueError, match=reason):
        refused()


def test_rows_have_the_plugins_attributes(make_table, table, monkeypatch):
    (snapshots,) = make_table(SNAPSHOT)
    clock = SimpleNamespace(time_ns=lambda: 1_769_851_800_123_456_789)
    monkeypatch.setattr("event_journal.journal.time", clock)
    monkeypatch.setattr("event_journal.snapshots.time", clock)
    Journal(table, BY_NUMBER).append(Event("cart-1", 70, b"tea", {"gift", "fragile"}))
    SnapshotStore(snapshots, BY_NUMBER).save(Snapshot("cart-1", 70, b"state"))
    both = {"pkey": "cart-1-6", "skey": "70", "persistence-id": "cart-1", "sequence-nr": 70}
    event = {"message": b"tea", "tags": "fragile,gift", "deleted": False}
    assert table.scan()["Items"] == [both | event | {"ordering": 1_769_851_800_123}]
    assert snapshots.scan()["Items"] == [
        both | {"snapshot": b"state", "created": 1_769_851_800_123}
    ]


def test_the_snapshot_of_an_entity_without_events_can_be_saved(make_table):
    (table,) = make_table(SNAPSHOT)
    snapshots = SnapshotStore(table, BY_ID)
    snapshots.save(snapshots.latest("cart-1"))
    assert snapshots.latest("cart-1") == Snapshot("cart-1", 0, b"")


def record_batches(table):
    """The sequence numbers in each BatchWriteItem that is sent from now on."""
    sent = []

    def record(params, **_):
        puts = params["RequestItems"]["Journal"]
        sent.append([int(put["PutRequest"]["Item"]["sequence-nr"]) for put in puts])

    table.meta.client.meta.events.register("provide-client-params.dynamodb.BatchWriteItem", record)
    return sent


def test_a_long_batch_is_split_and_replayed_across_pages(table):
    journal, sent = Journal(table, BY_NUMBER), record_batches(table)
    written = events("cart-1", *range(1, 129))
    journal.append_batch(written)
    assert [len(batch) for batch in sent] == [25, 25, 14, 25, 25, 14]
    assert len(list(tables.all_rows(table.scan))) == 128
    assert list(journal.replay("cart-1")) == written
    assert list(journal.replay("cart-1", after=126)) == written[126:]
    assert [journal.highest_sequence_nr(each) for each in ("cart-1", "cart-2")] == [128, 0]


@pytest.fixture
def one_row_a_call(table, monkeypatch):
    """Leaves all but a batch's last row unprocessed, as a throttled table may."""
    monkeypatch.setattr(batches, "FIRST_BACKOFF_S", 0)
    send = table.meta.client.batch_write_item

    def throttled(**request):
        *rest, last = request["RequestItems"]["Journal"]
        send(RequestItems={"Journal": [last]})
        return {"UnprocessedItems": {"Journal": rest} if rest else {}}

    monkeypatch.setattr(table.meta.client, "batch_write_item", throttled)


def stream_of(direct, region, entity):
    """The entity's numbers in each shard of the stream that has any."""
    arn = direct.describe(region, "Journal")["LatestStreamArn"]
    shards = [direct.read_shard(region, arn, it["ShardId"]) for it in direct.shards(region, arn)]
    images = [[record["dynamodb"]["NewImage"] for record in shard] for shard in shards]
    numbers = [
        [int(row["sequence-nr"]["N"]) for row in rows if row["persistence-id"]["S"] == entity]
        for rows in images
    ]
    return [each for each in numbers if each]


@pytest.mark.usefixtures("one_row_a_call")
def test_unprocessed_rows_are_retried_and_do_not_overtake_each_other(direct, journal):
    journal.append_batch(events("cart-1", 3, 1, 2) + events("cart-2", 1, 2, 3))
    assert [stream_of(direct, US, each) for each in ("cart-1", "cart-2")] == [[[1, 2, 3]]] * 2


@pytest.mark.usefixtures("one_row_a_call")
def test_retries_end_at_their_limit(table):
    with pytest.raises(batches.UnprocessedError, match=r"2 of a batch's 10 rows .* 8 attempts"):
        Journal(table, BY_NUMBER).append_batch(events("cart-1", *range(1, 11)))
    assert sorted(row["sequence-nr"] for row in table.scan()["Items"]) == list(range(3, 11))


def test_only_sharding_by_id_keeps_an_entity_in_order_in_a_replicas_stream(direct, make_table):
    table, _ = make_table(JOURNAL, US, EU)
    numbers, carts = list(range(1, 21)), ("cart-1", "cart-2", "cart-3")
    with direct.cluster.pause(US, EU):  # so that the replica applies them in bulk
        Journal(table, BY_ID).append_batch([it for c in carts for it in events(c, *numbers)])
        Journal(table, BY_NUMBER).append_batch(events("spread-1", *numbers))
    direct.wait()
    assert [stream_of(direct, EU, cart) for cart in carts] == [[numbers]] * 3
    spread = stream_of(direct, EU, "spread-1")
    assert (len(spread), sorted(number for shard in spread for number in shard)) == (4, numbers)


def test_an_index_that_lags_hides_no_event(table, journal, monkeypatch):
    journal.append(*events("cart-1", 1))
    stale = {"Items": table.scan()["Items"]}
    journal.append_batch(events("cart-1", 2, 3))
    monkeypatch.setattr(table, "query", lambda **_: stale)
    assert list(journal.replay("cart-1")) == events("cart-1", 1, 2, 3)
    assert journal.highest_sequence_nr("cart-1") == 3


def test_recovery_starts_at_the_latest_snapshot_and_needs_one_past_a_delete(make_table, journal):
    snapshots = SnapshotStore(make_table(SNAPSHOT)[0], BY_ID)
    journal.append_batch(events("cart-1", *range(1, 12)))
    whole = recover(journal, snapshots.latest("cart-1"), concatenate)
    assert whole == Snapshot("cart-1", 11, b"1;2;3;4;5;6;7;8;9;10;11;")

    journal.delete_to("cart-1", 10)
    assert [each.deleted for each in journal.read("cart-1")] == [True] * 10 + [False]
    snapshots.save(Snapshot("cart-1", 9, b"nine;"))
    with pytest.raises(DeletedEventError, match="event 10 of cart-1 is deleted"):
        recover(journal, snapshots.latest("cart-1"), concatenate)
    snapshots.save(Snapshot("cart-1", 10, b"ten;"))
    assert recover(journal, snapshots.latest("cart-1"), concatenate).state == b"ten;11;"

    journal.delete_to("cart-1", 99)
    assert journal.highest_sequence_nr("cart-1") == 11
    with pytest.raises(SequenceNrTakenError, match="cart-1 has an event 11 already"):
        journal.append(*events("cart-1", 11))


@pytest.mark.usefixtures("small_pages")
def test_a_tag_matches_whole_tags_and_a_query_resumes_from_its_offsets(journal):
    wanted = events("a-1", 2, 3, tags=["gift"]) + events("b-1", 1, tags=["big", "gift", "red"])
    journal.append_batch(wanted + events("a-1", 1) + events("c-1", 1, 2, tags=["gifted"]))
    assert journal.last_tagged("gift") == {"a-1": 3, "b-1": 1}
    query = EventsByTag(journal, "gift")
    assert (next(query.current()), query.offsets) == (wanted[0], {"a-1": 2})
    resumed = EventsByTag(journal, "gift", query.offsets)
    assert (list(resumed.current()), list(resumed.current())) == (wanted[1:], [])


def test_a_gap_stops_its_own_entity_and_is_never_passed_in_silence(journal):
    journal.append_batch(events("a-1", 1, 3, tags=["x"]) + events("b-1", 1, tags=["x"]))
    for reader, expected in [
        (journal.replay("a-1"), ["a-1"]),
        (EventsById(journal, "a-1").current(), ["a-1"]),
        (EventsByTag(journal, "x").current(), ["a-1", "b-1"]),
        (EventsByTag(journal, "x").live(max_gap_wait_s=0.05), ["a-1", "b-1"]),
    ]:
        given = [(each.persistence_id, each.sequence_nr) for each in islice(reader, len(expected))]
        assert given == [(entity, 1) for entity in expected]
        with pytest.raises(MissingEventError, match="event 2 of a-1 is missing"):
            next(reader)


@pytest.mark.parametrize(("query", "subject"), [(EventsById, "a-1"), (EventsByTag, "x")])
def test_a_live_query_waits_for_a_late_event(journal, monkeypatch, query, subject):
    first, second, third = events("a-1", 1, 2, 3, tags=["x"])
    arrivals = [first, second, third]  # one in each of the query's rests, the last first
    clock = SimpleNamespace(
        monotonic=time.monotonic, sleep=lambda _: journal.append(arrivals.pop())
    )
    monkeypatch.setattr(queries, "time", clock)
    assert list(islice(query(journal, subject).live(), 3)) == [first, second, third]


def test_two_regions_lose_an_event_unless_both_write_to_its_home(direct, make_table):
    cluster = direct.cluster
    us, eu = (Journal(table, BY_ID) for table in make_table(JOURNAL, US, EU))
    with cluster.isolate(EU):
        homes = [{US: us, EU: eu}[home_region("cart-1", known)] for known in ((US, EU), (EU, US))]
        homes[0].append(Event("cart-1", 1, b"bread"))
        with pytest.raises(SequenceNrTakenError):
            homes[1].append(Event("cart-1", 1, b"cheese"))
        homes[1].append(Event("cart-1", 2, b"cheese"))
    cluster.assert_no_lost_writes()
    assert [each.message for each in us.replay("cart-1")] == [b"bread", b"cheese"]

    with cluster.isolate(EU):
        us.append(Event("cart-1", 3, b"tea"))
        eu.append(Event("cart-1", 3, b"jam"))
    with pytest.raises(AssertionError, match="1 acknowledged write was lost"):
        cluster.assert_no_lost_writes()
    assert [each.message for each in us.replay("cart-1", after=2)] == [b"jam"]


def test_homes_are_spread_and_stay_the_same():
    assert [home_region(f"cart-{n}", REGIONS) for n in range(1, 7)] == [EU, AP, US, EU, US, EU]

"""Shopping carts whose events are the things put into them."""

import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from event_journal.homes import home_region
from event_journal.journal import Event, Journal, MissingEventError
from event_journal.keys import ByPersistenceId, BySequenceNr
from event_journal.queries import EventsById, EventsByTag
from event_journal.snapshots import Snapshot, SnapshotStore, recover
from event_journal.tables import JOURNAL, SNAPSHOT
from sandbox import EU, MAX_FAULT, US, sandbox

from globaltables.lab import Cluster  # pyright: ignore[reportMissingImports]

REGIONS = (US, EU)
SHARDING = ByPersistenceId()
Journals = dict[str, Journal]


def add_to_cart(state: bytes, event: Event) -> bytes:
    return b" ".join([*state.split(), event.message])


def append_next(journal: Journal, cart: str, thing: bytes) -> int:
    sequence_nr = journal.highest_sequence_nr(cart) + 1
    journal.append(Event(cart, sequence_nr, thing))
    return sequence_nr


def listed(events: Iterable[Event]) -> str:
    return ", ".join(f"{e.persistence_id}/{e.sequence_nr} {e.message.decode()}" for e in events)


def show_keys() -> None:
    print("The key of cart-1's event 70")
    for sharding in (BySequenceNr(), ByPersistenceId()):
        print(f"  {type(sharding).__name__:15}", *sharding.key("cart-1", 70))


def replay_elsewhere(cluster: Cluster, journals: Journals) -> None:
    print(f"\nWrite in {US}, and recover in {EU}")
    snapshots = {r: SnapshotStore(cluster.resource(r).Table("Snapshot"), SHARDING) for r in REGIONS}
    journals[US].append_batch([Event("cart-1", 1, b"tea"), Event("cart-1", 2, b"milk")])
    snapshots[US].save(recover(journals[US], Snapshot("cart-1"), add_to_cart))
    journals[US].delete_to("cart-1", 2)
    append_next(journals[US], "cart-1", b"jam")
    cluster.wait("Journal")
    cluster.wait("Snapshot")

    snapshot = snapshots[EU].latest("cart-1")
    cart = recover(journals[EU], snapshot, add_to_cart)
    print(f"  snapshot at {snapshot.sequence_nr}: {snapshot.state.decode()}")
    print(f"  replayed to {cart.sequence_nr}: {cart.state.decode()}")


def follow_a_tag(cluster: Cluster, journals: Journals) -> None:
    print(f"\nFollow a tag in {EU}, where event 2 arrives before event 1")
    live = EventsByTag(journals[EU], "gift").live()
    with cluster.pause(US, EU, table="Journal", duration=MAX_FAULT):
        journals[US].append(Event("cart-2", 1, b"book", {"gift"}))
        journals[EU].append(Event("cart-2", 2, b"card", {"gift"}))
        journals[EU].append(Event("cart-3", 1, b"vase", {"gift", "fragile"}))
        print(f"  live, while the link is paused: {listed(islice(live, 1))}")
        try:
            print(f"  current: {listed(EventsById(journals[EU], 'cart-2').current())}")
        except MissingEventError as gap:
            print(f"  current: {gap}")
    print(f"  live, once it is healed: {listed(islice(live, 2))}")


def append_in_a_partition(cluster: Cluster, journals: Journals, cart: str, at_home: bool) -> None:
    with cluster.isolate(EU, table="Journal", duration=MAX_FAULT):
        for caller, thing in ((US, b"bread"), (EU, b"cheese")):
            region = home_region(cart, REGIONS) if at_home else caller
            number = append_next(journals[region], cart, thing)
            print(f"  a caller in {caller} adds {thing.decode()}: event {number} in {region}")
    cluster.wait("Journal")

    print(f"  replay: {listed(journals[US].replay(cart))}")
    lost = [each.loser.item or {} for each in cluster.conflicts("Journal")]
    numbers = [row["sequence-nr"]["N"] for row in lost if row["persistence-id"]["S"] == cart]
    print(f"  lost writes: {', '.join(f'{cart}/{number}' for number in numbers) or 'none'}")


def main() -> None:
    with sandbox(REGIONS, JOURNAL, SNAPSHOT) as cluster:
        journals = {r: Journal(cluster.resource(r).Table("Journal"), SHARDING) for r in REGIONS}
        show_keys()
        replay_elsewhere(cluster, journals)
        follow_a_tag(cluster, journals)
        print("\nDuring a partition, each caller appends in its own region")
        append_in_a_partition(cluster, journals, "cart-4", at_home=False)
        print("\nThe same, but each appends in the cart's home region")
        append_in_a_partition(cluster, journals, "cart-5", at_home=True)


if __name__ == "__main__":
    main()

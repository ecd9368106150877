"""One check for each promise in docs/guarantees.md. Each yields the ways that it was broken."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

from .evidence import Ancestry, acknowledged_writes, certain_writes, possible_writes, spans_eviction
from .history import History, Operation, StreamEvent, StreamRun


def replicas_converge(history: History) -> Iterator[str]:
    for key in sorted({key for items in history.items.values() for key in items}):
        values = {region: items.get(key) for region, items in history.items.items()}
        if len(set(values.values())) > 1:
            yield f"{key} differs: {values}"
    names = {region: sorted(indexes) for region, indexes in history.indexes.items()}
    if len(set(map(tuple, names.values()))) > 1:
        yield f"the indexes differ: {names}"


def no_acknowledged_write_vanishes(history: History) -> Iterator[str]:
    writes = possible_writes(history)
    pairs = {(each.loser, each.winner) for each in history.conflicts.values()}
    explained = {each.replaces for each in writes}
    explained |= {loser for loser, winner in pairs if not winner or (winner, loser) not in pairs}
    # A region's last writes can overwrite a conflict whose only record then goes with it.
    unrecorded_until_s = {
        each.key: eviction.until_s
        for eviction in history.evictions
        for each in writes
        if each.region == eviction.region
        and each.started_s < eviction.until_s
        and each.ended_s > eviction.from_s
    }
    for write in certain_writes(history):
        is_kept = any(items.get(write.key) == write.value for items in history.items.values())
        is_excused = write.started_s < unrecorded_until_s.get(write.key, 0)
        if write.value and not (is_kept or is_excused or write.value in explained):
            yield f"{write.value}, written to {write.key} in {write.region}, left no trace"


def no_refused_write_appears(history: History) -> Iterator[str]:
    shown = {(each.key, each.value) for each in history.operations if each.kind == "read"}
    shown |= {(each.key, each.new) for run in history.streams for each in run.events}
    shown |= {pair for items in history.items.values() for pair in items.items()}
    for key, value in shown - {(each.key, each.value) for each in possible_writes(history)}:
        if value:
            yield f"{key} held {value}, which was refused or never written there"


def no_deleted_item_returns(history: History) -> Iterator[str]:
    """Nor one that was overwritten, or that lost a conflict to a delete."""
    ancestry, evicted = Ancestry(history), {each.region for each in history.evictions}
    dead = {value for write in certain_writes(history) for value in ancestry.replaced_by(write)}
    dead |= {
        each.loser
        for each in history.conflicts.values()
        if each.winner is None and each.winner_region not in evicted
    }
    for region, items in history.items.items():
        for key, value in items.items():
            if value in dead:
                yield f"{value} was deleted or overwritten, but {region} has it at {key}"


def streams_are_ordered_without_duplicates(history: History) -> Iterator[str]:
    ancestry = Ancestry(history)
    by_key: defaultdict[tuple[str, str], list[StreamEvent]] = defaultdict(list)
    for run in history.streams:
        yield from _omissions(history, run)
        for event in run.events:
            by_key[run.arn, event.key].append(event)
    for (arn, key), events in by_key.items():
        passed: set[str] = set()
        for event in events:
            if event.new in passed:
                yield f"{event.new} comes again, or too late, at {key} in {arn}"
            passed |= ancestry.line_of(event.new)
        if any(a.sequence_number >= b.sequence_number for a, b in pairwise(events)):
            yield f"the sequence numbers of {key} do not rise in {arn}"
    for source in history.topics.keys() | history.heads.keys():
        numbers = history.topics.get(source, [])
        if numbers != list(range(1, history.heads.get(source, len(numbers)) + 1)):
            yield f"Kafka does not hold the writes of {source} once each and in order"


def indexes_match_their_table(history: History) -> Iterator[str]:
    for region, indexes in history.indexes.items():
        expected = Counter(history.items[region].items())
        for name, entries in indexes.items():
            found = Counter(entries)
            for key, value in (found - expected) + (expected - found):
                yield f"{name} in {region} differs from its table about {value} at {key}"


def regions_read_their_own_writes(history: History) -> Iterator[str]:
    """A read may show a later or a concurrent write, but nothing that the region had replaced."""
    ancestry = Ancestry(history)
    writes: defaultdict[tuple[str, str], list[Operation]] = defaultdict(list)
    for write in acknowledged_writes(history):
        writes[write.region, write.key].append(write)
    deletes: defaultdict[str, list[Operation]] = defaultdict(list)
    for write in possible_writes(history):
        if write.kind == "delete":
            deletes[write.key].append(write)

    def follows(later: Operation, earlier: Operation) -> bool:
        return (
            (earlier.region, earlier.outcome) == (later.region, "acknowledged")
            and earlier.ended_s < later.started_s
            and not spans_eviction(history, earlier, later)
        )

    for read in history.operations:
        if read.kind != "read":
            continue
        earlier = [each for each in writes[read.region, read.key] if follows(read, each)]
        if read.value is None:
            rivals = [each for each in deletes[read.key] if each.started_s < read.ended_s]
            is_stale = any(all(follows(write, each) for each in rivals) for write in earlier)
        else:
            is_stale = any(read.value in ancestry.replaced_by(each) for each in earlier)
        if is_stale:
            yield f"{read.region} read {read.value} at {read.key} after it had replaced that"


CHECKS: dict[str, Callable[[History], Iterator[str]]] = {
    "replicas converge": replicas_converge,
    "no acknowledged write vanishes": no_acknowledged_write_vanishes,
    "no refused write appears": no_refused_write_appears,
    "no deleted item returns": no_deleted_item_returns,
    "streams are ordered, without duplicates": streams_are_ordered_without_duplicates,
    "indexes match their table": indexes_match_their_table,
    "regions read their own writes": regions_read_their_own_writes,
}


def _omissions(history: History, run: StreamRun) -> Iterator[str]:
    table = history.items[run.region]
    keys = {*table, *(event.key for event in run.events)}
    latest: dict[str, str | None] = dict.fromkeys(keys if run.from_start else ())
    for event in run.events:
        if latest.get(event.key, event.old) != event.old:
            yield f"{run.region}'s stream skips or repeats a change to {event.key}"
        latest[event.key] = event.new
    for key, value in latest.items() if run.reaches_end else ():
        if table.get(key) != value:
            yield f"{run.region}'s stream ends with {value} at {key}, unlike its table"
    changes = {(event.old, event.new) for event in run.events}
    for write in acknowledged_writes(history):
        is_covered = run.from_s < write.started_s and write.ended_s < run.until_s
        if (
            write.region == run.region
            and is_covered
            and (write.replaces, write.value) not in changes
        ):
            yield f"{run.region}'s stream lacks its own change to {write.key}"

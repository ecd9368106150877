"""One check for each promise in docs/guarantees.md. Each yields the ways that it was broken."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

from .history import History, Operation, StreamEvent


def replicas_converge(history: History) -> Iterator[str]:
    for key in sorted({key for items in history.items.values() for key in items}):
        values = {region: items.get(key) for region, items in history.items.items()}
        if len(set(values.values())) > 1:
            yield f"{key} differs: {values}"


def no_acknowledged_write_vanishes(history: History) -> Iterator[str]:
    overwritten = {each.replaces for each in _possible_writes(history)}
    reported = {each.loser for each in history.conflicts}
    for write in _certain_writes(history):
        is_kept = any(items.get(write.key) == write.value for items in history.items.values())
        if write.value and not (is_kept or write.value in overwritten or write.value in reported):
            yield f"{write.value}, written to {write.key} in {write.region}, left no trace"


def no_deleted_item_returns(history: History) -> Iterator[str]:
    """Nor one that was overwritten, or that lost a conflict to a delete."""
    ancestry, evicted = _Ancestry(history), {each.region for each in history.evictions}
    dead = {value for write in _certain_writes(history) for value in ancestry.replaced_by(write)}
    dead |= {
        each.loser
        for each in history.conflicts
        if each.winner is None and each.winner_region not in evicted
    }
    for region, items in history.items.items():
        for key, value in items.items():
            if value in dead:
                yield f"{value} was deleted or overwritten, but {region} has it at {key}"


def streams_are_ordered_without_duplicates(history: History) -> Iterator[str]:
    ancestry = _Ancestry(history)
    by_key: defaultdict[tuple[str, str], list[StreamEvent]] = defaultdict(list)
    for run in history.streams:
        latest: dict[str, str | None] = {}
        for event in run.events:
            by_key[run.arn, event.key].append(event)
            if latest.get(event.key, event.old) != event.old:
                yield f"{run.region}'s stream skips or repeats a change to {event.key}"
            latest[event.key] = event.new
        for key, value in latest.items() if run.reaches_end else ():
            if history.items[run.region].get(key) != value:
                yield f"{run.region}'s stream ends with {value} at {key}, unlike its table"
    for (arn, key), events in by_key.items():
        passed: set[str] = set()
        for event in events:
            if event.new in passed:
                yield f"{event.new} comes again, or too late, at {key} in {arn}"
            passed |= ancestry.line_of(event.new)
        if any(a.sequence_number >= b.sequence_number for a, b in pairwise(events)):
            yield f"the sequence numbers of {key} do not rise in {arn}"
    for source, numbers in history.topics.items():
        if numbers != list(range(1, len(numbers) + 1)):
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
    ancestry = _Ancestry(history)
    writes: defaultdict[tuple[str, str], list[Operation]] = defaultdict(list)
    for write in _certain_writes(history):
        writes[write.region, write.key].append(write)
    first_delete_s: dict[str, float] = {}
    for each in sorted(_possible_writes(history), key=lambda each: each.started_s):
        if each.kind == "delete":
            first_delete_s.setdefault(each.key, each.started_s)
    for read in history.operations:
        if read.kind != "read" or read.outcome != "acknowledged":
            continue
        earlier = [each for each in writes[read.region, read.key] if each.ended_s < read.started_s]
        if read.value is None:
            is_stale = bool(earlier) and first_delete_s.get(read.key, read.ended_s) >= read.ended_s
        else:
            is_stale = any(read.value in ancestry.replaced_by(each) for each in earlier)
        if is_stale:
            yield f"{read.region} read {read.value} at {read.key} after it had replaced that"


CHECKS: dict[str, Callable[[History], Iterator[str]]] = {
    "replicas converge": replicas_converge,
    "no acknowledged write vanishes": no_acknowledged_write_vanishes,
    "no deleted item returns": no_deleted_item_returns,
    "streams are ordered, without duplicates": streams_are_ordered_without_duplicates,
    "indexes match their table": indexes_match_their_table,
    "regions read their own writes": regions_read_their_own_writes,
}


def _possible_writes(history: History) -> list[Operation]:
    return [
        each for each in history.operations if each.kind != "read" and each.outcome != "refused"
    ]


def _certain_writes(history: History) -> list[Operation]:
    return [
        write
        for write in _possible_writes(history)
        if write.outcome == "acknowledged"
        and not any(
            each.region == write.region and write.started_s < each.until_s
            for each in history.evictions
        )
    ]


class _Ancestry:
    def __init__(self, history: History) -> None:
        self._parents = {
            each.value: each.replaces for each in _possible_writes(history) if each.value
        }

    def line_of(self, value: str | None) -> set[str]:
        """The value, and all that it replaced, directly or not."""
        line: set[str] = set()
        while value and value not in line:
            line.add(value)
            value = self._parents.get(value)
        return line

    def replaced_by(self, write: Operation) -> set[str]:
        return self.line_of(write.replaces)

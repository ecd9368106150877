"""What a history proves about its writes, whatever the regions claim."""

from collections import defaultdict

from .history import History, Operation


def possible_writes(history: History) -> list[Operation]:
    return [
        each for each in history.operations if each.kind != "read" and each.outcome != "refused"
    ]


def acknowledged_writes(history: History) -> list[Operation]:
    return [each for each in possible_writes(history) if each.outcome == "acknowledged"]


def certain_writes(history: History) -> list[Operation]:
    """Those that no eviction can have taken, because a region that stayed was seen to have them."""
    witnesses: defaultdict[str | None, set[str]] = defaultdict(set)
    for each in history.operations:
        if each.kind == "read" and each.value:
            witnesses[each.value].add(each.region)
    for run in history.streams:
        for event in run.events:
            if event.new:
                witnesses[event.new].add(run.region)

    def is_certain(write: Operation) -> bool:
        holders = {write.region, *witnesses[write.value]}
        evicted = {each.region for each in history.evictions if write.started_s < each.until_s}
        return bool(holders - evicted) or holders >= history.items.keys()

    return list(filter(is_certain, acknowledged_writes(history)))


def spans_eviction(history: History, first: Operation, second: Operation) -> bool:
    """Whether their region may have been evicted between the two."""
    return any(
        each.region == first.region
        and first.started_s < each.until_s
        and second.ended_s > each.from_s
        for each in history.evictions
    )


class Ancestry:
    def __init__(self, history: History) -> None:
        self._parents = {
            each.value: each.replaces for each in possible_writes(history) if each.value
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

"""Current and live queries, which give each event once, and each entity's in order.

Replication brings events late and out of order, so an offset in time would pass over some.
A query's offset is a sequence number for each entity instead, and it never crosses a gap.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from .journal import Event, Journal, MissingEventError

POLL_INTERVAL_S = 0.1
MAX_GAP_WAIT_S = 60.0


class Query(ABC):
    """Save `offsets` once you have handled an event, and give them to a new query to resume."""

    def __init__(self, journal: Journal, offsets: Mapping[str, int] | None) -> None:
        self._journal = journal
        self.offsets = dict(offsets or {})

    def current(self) -> Iterator[Event]:
        """Gives what this region has now. Then raises MissingEventError if a gap holds any back."""
        return self._poll({}, max_gap_wait_s=0)

    def live(self, max_gap_wait_s: float = MAX_GAP_WAIT_S) -> Iterator[Event]:
        """Never ends, but raises MissingEventError if a gap stays open for that long."""
        gaps_since: dict[str, float] = {}
        while True:
            yield from self._poll(gaps_since, max_gap_wait_s)
            time.sleep(POLL_INTERVAL_S)

    def _poll(self, gaps_since: dict[str, float], max_gap_wait_s: float) -> Iterator[Event]:
        overdue = None
        for entity in self._entities():
            try:
                for event in self._journal.read(entity, after=self.offsets.get(entity, 0)):
                    self.offsets[entity] = event.sequence_nr
                    gaps_since.pop(entity, None)
                    if self._wants(event):
                        yield event
            except MissingEventError as gap:  # it holds up no other entity
                now = time.monotonic()
                if now - gaps_since.setdefault(entity, now) >= max_gap_wait_s:
                    overdue = overdue or gap
        if overdue:
            raise overdue

    @abstractmethod
    def _entities(self) -> list[str]:
        """Those that may have something new."""

    def _wants(self, event: Event) -> bool:
        return True


class EventsById(Query):
    def __init__(
        self, journal: Journal, persistence_id: str, offsets: Mapping[str, int] | None = None
    ) -> None:
        super().__init__(journal, offsets)
        self._persistence_id = persistence_id

    def _entities(self) -> list[str]:
        return [self._persistence_id]


class EventsByTag(Query):
    """The index of tags only says which entities to read, as it cannot show their gaps."""

    def __init__(
        self, journal: Journal, tag: str, offsets: Mapping[str, int] | None = None
    ) -> None:
        super().__init__(journal, offsets)
        self._tag = tag

    def _entities(self) -> list[str]:
        last = self._journal.last_tagged(self._tag)
        return sorted(entity for entity in last if last[entity] > self.offsets.get(entity, 0))

    def _wants(self, event: Event) -> bool:
        return self._tag in event.tags

"""Hands the region's own changes from the committer to the readers of the log in its process.

So a reader that keeps up reads nothing from PostgreSQL. One that does not is told where to look.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ..postgres.signals import Signals, Watch
from .log import MAX_PAGE_BYTES, MAX_PAGE_CHANGES, Change


class Receiver:
    """It holds a page at most. `watch` names the shards that have more in the log."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._changes: list[Change] = []
        self._size_bytes = 0

    def offer(self, changes: list[Change], size_bytes: int) -> None:
        has_room = len(self._changes) + len(changes) <= MAX_PAGE_CHANGES
        if has_room and self._size_bytes + size_bytes <= MAX_PAGE_BYTES:
            self._changes += changes
            self._size_bytes += size_bytes
            self.watch.wake(set())
        else:
            self.watch.wake({change.shard for change in changes})

    def take(self) -> list[Change]:
        changes, self._changes, self._size_bytes = self._changes, [], 0
        return changes


class NewChanges:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self._receivers: set[Receiver] = set()

    def hand_over(self, changes: list[Change]) -> None:
        """Only once they are committed."""
        self._signals.send_to_others("log", {change.shard for change in changes})
        if self._receivers:
            size_bytes = sum(map(_size_of, changes))
            for receiver in self._receivers:
                receiver.offer(changes, size_bytes)

    @contextmanager
    def receiving(self) -> Iterator[Receiver]:
        with self._signals.watch("log") as watch:
            self._receivers.add(receiver := Receiver(watch))
            try:
                yield receiver
            finally:
                self._receivers.discard(receiver)


def _size_of(change: Change) -> int:
    return len(change.write.key) + len(change.write.image or b"") + len(change.old_image or b"")

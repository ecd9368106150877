"""Follows the region's own writes as they are committed, or through the change log."""

from itertools import islice

from ..storage.postgres.database import Session
from ..storage.postgres.signals import Shards
from ..storage.reads import log
from ..storage.reads.log import Change
from ..storage.reads.new_changes import Receiver
from ..storage.rules.tables import ShardId

MAX_SHARDS_PER_READ = 64


class LogTail:
    """Reads on from `cursors`. With `all_tables`, it also reads shards that have no cursor yet."""

    def __init__(
        self, session: Session, receiver: Receiver, cursors: dict[ShardId, int], *, all_tables: bool
    ) -> None:
        self._session = session
        self._receiver = receiver
        self._cursors = cursors
        self._all_tables = all_tables
        self._local_ids = None if all_tables else list({local_id for local_id, _ in cursors})
        self._unread: dict[ShardId, None] = {}  # a queue without repeats, so shards take turns
        receiver.watch.wake(None)

    async def read(self, wait_at_most_s: float) -> list[Change]:
        """The next changes, in order within each shard. There may be none."""
        signalled = await self._receiver.watch.wait(0 if self._unread else wait_at_most_s)
        changes = self._next_of(self._receiver.take())
        await self._note_unread(signalled)
        if self._unread:
            changes += await self._read_log()
        return changes

    def _next_of(self, handed: list[Change]) -> list[Change]:
        """Where some are missing before them, as those of another process, the log is read."""
        changes: list[Change] = []
        for change in handed:
            cursor = self._cursors.get(change.shard, 0 if self._all_tables else None)
            if cursor is None or change.write.number <= cursor:
                continue
            if change.write.number == cursor + 1:
                self._cursors[change.shard] = cursor + 1
                changes.append(change)
            else:
                self._unread.setdefault(change.shard)
        return changes

    async def _read_log(self) -> list[Change]:
        shards = list(islice(self._unread, MAX_SHARDS_PER_READ))
        after = {shard: self._cursors.get(shard, 0) for shard in shards}
        changes, unfinished = await log.own_changes(self._session, after)
        for shard in shards:
            del self._unread[shard]
        self._unread.update(dict.fromkeys(unfinished))
        self._cursors.update((change.shard, change.write.number) for change in changes)
        return changes

    async def _note_unread(self, signalled: Shards) -> None:
        if signalled is None:
            heads = await log.heads(self._session, self._local_ids)
            signalled = {
                shard for shard, head in heads.items() if head > self._cursors.get(shard, 0)
            }
        for shard in signalled:
            if self._all_tables or shard in self._cursors:
                self._unread.setdefault(shard)

"""How far each peer is behind a region, and for how long its oldest missing change has waited.

Both ends of that time are read from the origin's clock, so no skew can touch it.
"""

from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import NamedTuple

from ..storage.status import RegionStatus, ReplicaStatus
from ..storage.tables import State, peers_in, region_of
from ..streams.feed import Cursor

CommitTimes = Callable[[list[Cursor]], Awaitable[list[int | None]]]


class Backlog(NamedTuple):
    table: str
    destination: str
    pending: int
    lag_s: float


async def backlogs_of(
    origin: RegionStatus, others: Iterable[RegionStatus], commit_times: CommitTimes
) -> list[Backlog]:
    receivers = {each.replica: each for region in others for each in region.replicas}
    pairs = [
        (sender, receivers[peer])
        for sender in origin.replicas
        for peer in peers_in(sender.members, sender.replica)
        if peer in receivers
    ]
    cursors = [_cursors(*pair) for pair in pairs]
    wanted = [cursor for some in cursors for cursor in some]
    times_us = iter(await commit_times(wanted) if wanted else ())
    backlogs = []
    for (sender, receiver), some in zip(pairs, cursors, strict=True):
        # What the log no longer has is at least as old as the shard's last write.
        oldest_us = min(
            (
                time_us or sender.shards[cursor.shard].marks.get(sender.replica, origin.now_us)
                for cursor, time_us in zip(some, islice(times_us, len(some)), strict=True)
            ),
            default=origin.now_us,
        )
        lag_s = max(0, origin.now_us - oldest_us) / 1e6
        backlogs.append(
            Backlog(sender.name, region_of(receiver.replica), receiver.lacks(sender), lag_s)
        )
    return backlogs


def _cursors(sender: ReplicaStatus, receiver: ReplicaStatus) -> list[Cursor]:
    if receiver.state is State.JOINING:  # it serves no reads, so none of them is stale
        return []
    return [
        Cursor(sender.replica, number, checkpoint)
        for number, (sent, taken) in enumerate(zip(sender.shards, receiver.shards, strict=False))
        if (checkpoint := taken.checkpoints.get(sender.replica, 0)) < sent.head
    ]

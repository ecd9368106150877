"""A region's replicator: a link from each peer, and the steward of its tables."""

from collections.abc import Mapping
from functools import partial

from ..storage.status import REPLICATOR_LOCK
from ..storage.store import Store
from ..storage.workers import Healthy, Job, keep_running
from ..streams.kafka import Topic
from .audit import Audit
from .collector import Collector
from .direct_link import DirectLink
from .kafka_link import KafkaLink
from .membership import Membership
from .peers import Peers
from .steward import Steward
from .tasks import gather_all
from .watchdog import WORKER_PREFIX, Watchdog


async def replicate(
    store: Store,
    peers: Peers,
    topics: Mapping[str, Topic] | None,
    audit_interval_s: float,
    max_stall_s: float,
    healthy: Healthy,
) -> None:
    """Without `topics`, the transport is direct.

    Checkpoints would keep two replicators correct, but they would do everything twice, so a second
    one stands by.
    """

    async def run_jobs() -> None:
        healthy()
        jobs, audits = [Job("membership", Steward(store, peers).run)], []
        for origin, peer in peers.items():
            if origin == store.region:
                continue
            link = (
                DirectLink(store, peer)
                if topics is None
                else KafkaLink(store, peer, topics[origin])
            )
            audits.append(Audit(store, Membership(store, peers), peer, link, audit_interval_s))
            watchdog = Watchdog(
                store, origin, audits[-1], link.inbox.gaps, max_stall_s, audit_interval_s
            )
            jobs += [
                Job(f"link from {origin}", partial(link.inbox.consume, link.consume)),
                Job(f"gaps from {origin}", link.inbox.gaps.fill),
                Job(f"audit of {origin}", audits[-1].run),
                Job(WORKER_PREFIX + origin, watchdog.run),
            ]
        jobs.append(Job("tombstones", Collector(store, audits, audit_interval_s).run))
        await gather_all(keep_running(store.database, *job) for job in jobs)

    await store.database.run_alone(REPLICATOR_LOCK, run_jobs)

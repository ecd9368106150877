"""A region's replicator: a link from each peer, and the steward of its tables."""

from collections.abc import Awaitable, Callable, Mapping

from ..storage.store import Store
from ..storage.workers import Healthy, keep_running
from ..streams.kafka import Topic
from .direct_link import DirectLink
from .kafka_link import KafkaLink
from .peers import Peers
from .steward import Steward
from .tasks import gather_all


async def replicate(
    store: Store, peers: Peers, topics: Mapping[str, Topic] | None, healthy: Healthy
) -> None:
    """Without `topics`, the transport is direct.

    Checkpoints would keep two replicators correct, but they would do everything twice, so a second
    one stands by.
    """

    async def run_workers(_: object) -> None:
        healthy()
        workers: dict[str, Callable[[Healthy], Awaitable[None]]] = {
            "membership": Steward(store, peers).run
        }
        for origin, peer in peers.items():
            if origin == store.region:
                continue
            if topics is None:
                workers[f"link from {origin}"] = DirectLink(store, peer).run
            else:
                link = KafkaLink(store, peer, topics[origin])
                workers[f"link from {origin}"] = link.consume
                workers[f"gaps from {origin}"] = link.gaps.fill
                workers[f"audit of {origin}"] = link.audit
        await gather_all(keep_running(store.database, *worker) for worker in workers.items())

    await store.database.run_alone("replicator", run_workers)

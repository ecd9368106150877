"""From a write's acknowledgement until a peer shows it, beside a bare Kafka hop and one commit."""

import asyncio
import gc
import json
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count

import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from globaltables.lab import Cluster
from globaltables.lab.local.launch import LocalCluster
from globaltables.regions.gateway.forwarding import Upstream
from globaltables.storage.postgres.database import Database
from globaltables.streams.kafka import Topic

from .calls import HOME, REGIONS, BenchmarkError, Json, create_table, headers, item, key
from .catch_up import dsn_of
from .results import Comparison, Plan, Result, in_turns
from .servers import ours

WRITES_PER_S = 500
DURATION_S = 10
WARM_UP_S = 20  # the broker is slow until Java has compiled it
PROBE_EVERY = 10
POLL_S = 0.002
TABLE = "orders"

_numbers = count()


def lag(plan: Plan) -> Iterator[Result]:
    p99s: dict[str, list[float]] = {"ours": [], "floor": []}
    with ours(transport="kafka") as cluster:
        create_table(cluster.endpoint, TABLE)
        Cluster(cluster.endpoint).replicate(TABLE)
        uvloop.run(_our_lags_ms(cluster, WARM_UP_S))
        gc.freeze()  # or this process's own collections, of some 50 ms, would be counted as lag

        def p50(name: str, measure: Callable[..., Awaitable[list[float]]]) -> float:
            cuts = statistics.quantiles(uvloop.run(measure(cluster, DURATION_S)), n=100)
            p99s[name].append(cuts[98])
            return cuts[49]

        measures = {
            "ours": lambda: p50("ours", _our_lags_ms),
            "floor": lambda: p50("floor", _floor_ms),
        }
        p50s = in_turns(plan.rounds, measures)
    for name, lags in (("p50", p50s), ("p99", p99s)):
        work = f"Lag at {WRITES_PER_S} writes a second, {name}"
        yield Comparison(
            work, "the floor", "ms", lags["ours"], lags["floor"], 5, 2, less_is_better=True
        )


async def _at_steady_rate(duration_s: int, write: Callable[[int], Awaitable[None]]) -> None:
    """No write waits for the one before it, so a stall cannot hide itself."""
    started = time.perf_counter()
    async with asyncio.timeout(3 * duration_s), asyncio.TaskGroup() as tasks:
        for turn in range(duration_s * WRITES_PER_S):
            await asyncio.sleep(max(0, started + turn / WRITES_PER_S - time.perf_counter()))
            tasks.create_task(write(next(_numbers)))
    if (took_s := time.perf_counter() - started) > 1.1 * duration_s:
        raise BenchmarkError(f"{duration_s} seconds of writes took {took_s:.1f}")


async def _our_lags_ms(cluster: LocalCluster, duration_s: int) -> list[float]:
    """Every tenth write is read in a peer until it shows, so the time includes that read."""
    lags_ms: list[float] = []
    # The gateway's client, because any other would take a good part of the machine.
    clients = {region: Upstream(region, url) for region, url in cluster.region_endpoints.items()}

    async def call(region: str, operation: str, **request: Json) -> Json:
        given = {k.lower().encode(): v.encode() for k, v in headers(operation, region).items()}
        body = json.dumps({"TableName": TABLE, **request}).encode()
        reply = await clients[region].answer(given, body)
        if reply.status != 200:
            raise BenchmarkError(f"{operation} failed in {region}: {reply.body}")
        return json.loads(reply.body)

    async def write(number: int) -> None:
        await call(HOME, "PutItem", Item=item(number, 0))
        acknowledged = time.perf_counter()
        if number % PROBE_EVERY == 0:
            peer, answer = REGIONS[1 + number // PROBE_EVERY % 2], {}
            while not answer:
                await asyncio.sleep(POLL_S)
                answer = await call(peer, "GetItem", Key=key(number, 0))
            lags_ms.append(1000 * (time.perf_counter() - acknowledged))

    await _at_steady_rate(duration_s, write)
    return lags_ms


async def _floor_ms(cluster: LocalCluster, duration_s: int) -> list[float]:
    """One producer and one consumer, which commits together whatever has arrived."""
    topic, lags_ms = Topic(str(cluster.kafka), f"floor-{next(_numbers)}"), []
    await topic.ensure()

    async def send(number: int) -> None:
        value = json.dumps(item(number, 0)).encode()
        await producer.send_and_wait(topic.name, value, repr(time.perf_counter()).encode(), 0)

    async def consume() -> None:
        while len(lags_ms) < duration_s * WRITES_PER_S:
            for messages in (await consumer.getmany(timeout_ms=1000)).values():
                values = [each.value for each in messages]
                await connection.execute("INSERT INTO floor SELECT unnest($1::bytea[])", values)
                lags_ms.extend(1000 * (time.perf_counter() - float(it.key)) for it in messages)

    async with (
        Database(dsn_of(cluster, REGIONS[1])) as database,
        database.own_connection() as connection,
        AIOKafkaProducer(bootstrap_servers=topic.brokers, enable_idempotence=True) as producer,
        AIOKafkaConsumer(bootstrap_servers=topic.brokers) as consumer,
    ):
        await connection.execute("CREATE TABLE IF NOT EXISTS floor (value bytea)")
        consumer.assign([partition := TopicPartition(topic.name, 0)])
        consumer.seek(partition, 0)
        await producer.partitions_for(topic.name)
        await consumer.getmany(timeout_ms=500)  # connects it
        async with asyncio.timeout(3 * duration_s):
            await asyncio.gather(consume(), _at_steady_rate(duration_s, send))
    return lags_ms[WRITES_PER_S:]

"""A region's Kafka topic, with every wait bounded. All that knows aiokafka's habits is here."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError, KafkaError, TopicAlreadyExistsError, for_code
from msgspec import Struct

PARTITION_COUNT = 4
# A 400 KB item of numbers like 1E125 is 19 MB of JSON, and a record holds two images.
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
MAX_BATCH_BYTES = 1024 * 1024
MAX_FETCH_BYTES_PER_PARTITION = 1024 * 1024
REQUEST_TIMEOUT_S = 10
SEND_TIMEOUT_S = 20
CLOSE_TIMEOUT_S = 2
MAX_FETCH_WAIT_MS = 1000

_CLIENT_ID = "globaltables"


class BrokerUnavailableError(ConnectionError):
    pass


class Message(Struct, frozen=True, gc=False):
    partition: int
    key: bytes | None
    value: bytes
    traceparent: str | None
    sent_at_ms: int | None = None  # the producer stamps it
    offset: int = 0  # and the broker gives this


def topic_name(cluster_id: str, region: str) -> str:
    return f"globaltables.{cluster_id}.{region}"


def partition_of(shard: int) -> int:
    return shard % PARTITION_COUNT


@dataclass(frozen=True)
class Login:
    tls: SSLContext | None = None
    mechanism: str = "PLAIN"
    user: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Topic:
    brokers: str
    name: str
    login: Login = field(default_factory=Login)

    @classmethod
    def of_region(cls, brokers: str, cluster_id: str, region: str) -> "Topic":
        return cls(brokers, topic_name(cluster_id, region))

    async def ensure(self) -> None:
        """Readers call this too, or a broker might create the topic with its own defaults."""
        wanted = NewTopic(
            self.name,
            num_partitions=PARTITION_COUNT,
            replication_factor=-1,  # the broker's default
            replica_assignments={},
            topic_configs={"max.message.bytes": str(MAX_MESSAGE_BYTES)},
        )
        async with self._admin() as admin:
            if self.name not in await admin.list_topics():
                response: Any = await admin.create_topics([wanted])
                ((_, code, *detail),) = response.topic_errors
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise for_code(code)(*detail)

    async def delete(self) -> None:
        async with self._admin() as admin:
            await admin.delete_topics([self.name])

    def _client_options(self) -> dict[str, Any]:
        login = self.login
        protocol = "SSL" if login.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": self.brokers,
            "client_id": _CLIENT_ID,
            "security_protocol": f"SASL_{protocol}" if login.user else protocol,
            "ssl_context": login.tls,
            "sasl_mechanism": login.mechanism,
            "sasl_plain_username": login.user,
            "sasl_plain_password": login.password,
        }

    @asynccontextmanager
    async def _admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**self._client_options())
        try:
            async with self.bounded():
                await admin.start()
                yield admin
        finally:
            await _close(admin.close())

    @asynccontextmanager
    async def writer(self) -> AsyncIterator["TopicWriter"]:
        producer = AIOKafkaProducer(
            **self._client_options(),
            acks="all",
            enable_idempotence=True,
            max_request_size=MAX_MESSAGE_BYTES,
            max_batch_size=MAX_BATCH_BYTES,
        )
        try:
            async with self.bounded():
                await producer.start()
            yield TopicWriter(self, producer)
        finally:
            # stop() would flush, and so send records after another publisher has taken over.
            await _close(producer._sender.close())
            await _close(producer.client.close())
            producer._closed = True

    @asynccontextmanager
    async def reader(self, offsets: Mapping[int, int]) -> AsyncIterator["TopicReader"]:
        consumer = AIOKafkaConsumer(
            **self._client_options(),
            enable_auto_commit=False,
            auto_offset_reset="earliest",  # the default would skip to the end
            fetch_max_wait_ms=MAX_FETCH_WAIT_MS,
            max_partition_fetch_bytes=MAX_FETCH_BYTES_PER_PARTITION,
        )
        partitions = [TopicPartition(self.name, number) for number in range(PARTITION_COUNT)]
        try:
            async with self.bounded():
                await consumer.start()
            consumer.assign(partitions)
            for partition in partitions:
                consumer.seek(partition, offsets.get(partition.partition, 0))
            yield TopicReader(self, consumer, partitions)
        finally:
            await _close(consumer.stop())
            await _close(consumer._client.close())  # stop() can give up half-way

    @asynccontextmanager
    async def bounded(self, timeout_s: float = REQUEST_TIMEOUT_S) -> AsyncIterator[None]:
        """aiokafka retries many things for ever, and in silence."""
        try:
            async with asyncio.timeout(timeout_s):
                yield
        except (KafkaError, OSError) as error:
            silent = isinstance(error, TimeoutError | KafkaConnectionError)
            reason = "no broker answers" if silent else error
            if silent and (self.login.tls or self.login.user):  # aiokafka keeps the cause to itself
                reason = "no broker answers, is trusted and accepts the login"
            raise BrokerUnavailableError(f"cannot use Kafka at {self.brokers}: {reason}") from error


@dataclass(frozen=True)
class TopicWriter:
    _topic: Topic
    _producer: AIOKafkaProducer

    async def send(self, messages: Sequence[Message]) -> dict[int, int]:
        """Returns once the broker has them all, with the next offset of each partition used."""
        async with self._topic.bounded(SEND_TIMEOUT_S):
            deliveries = [
                await self._producer.send(
                    self._topic.name,
                    it.value,
                    it.key,
                    it.partition,
                    headers=[("traceparent", it.traceparent.encode())] if it.traceparent else None,
                )
                for it in messages
            ]
            return {each.partition: each.offset + 1 for each in await asyncio.gather(*deliveries)}


@dataclass(frozen=True)
class TopicReader:
    _topic: Topic
    _consumer: AIOKafkaConsumer
    _partitions: list[TopicPartition]

    async def read(self, wait_at_most_s: float) -> list[Message]:
        async with self._topic.bounded(wait_at_most_s + REQUEST_TIMEOUT_S):
            fetched = await self._consumer.getmany(timeout_ms=int(wait_at_most_s * 1000))
        return [
            Message(
                *(it.partition, it.key, it.value or b"", _traceparent(it.headers)),
                *(it.timestamp, it.offset),
            )
            for messages in fetched.values()
            for it in messages
        ]

    async def offsets(self) -> dict[int, int]:
        """Where the next `read` goes on."""
        async with self._topic.bounded():
            return {
                each.partition: await self._consumer.position(each) for each in self._partitions
            }

    async def end_offsets(self) -> dict[int, int]:
        async with self._topic.bounded():
            ends = await self._consumer.end_offsets(self._partitions)
        return {each.partition: offset for each, offset in ends.items()}


def has_reached(offsets: Mapping[int, int], ends: Mapping[int, int]) -> bool:
    return all(offsets.get(partition, 0) >= end for partition, end in ends.items())


def _traceparent(headers: Sequence[tuple[str, bytes]]) -> str | None:
    for name, value in headers:
        if name == "traceparent" and value and value.replace(b"-", b"").isalnum():
            return value.decode()
    return None


async def _close(closing: Awaitable[None]) -> None:
    """In a task of its own, because aiokafka lets its own tasks' cancellation escape."""
    task = asyncio.ensure_future(closing)
    await asyncio.wait([task], timeout=CLOSE_TIMEOUT_S)
    if not task.cancel():
        with suppress(asyncio.CancelledError):
            task.exception()

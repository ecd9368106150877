"""Reads and damages Kafka topics with plain aiokafka, as someone outside the product would."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete


def _partitions(topic):
    return [TopicPartition(topic.name, number) for number in range(4)]


def read_all(topic):
    """Every message that the topic holds now, in order within each partition."""

    async def read():
        await topic.ensure()
        messages = []
        async with AIOKafkaConsumer(
            bootstrap_servers=topic.brokers, auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign(_partitions(topic))
            for partition, end in (await consumer.end_offsets(_partitions(topic))).items():
                while await consumer.position(partition) < end:
                    messages += (await consumer.getmany(partition, timeout_ms=100)).get(
                        partition, []
                    )
        return messages

    return asyncio.run(read())


def send(topic, messages):
    """Takes pairs of a partition and a value."""

    async def produce():
        async with AIOKafkaProducer(bootstrap_servers=topic.brokers) as producer:
            for partition, value in messages:
                await producer.send_and_wait(topic.name, value, partition=partition)

    asyncio.run(produce())


def expire_all(topic):
    """What the broker's retention would do in time."""

    async def expire():
        admin = AIOKafkaAdminClient(bootstrap_servers=topic.brokers)
        await admin.start()
        try:
            await admin.delete_records(dict.fromkeys(_partitions(topic), RecordsToDelete(-1)))
        finally:
            await admin.close()

    asyncio.run(expire())

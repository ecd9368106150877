"""A running cluster, with the shorthands that tests need."""

import asyncio
import json
import uuid

import asyncpg
import boto3
from botocore.config import Config

from globaltables.regions.config import load_config
from globaltables.streams.kafka import Topic
from support import US
from support.waiting import PATIENCE_S

_SESSION = boto3.Session("dummy", "dummy")


def boto3_client(endpoint, region, validate=True):
    """It never retries, so that a test sees every failure."""
    assert endpoint.startswith("http://127.0.0.1:")
    config = Config(retries={"total_max_attempts": 1}, proxies={}, parameter_validation=validate)
    return _SESSION.client("dynamodb", region, endpoint_url=endpoint, config=config)


def table_request(name, partition="S", sort=None):
    keys = [("pk", partition, "HASH"), *([("sk", sort, "RANGE")] if sort else [])]
    return {
        "TableName": name,
        "KeySchema": [{"AttributeName": key, "KeyType": role} for key, _, role in keys],
        "AttributeDefinitions": [{"AttributeName": key, "AttributeType": t} for key, t, _ in keys],
        "BillingMode": "PAY_PER_REQUEST",
    }


def item(pk, **texts):
    return {"pk": {"S": pk}, **{name: {"S": text} for name, text in texts.items()}}


def sql(dsn, statement, *arguments):
    async def run():
        connection = await asyncpg.connect(dsn, server_settings={"search_path": "globaltables"})
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return asyncio.run(run())


class Running:
    def __init__(self, cluster, config_file):
        self.cluster = cluster
        self.config_file = config_file
        self.config = load_config(config_file, {})
        self.way = "kafka" if self.config.transport == "kafka" else "feed"
        self._clients = {}

    def __getitem__(self, region):
        if region not in self._clients:
            self._clients[region] = boto3_client(self.endpoint_for(region), region)
        return self._clients[region]

    def endpoint_for(self, region):
        return self.cluster.endpoint

    def pid(self, region):
        listing = json.loads(self.config_file.with_name("cluster.json").read_text())
        return listing["regions"][region]["pid"]

    def topic(self, region):
        return Topic.of_region(self.config.regions[region].kafka, self.config.cluster_id, region)

    def sql(self, region, statement, *arguments):
        return sql(self.config.regions[region].postgres, statement, *arguments)

    def local_table(self, region=US, name=None, **keys):
        name = name or f"table-{uuid.uuid4().hex[:8]}"
        self[region].create_table(**table_request(name, **keys))
        return name

    def global_table(self, regions=None, **options):
        home, *others = regions or self.config.regions
        name = self.local_table(home, **options)
        for region in others:
            self.change_replica(home, name, "Create", region)
            self.wait(name)
        return name

    def change_replica(self, through, table, action, region):
        updates = [{action: {"RegionName": region}}]
        return self[through].update_table(TableName=table, ReplicaUpdates=updates)

    def put(self, region, table, pk, **texts):
        self[region].put_item(TableName=table, Item=item(pk, **texts))

    def get(self, region, table, pk):
        return self[region].get_item(TableName=table, Key=item(pk)).get("Item")

    def delete(self, region, table, pk):
        self[region].delete_item(TableName=table, Key=item(pk))

    def scan(self, region, table):
        pages = self[region].get_paginator("scan").paginate(TableName=table)
        return [each for page in pages for each in page["Items"]]

    def wait(self, table=None):
        self.cluster.wait(table, timeout=PATIENCE_S)

    def link(self, origin, destination, table=None):
        return self.cluster.status(table).link(origin, destination)

    def problems(self, region):
        (report,) = (each for each in self.cluster.status().regions if each.name == region)
        return report.problems

    def delete_tables(self):
        self.wait()
        for region in self.config.regions:
            for name in self[region].list_tables()["TableNames"]:
                self[region].delete_table(TableName=name)

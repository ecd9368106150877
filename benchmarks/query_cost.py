"""Times a Query for 10 items on a table of 10,000 and on one of 1,000,000.

Half of each table lies in one partition, and the rest in partitions of 10. A global index holds all
the items under one key. The tables take turns, so that both meet the same machine.
"""

import http.client
import json
import random
import statistics
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from rich.console import Console
from rich.progress import track
from rich.table import Table

from globaltables.lab import Cluster

REGION = "us-east-1"
SIZES = (10_000, 1_000_000)
WANTED = 10
QUERIES = 1000
BATCH = 25

Call = Callable[[str, dict[str, Any]], dict[str, Any]]


def connect(endpoint: str) -> Call:
    """Plain HTTP, because boto3 would take longer than the server does."""
    connection = http.client.HTTPConnection(urlsplit(endpoint).netloc)
    signature = f"AWS4-HMAC-SHA256 Credential=dummy/20260101/{REGION}/dynamodb/aws4_request"

    def call(operation: str, request: dict[str, Any]) -> dict[str, Any]:
        headers = {"x-amz-target": f"DynamoDB_20120810.{operation}", "authorization": signature}
        connection.request("POST", "/", json.dumps(request).encode(), headers)
        response = connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            raise SystemExit(f"{operation} failed: {answer}")
        return answer

    return call


def fill(call: Call, size: int) -> None:
    def keys(partition: str) -> list[dict[str, str]]:
        roles = {partition: "HASH", "sk": "RANGE"}
        return [{"AttributeName": name, "KeyType": role} for name, role in roles.items()]

    def item(number: int) -> dict[str, Any]:
        partition = "large" if number < size // 2 else str(number // WANTED)
        texts = {"pk": partition, "g": "all", "filler": "x" * 200}
        return {"sk": {"N": str(number)}, **{name: {"S": text} for name, text in texts.items()}}

    types = {"pk": "S", "sk": "N", "g": "S"}
    index = {"IndexName": "by-g", "KeySchema": keys("g"), "Projection": {"ProjectionType": "ALL"}}
    table = {
        "TableName": f"items-{size}",
        "KeySchema": keys("pk"),
        "AttributeDefinitions": [
            {"AttributeName": n, "AttributeType": t} for n, t in types.items()
        ],
        "GlobalSecondaryIndexes": [index],
        "BillingMode": "PAY_PER_REQUEST",
    }
    call("CreateTable", table)
    for start in track(range(0, size, BATCH), f"Loading {size:,} items", transient=True):
        puts = [{"PutRequest": {"Item": item(number)}} for number in range(start, start + BATCH)]
        call("BatchWriteItem", {"RequestItems": {table["TableName"]: puts}})


def queries(size: int, chance: random.Random) -> dict[str, dict[str, Any]]:
    def where(condition: str, key: str, **bounds: int) -> dict[str, Any]:
        values = {f":{name}": {"N": str(bound)} for name, bound in bounds.items()}
        return {
            "TableName": f"items-{size}",
            "KeyConditionExpression": condition,
            "ExpressionAttributeValues": {":k": {"S": key}, **values},
        }

    low = chance.randrange(WANTED, size // 2 - WANTED)
    small = str(chance.randrange(size // 2, size) // WANTED)
    return {
        "a whole small partition": where("pk = :k", small),
        "a range in the large partition": where(
            "pk = :k AND sk BETWEEN :a AND :b", "large", a=low, b=low + WANTED - 1
        ),
        "backwards, with a limit": where("pk = :k AND sk < :a", "large", a=low)
        | {"ScanIndexForward": False, "Limit": WANTED},
        "a global index, with a limit": where("g = :k AND sk >= :a", "all", a=low)
        | {"IndexName": "by-g", "Limit": WANTED},
    }


def main() -> None:
    times_ms: dict[str, dict[int, list[float]]] = {}
    chance = random.Random(1)
    with Cluster.start(regions=[REGION]) as cluster:
        call = connect(cluster.endpoint)
        for size in SIZES:
            fill(call, size)
        for size in SIZES * QUERIES:
            for name, request in queries(size, chance).items():
                started = time.perf_counter()
                count = call("Query", request)["Count"]
                elapsed_ms = (time.perf_counter() - started) * 1000
                if count != WANTED:
                    raise SystemExit(f"{name} found {count} items")
                times_ms.setdefault(name, {}).setdefault(size, []).append(elapsed_ms)

    report = Table("Median, ms", *(f"{size:,} items" for size in SIZES), "Ratio")
    for name, by_size in times_ms.items():
        small, large = (statistics.median(by_size[size]) for size in SIZES)
        report.add_row(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
    Console().print(report)


if __name__ == "__main__":
    main()

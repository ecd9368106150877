"""Times a Query for 10 items on a table of 100,000 and on one of 1,000,000.

Half of each table lies in one partition, and the rest in partitions of 10. A global index holds all
the items under one key. The tables take turns, so that both meet the same machine.
"""

import random
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from .calls import HOME, BenchmarkError, Client, fill
from .results import Plan, Result, in_turns, slowing
from .servers import ours

SIZES = {"few": 100_000, "many": 1_000_000}
WANTED = 10
QUERIES = 200


def query_cost(plan: Plan) -> Iterator[Result]:
    chance = random.Random(1)

    def median_us(kind: str, size: int) -> float:
        call, times_us = Client(endpoints[size]), []
        for _ in range(QUERIES):
            request, started = _queries(size, chance)[kind], time.perf_counter()
            if (count := call("Query", **request)["Count"]) != WANTED:
                raise BenchmarkError(f"{kind} found {count} items")
            times_us.append((time.perf_counter() - started) * 1e6)
        return statistics.median(times_us)

    with ours(regions=[HOME]) as few, ours(regions=[HOME]) as many:
        endpoints = {SIZES["few"]: few.endpoint, SIZES["many"]: many.endpoint}
        for size, endpoint in endpoints.items():
            _make_table(endpoint, size)
        for kind in _queries(SIZES["few"], chance):
            times = in_turns(plan.rounds, {n: partial(median_us, kind, SIZES[n]) for n in SIZES})
            yield slowing(f"Query of {kind}, among 1,000,000 items", "100,000", times)


def _make_table(endpoint: str, size: int) -> None:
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
    Client(endpoint)("CreateTable", **table)
    fill(endpoint, table["TableName"], map(item, range(size)))


def _queries(size: int, chance: random.Random) -> dict[str, dict[str, Any]]:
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
        "a range in a large partition": where(
            "pk = :k AND sk BETWEEN :a AND :b", "large", a=low, b=low + WANTED - 1
        ),
        "the same backwards": where("pk = :k AND sk < :a", "large", a=low)
        | {"ScanIndexForward": False, "Limit": WANTED},
        "a global index": where("g = :k AND sk >= :a", "all", a=low)
        | {"IndexName": "by-g", "Limit": WANTED},
    }

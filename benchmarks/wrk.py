"""The kinds of load, and wrk, which generates them."""

import json
import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

from .calls import BATCH_ITEMS, PARTITION_ITEMS, BenchmarkError, Json, headers, item, key

CONNECTIONS = 32
TIMEOUT_S = 30

_SCRIPT = Path(__file__).with_name("load.lua")


class Load(NamedTuple):
    operation: str
    request: Json
    reply_pattern: str  # in Lua's notation


def loads(table: str) -> dict[str, Load]:
    """By operation. They overwrite items that exist, so a table keeps its size."""
    puts = [{"PutRequest": {"Item": item("@R@", sort, "@V@")}} for sort in range(BATCH_ITEMS)]
    update = {
        "Key": key("@P@", "@S@"),
        "UpdateExpression": "SET version = :version",
        "ConditionExpression": "paid = :paid",
        "ExpressionAttributeValues": {":version": {"N": "@V@"}, ":paid": {"BOOL": True}},
    }
    query = {
        "KeyConditionExpression": "pk = :pk",
        "ExpressionAttributeValues": {":pk": key("@P@", 0)["pk"]},
    }
    about = {"TableName": table}
    kinds = [
        Load("PutItem", {**about, "Item": item("@P@", "@S@", "@V@")}, "^{%s*}$"),
        Load("GetItem", {**about, "Key": key("@P@", "@S@")}, '"shipped"'),
        Load("UpdateItem", about | update, "^{%s*}$"),
        Load("Query", about | query, f'"Count": ?{PARTITION_ITEMS}[,}}]'),
        Load("BatchWriteItem", {"RequestItems": {table: puts}}, '"UnprocessedItems": ?{}'),
    ]
    return {each.operation: each for each in kinds}


class Run(NamedTuple):
    rate: float  # of good replies, each second
    refused: int  # with a ThrottlingException
    failed: int  # in any other way, time-outs included
    slowest_s: float
    wrk_cpu: float  # its share of one core
    first_failure: str

    def checked(self) -> "Run":
        if self.failed or self.refused or not self.rate:
            raise BenchmarkError(f"not every reply was right: {self}")
        return self


def run_wrk(
    endpoint: str,
    load: Load,
    seconds: int,
    *,
    items: int,
    tables: int = 1,
    connections: int = CONNECTIONS,
    prepared: Path | None = None,
) -> Run:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", f"--timeout={TIMEOUT_S}s"]
    for name, value in headers(load.operation).items():
        command += ["-H", f"{name}: {value}"]
    command += ["-s", str(_SCRIPT), endpoint, "--", json.dumps(load.request), load.reply_pattern]
    before_s = _cpu_of_children_s()
    command += [str(items // PARTITION_ITEMS), str(tables), *([str(prepared)] if prepared else [])]
    output = subprocess.check_output(command, text=True)
    *numbers, first_failure = output.partition("RESULT\t")[2].rstrip("\n").split("\t")
    duration_us, good, refused, failed, slowest_us = map(float, numbers)
    took_s = duration_us / 1e6
    cpu = (_cpu_of_children_s() - before_s) / took_s
    return Run(good / took_s, int(refused), int(failed), slowest_us / 1e6, cpu, first_failure)


def _cpu_of_children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

"""Requests a second, beside dynalite, dynoxide, ministack and moto."""

import sys
import time
from collections.abc import Iterator
from functools import partial

from globaltables.lab import Cluster
from globaltables.lab.client.boto3_clients import boto3_client

from .calls import HOME, BenchmarkError, Client, create_table, fill, item, key, numbered_items
from .results import Comparison, Plan, Reading, Result, in_turns
from .servers import emulator, ours
from .wrk import Load, loads, run_wrk

ITEMS = 10_000
TABLE = "orders"
BOTO3_PAIRS = 200
SPARE_UNITS = 40_000

_NAMES = {
    "UpdateItem": "UpdateItem with a condition",
    "Query": "Query of 100 items",
    "BatchWriteItem": "BatchWriteItem of 25",
}


def prepare(endpoint: str) -> None:
    create_table(endpoint, TABLE)
    fill(endpoint, TABLE, numbered_items(ITEMS))


def throughput(plan: Plan) -> Iterator[Result]:
    wrk_cpu: list[float] = []

    def rate(endpoint: str, load: Load) -> float:
        run = run_wrk(endpoint, load, plan.seconds, items=ITEMS).checked()
        wrk_cpu.append(100 * run.wrk_cpu)
        return run.rate

    with (
        ours() as cluster,
        emulator("dynalite") as dynalite,
        emulator("dynoxide") as dynoxide,
        emulator("ministack") as ministack,
    ):
        endpoints = {
            "port": cluster.region_endpoints[HOME],
            "dynalite": dynalite,
            "dynoxide": dynoxide,
            "ministack": ministack,
        }
        for endpoint in endpoints.values():
            prepare(endpoint)
        for operation, load in loads(TABLE).items():
            print(operation, file=sys.stderr)
            wanted = endpoints | ({} if operation in _NAMES else {"gateway": cluster.endpoint})
            for endpoint in wanted.values():
                run_wrk(endpoint, load, 1, items=ITEMS)  # node compiles as it goes
            rates = in_turns(plan.rounds, {n: partial(rate, it, load) for n, it in wanted.items()})
            if operation == "PutItem":
                for endpoint in endpoints.values():
                    _require_overwritten(endpoint)
            yield from _comparisons(operation, rates)

        print("PutItem with three replicas", file=sys.stderr)
        lab = Cluster(cluster.endpoint)
        lab.replicate(TABLE)
        put = loads(TABLE)["PutItem"]

        def replicated_rate() -> float:
            started = time.perf_counter()
            writes = rate(endpoints["port"], put) * plan.seconds
            lab.wait(timeout=600)
            return writes / (time.perf_counter() - started)

        rates = in_turns(
            plan.rounds, {"ours": replicated_rate, "ministack": partial(rate, ministack, put)}
        )
        work = "PutItem, until it is in all three regions"
        yield Comparison(work, "ministack", "/s", rates["ours"], rates["ministack"])
    yield Reading("The share of a core that wrk took", "%", wrk_cpu)


def _require_overwritten(endpoint: str) -> None:
    items = Client(endpoint)("Scan", TableName=TABLE, Limit=100)["Items"]
    if all(each["version"] == {"N": "0"} for each in items):
        raise BenchmarkError(f"{endpoint} has not stored what it acknowledged")


def _comparisons(operation: str, rates: dict[str, list[float]]) -> Iterator[Comparison]:
    def against(other: str, must: float | None, aim: float | None) -> Comparison:
        work = _NAMES.get(operation, operation)
        return Comparison(work, other, "/s", rates["port"], rates[other], must, aim)

    if operation == "GetItem":
        yield against("dynalite", 1.2, 2)
        yield against("dynoxide", 1, 1.2)
    else:
        yield against("ministack", 1.5, 2 if operation == "BatchWriteItem" else None)
        yield against("dynalite", *((1.2, 2) if operation == "PutItem" else (None, 1)))
        yield against("dynoxide", None, None)
    if through := rates.get("gateway"):
        work = f"{operation} through the gateway"
        yield Comparison(work, "ministack", "/s", through, rates["ministack"], must=1)
        yield Comparison(work, "a region's own port", "/s", through, rates["port"], aim=0.8)


def tracing(plan: Plan) -> Iterator[Result]:
    put = loads(TABLE)["PutItem"]

    def rate(endpoint: str) -> float:
        return run_wrk(endpoint, put, plan.seconds, items=ITEMS).checked().rate

    with ours() as traced, ours(variables={"OTEL_SDK_DISABLED": "true"}) as untraced:
        endpoints = {"on": traced.region_endpoints[HOME], "off": untraced.region_endpoints[HOME]}
        for endpoint in endpoints.values():
            prepare(endpoint)
        rates = in_turns(plan.rounds, {name: partial(rate, it) for name, it in endpoints.items()})
    work = "PutItem with default tracing"
    yield Comparison(work, "tracing off", "/s", rates["on"], rates["off"], 0.85, 0.95)


def throttling(plan: Plan) -> Iterator[Result]:
    """With capacity to spare, so that every call is checked and none is refused."""

    def rate(endpoint: str, load: Load) -> float:
        return run_wrk(endpoint, load, plan.seconds, items=ITEMS).checked().rate

    units = {"ReadCapacityUnits": SPARE_UNITS, "WriteCapacityUnits": SPARE_UNITS}
    with ours(throttle=True) as enforcing, ours() as measuring:
        endpoints = {
            "on": enforcing.region_endpoints[HOME],
            "off": measuring.region_endpoints[HOME],
        }
        for endpoint in endpoints.values():
            create_table(endpoint, TABLE)
            Client(endpoint)(
                "UpdateTable",
                TableName=TABLE,
                BillingMode="PROVISIONED",
                ProvisionedThroughput=units,
            )
            fill(endpoint, TABLE, numbered_items(ITEMS), loaders=1)
        for operation in ("PutItem", "GetItem"):
            load = loads(TABLE)[operation]
            rates = in_turns(
                plan.rounds, {n: partial(rate, it, load) for n, it in endpoints.items()}
            )
            work = f"{operation} with capacity enforced"
            yield Comparison(work, "not enforced", "/s", rates["on"], rates["off"], must=0.9)


def one_client(plan: Plan) -> Iterator[Result]:
    def calls_per_s(endpoint: str) -> float:
        client = boto3_client(endpoint, "dynamodb", HOME)
        client.list_tables()
        started = time.perf_counter()
        for number in range(BOTO3_PAIRS):
            written = item(0, number, time.time_ns())
            client.put_item(TableName=TABLE, Item=written)
            if client.get_item(TableName=TABLE, Key=key(0, number))["Item"] != written:
                raise BenchmarkError(f"{endpoint} did not give back what it was given")
        return 2 * BOTO3_PAIRS / (time.perf_counter() - started)

    with ours() as cluster, emulator("moto") as moto, emulator("ministack") as ministack:
        endpoints = {"ours": cluster.endpoint, "moto": moto, "ministack": ministack}
        for endpoint in endpoints.values():
            create_table(endpoint, TABLE)
        rates = in_turns(plan.rounds, {n: partial(calls_per_s, it) for n, it in endpoints.items()})
    work = "One boto3 client, through the gateway"
    yield Comparison(work, "moto", "/s", rates["ours"], rates["moto"], must=1)
    yield Comparison(work, "ministack", "/s", rates["ours"], rates["ministack"], 0.8, 1)

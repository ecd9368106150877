"""One story, told through each SDK, with its faults set through the admin API."""

import pytest

from support import EU, US
from support.toolchains import built, installed_or_fetched, java_command

pytestmark = pytest.mark.clients


def javascript():
    quietly = ("--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts")
    node, npm = (installed_or_fetched(name, "nodejs", 22) for name in ("node", "npm"))
    return node, built("javascript", npm, "ci", *quietly) / "smoke.js"


def java():
    return java_command("java", "Smoke.java")


def go():
    compiler = installed_or_fetched("go", "go-nocgo", 1)
    return (built("go", compiler, "build", "-buildvcs=false", "-o", "smoke") / "smoke",)


@pytest.mark.parametrize("command", [javascript, java, go])
def test_a_partition_loses_a_write_and_errors_have_their_types(direct, run_client, command):
    assert run_client(*command()).splitlines() == [
        "cut off, eu-west-1 reads nothing",
        "healed, us-east-1 reads cancelled",
        "a third order: ConditionalCheckFailedException",
        "in an outage: InternalServerError",
    ]
    (conflict,) = direct.cluster.conflicts("orders")
    assert (conflict.loser.region, conflict.loser.item["status"]) == (US, {"S": "shipped"})
    assert (conflict.winner.region, conflict.winner.item["status"]) == (EU, {"S": "cancelled"})

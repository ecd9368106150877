"""`globaltables explore` and `run --explore`, and explorations that end badly."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from xml.etree import ElementTree

import psutil
import pytest

from globaltables.lab import ClusterError
from support import EU, US
from support.commands import GLOBALTABLES, refusal, run
from support.deployment import is_healthy
from support.running import item
from support.waiting import eventually

# In plain HTTP, because importing boto3 would take most of each run.
CLIENT = """
import http.client, json, os, sys, threading

def call(region, operation, **request):
    signature = f"AWS4-HMAC-SHA256 Credential=x/20260101/{region}/dynamodb/aws4_request"
    headers = {"x-amz-target": f"DynamoDB_20120810.{operation}", "authorization": signature}
    http_ = http.client.HTTPConnection(os.environ["AWS_ENDPOINT_URL_DYNAMODB"][len("http://"):])
    http_.request("POST", "/", json.dumps({"TableName": "things", **request}), headers)
    return json.load(http_.getresponse())

KEY = {"pk": {"S": "a"}}
"""
READS_BACK = """
call("us-east-1", "PutItem", Item=KEY)
if not call(sys.argv[1], "GetItem", Key=KEY):
    sys.exit("it is not there")
"""


@pytest.fixture
def program(direct, tmp_path):
    direct.global_table(name="things")

    def write(text):
        (tmp_path / "it.py").write_text(CLIENT + text)
        return (
            "--endpoint",
            direct.cluster.endpoint,
            "--",
            sys.executable,
            "-IS",
            tmp_path / "it.py",
        )

    return write


def test_a_program_is_judged_by_its_exit_status(program, tmp_path):
    command, results, page = program(READS_BACK), tmp_path / "results.xml", tmp_path / "it.html"
    result = run("explore", "--junit", results, "--report", page, *command, EU)
    assert (result.returncode, result.stderr) == (1, "")
    assert (
        "exited with status 1:\n  it is not there\nTo run this schedule again: --replay r1"
        in result.stdout
    )
    (failure,) = ElementTree.parse(results).getroot().iter("failure")
    assert (failure.text, "<svg" in page.read_text()) == (result.stdout.rstrip(), True)

    again = json.loads(
        run("explore", "--json", "--replay", result.stdout.split()[-1], *command, EU).stdout
    )
    assert (again["passed"], again["runs"]) == (False, 1)
    cleared = run("explore", *command, US)
    assert (cleared.returncode, cleared.stdout) == (
        0,
        "No failure in 2 runs, which cover every schedule.\n",
    )
    assert "when a read is stale" in run("explore", "--faults", "stale-read", *command, US).stdout
    assert "no program 'nod'" in refusal("explore", "--", "nod")
    (tmp_path / "data").write_bytes(b"\0")
    (tmp_path / "data").chmod(0o700)
    assert "Exec format error" in refusal("explore", *command[:3], tmp_path / "data")
    assert "name a command" in refusal("explore")
    assert "did you mean outage" in refusal("explore", "--faults", "stale-read,outages", *command)


def test_a_programs_own_threads_are_tried_in_several_orders_but_not_exhaustively(program):
    racing = program("""
ready, got = threading.Barrier(2), []
def book():
    ready.wait()
    if not call("us-east-1", "GetItem", Key=KEY):
        got.append(call("us-east-1", "PutItem", Item=KEY))
threads = [threading.Thread(target=book) for _ in range(2)]
[each.start() for each in threads], [each.join() for each in threads]
sys.exit(len(got) > int(sys.argv[1]))
""")
    assert run("explore", *racing, 1).returncode == 1
    assert "not exhaustive: calls overlapped" in run("explore", *racing, 2).stdout


def test_a_scenario_is_explored(direct, tmp_path):
    file, at = tmp_path / "it.yaml", ("--endpoint", direct.cluster.endpoint)
    steps = """regions: [us-east-1, eu-west-1]
tables: {things: {partition_key: id}}
steps:
- put: {region: us-east-1, item: {id: a}}
- expect: {region: eu-west-1, item: {id: a}}
"""
    file.write_text(steps)
    result = run("run", "--explore", file, "--junit", tmp_path / "it.xml", *at)
    assert result.returncode == 1
    assert f"{file}:5 does not hold" in result.stdout
    assert 'PutItem things {id: "a"}' in result.stdout
    assert "1 write is late" in (tmp_path / "it.xml").read_text()
    file.write_text(steps.replace("- expect", "- wait\n- expect"))
    (scenario,) = json.loads(run("run", "--explore", "--json", file, *at).stdout)["scenarios"]
    assert scenario["exploration"]["exhaustive"]
    assert "need --explore" in refusal("run", file, "--runs", 5, *at)
    assert direct.cluster.status().tables == []


def assert_untouched(direct):
    def takes_a_real_write():
        try:
            direct.cluster.heal()
        except ClusterError:
            return False
        return True

    eventually(takes_a_real_write)
    assert direct.cluster.faults().faults == []
    assert direct.scan(US, "things") == direct.scan(EU, "things") == []
    direct.put(US, "things", "real")
    direct.wait()
    assert direct.scan(EU, "things") == [item("real")]
    temporary = "SELECT FROM pg_class WHERE relpersistence = 't'"
    eventually(lambda: not direct.sql(US, temporary))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_exploration_leaves_nothing_behind(direct, program, tmp_path, number):
    busy = program(f"""
call("us-east-1", "PutItem", Item=KEY)
open({str(tmp_path / "begun")!r}, "w").close()
while True:
    call("us-east-1", "PutItem", Item=KEY)
""")
    with subprocess.Popen([GLOBALTABLES, "explore", *busy], stderr=subprocess.PIPE) as explorer:
        eventually((tmp_path / "begun").exists)
        explorer.send_signal(number)
        assert b"Traceback" not in explorer.stderr.read()
    assert_untouched(direct)


def test_an_interrupt_amid_functions_keeps_their_later_calls_from_the_real_tables(direct):
    table = direct.global_table(name="things")

    def work():
        direct.cluster.isolate(EU)
        os.kill(os.getpid(), signal.SIGINT)
        for number in range(50):
            direct.put(US, table, str(number))

    with pytest.raises(KeyboardInterrupt):
        direct.cluster.explore(
            lambda: direct.cluster.concurrently(work, lambda: direct.put(EU, table, "b"))
        )
    assert_untouched(direct)


@pytest.mark.long
def test_when_the_region_with_the_copies_dies_no_call_reaches_a_real_table(direct):
    table, pid = direct.global_table(name="things"), direct.pid(US)

    def story():
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: direct.pid(US) != pid)
        direct.put(EU, table, "a")

    with pytest.raises(ClusterError):
        direct.cluster.explore(story)
    assert_untouched(direct)


@pytest.mark.long
def test_when_the_gateway_is_restarted_no_call_reaches_a_real_table(direct):
    table, port = direct.global_table(name="things"), direct.config.gateway.listen.port

    def is_gateway(process):
        with suppress(psutil.NoSuchProcess):
            return any(it.laddr.port == port for it in process.net_connections())

    (gateway,) = filter(is_gateway, psutil.Process().children(recursive=True))

    def story():
        gateway.kill()
        gateway.wait()
        eventually(lambda: is_healthy(direct.cluster.endpoint))
        direct.put(EU, table, "a")

    with pytest.raises(ClusterError):
        direct.cluster.explore(story)
    assert_untouched(direct)

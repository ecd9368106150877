import ast
import json
import sys

import pytest

from support import CHECKOUT, EU, US, examples
from support.commands import run
from support.running import table_request

NAMES = sorted(demo.parent.name for demo in CHECKOUT.glob("examples/*/demo.py"))


def run_demo(name, **environment):
    (command,) = examples(f"examples/{name}/README.md", "sh")
    _python, script = command.split()
    return run(script, program=sys.executable, cwd=CHECKOUT, **environment)


def assert_prints_its_readme(name, result):
    assert (result.returncode, result.stderr) == (0, "")
    assert [result.stdout] == examples(f"examples/{name}/README.md", "text")


def table_names(cluster):
    return [table.name for table in cluster.status().tables]


@pytest.mark.parametrize("name", NAMES)
def test_a_demo_prints_what_its_readme_shows_and_leaves_the_cluster_as_it_was(direct, name):
    cluster = direct.cluster
    direct.put(US, direct.local_table(name="mine"), "kept")
    faults = cluster.pause(US, EU, table="mine").faults
    assert_prints_its_readme(name, run_demo(name, GLOBALTABLES_ENDPOINT=cluster.endpoint))
    assert (table_names(cluster), direct.keys(US, "mine")) == (["mine"], {"kept"})
    assert cluster.faults().faults == faults


@pytest.mark.long
def test_a_demo_starts_a_cluster_of_its_own():
    assert_prints_its_readme("failover", run_demo("failover"))


def test_a_demo_refuses_a_name_that_is_taken_in_any_region(direct):
    direct.put(EU, direct.local_table(EU, "Snapshot"), "kept")
    result = run_demo("event_journal", GLOBALTABLES_ENDPOINT=direct.cluster.endpoint)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: the cluster has a table called Snapshot already;")
    assert (table_names(direct.cluster), direct.keys(EU, "Snapshot")) == (["Snapshot"], {"kept"})


@pytest.fixture
def sandbox(direct, monkeypatch):
    from sandbox import sandbox

    monkeypatch.setenv("GLOBALTABLES_ENDPOINT", direct.cluster.endpoint)
    return sandbox


def test_a_demo_that_fails_still_deletes_its_tables(direct, sandbox):
    with pytest.raises(KeyboardInterrupt), sandbox([US, EU], table_request("demo")):
        raise KeyboardInterrupt
    assert table_names(direct.cluster) == []


@pytest.mark.parametrize(
    ("regions", "reason"),
    [
        ([US, "sa-east-1"], "this demo needs a cluster with sa-east-1"),
        ([US, EU], "the cluster has faults that would reach this demo; heal them first"),
    ],
)
def test_a_demo_refuses_a_cluster_that_does_not_suit(direct, sandbox, capsys, regions, reason):
    direct.cluster.pause(US, EU)
    with pytest.raises(SystemExit, match="2"), sandbox(regions, table_request("demo")):
        pass
    assert capsys.readouterr().err == f"error: {reason}\n"


def test_a_demo_refuses_the_port_of_one_region(direct, sandbox, monkeypatch, capsys):
    listing = json.loads(direct.config_file.with_name("cluster.json").read_text())
    monkeypatch.setenv("GLOBALTABLES_ENDPOINT", listing["regions"][US]["endpoint"])
    with pytest.raises(SystemExit, match="2"), sandbox([US, EU], table_request("demo")):
        pass
    assert f"does not serve {EU}" in capsys.readouterr().err
    assert table_names(direct.cluster) == []


@pytest.mark.parametrize("name", NAMES)
def test_an_application_needs_only_boto3(name):
    imported = set()
    for file in CHECKOUT.glob(f"examples/{name}/*.py"):
        for node in ast.walk(ast.parse(file.read_text())) if file.name != "demo.py" else ():
            if isinstance(node, ast.Import):
                imported |= {each.name.split(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    assert imported - sys.stdlib_module_names in ({"boto3"}, {"botocore"})

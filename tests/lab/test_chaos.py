"""Each check passes a sound history, and fails one that was broken on purpose."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from globaltables.lab.chaos import runner
from globaltables.lab.chaos.checks import CHECKS
from globaltables.lab.chaos.history import (
    Conflict,
    Eviction,
    History,
    Operation,
    StreamEvent,
    StreamRun,
)
from globaltables.lab.chaos.verdicts import MIN_WRITES_PER_REGION, judge, show_verdict
from support import EU, US
from support.commands import refusal
from support.running import sql

CONVERGE, VANISHES, RETURNS, STREAMS, INDEXES, OWN_WRITES = CHECKS


def sound_history():
    """`a` is overwritten, `b` is deleted, and `c` is written in both regions at once."""
    history = History(7, "kafka", conflicts=[Conflict("c-us", "c-eu", EU)], topics={"us/0": [1, 2]})
    own_keys = [(each, f"{each}-{n}") for each in (US, EU) for n in range(MIN_WRITES_PER_REGION)]
    steps = [
        (US, "put", "a", "a1", None),
        (US, "put", "a", "a2", "a1"),
        (US, "read", "a", "a2", None),
        (US, "put", "b", "b1", None),
        (EU, "delete", "b", None, "b1"),
        (US, "put", "c", "c-us", None),
        (EU, "put", "c", "c-eu", None),
        *((region, "put", key, key, None) for region, key in own_keys),
    ]
    history.operations = [
        Operation(region, kind, key, "acknowledged", at, at + 0.5, value, replaces)
        for at, (region, kind, key, value, replaces) in enumerate(steps)
    ]
    items = {"a": "a2", "c": "c-eu", **{key: key for _, key in own_keys}}
    history.items = {region: dict(items) for region in (US, EU)}
    history.indexes = {region: {"by-group": list(items.items())} for region in (US, EU)}
    events = [StreamEvent("a", 1, None, "a1"), StreamEvent("a", 2, "a1", "a2")]
    history.streams = [StreamRun(US, "arn", events, reaches_end=True)]
    return history


def store(history, key, value, regions=(US, EU)):
    for region in regions:
        items = {**history.items[region], key: value}
        history.items[region] = {key: value for key, value in items.items() if value}
        history.indexes[region]["by-group"] = list(history.items[region].items())


def failures(history):
    return [name for name, found in judge(history).violations.items() if found]


def events(history):
    return history.streams[0].events


DAMAGE = {
    "one replica misses a write": (CONVERGE, lambda it: store(it, f"{US}-0", None, [EU])),
    "the cluster does not recover": (CONVERGE, lambda it: it.trouble.append("gave up")),
    "all replicas lose a write": (VANISHES, lambda it: store(it, f"{US}-0", None)),
    "a conflict is not reported": (VANISHES, lambda it: it.conflicts.clear()),
    "a deleted item is back": (RETURNS, lambda it: store(it, "b", "b1")),
    "an item that lost to a delete is back": (
        RETURNS,
        lambda it: it.conflicts.append(Conflict("c-eu", None, US)),
    ),
    "a record is repeated": (STREAMS, lambda it: events(it).append(events(it)[-1])),
    "two records are swapped": (STREAMS, lambda it: events(it).reverse()),
    "the last record is missing": (STREAMS, lambda it: events(it).pop()),
    "sequence numbers fall": (STREAMS, lambda it: setattr(events(it)[1], "sequence_number", 0)),
    "Kafka has a write twice": (STREAMS, lambda it: it.topics["us/0"].append(2)),
    "an index lacks an item": (INDEXES, lambda it: it.indexes[EU]["by-group"].pop()),
    "an index keeps a stale entry": (
        INDEXES,
        lambda it: it.indexes[EU]["by-group"].append(("a", "a1")),
    ),
    "a read is stale": (OWN_WRITES, lambda it: setattr(it.operations[2], "value", "a1")),
    "a read finds nothing": (OWN_WRITES, lambda it: setattr(it.operations[2], "value", None)),
}


def test_a_sound_history_passes_and_every_check_can_fail():
    assert judge(sound_history()).result == "pass"
    assert {check for check, _ in DAMAGE.values()} == CHECKS.keys()


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_fails_its_own_check_and_no_other(name):
    (check, damage), history = DAMAGE[name], sound_history()
    damage(history)
    assert (judge(history).result, failures(history)) == ("fail", [check])


def test_only_an_unknown_outcome_or_an_eviction_excuses_a_lost_write():
    history = sound_history()
    store(history, f"{US}-0", None)
    (write,) = (each for each in history.operations if each.key == f"{US}-0")
    history.evictions = [Eviction(EU, 100), Eviction(US, write.started_s - 1)]
    assert failures(history) == [VANISHES]
    write.outcome = "unknown"
    assert not failures(history)
    write.outcome, history.evictions = "acknowledged", [Eviction(US, write.ended_s)]
    assert not failures(history)


def test_a_run_with_little_traffic_or_no_conflict_is_inconclusive():
    quiet, peaceful = sound_history(), sound_history()
    del quiet.operations[-5:]
    peaceful.conflicts, peaceful.operations[5].outcome = [], "refused"
    assert [(each.result, each.doubts) for each in map(judge, (quiet, peaceful))] == [
        ("inconclusive", [f"{EU} acknowledged only 17 writes"]),
        ("inconclusive", ["there was no conflict"]),
    ]


def test_real_damage_fails_a_real_run_which_prints_its_seed_and_is_saved(monkeypatch, capsys):
    read_end_state = runner._Run._read_end_state

    def lose_an_item_first(run, region):
        if region == EU:
            lose = "DELETE FROM items WHERE ctid = (SELECT max(ctid) FROM items WHERE size > 0)"
            sql(run._target.config.regions[EU].postgres, lose)
        read_end_state(run, region)

    monkeypatch.setattr(runner._Run, "_read_end_state", lose_an_item_first)
    (verdict,) = runner.run_chaos([41, 42], 1, "direct")
    saved = (Path(verdict.saved_in) / "history.json").read_bytes()
    shutil.rmtree(verdict.saved_in)
    assert verdict.violations[CONVERGE]
    assert judge(msgspec.json.decode(saved, type=History)).violations == verdict.violations
    assert json.loads(saved)["seed"] == 41
    show_verdict(verdict)
    assert "globaltables chaos --seed 41" in capsys.readouterr().out


def test_bad_options_are_refused():
    assert "--duration" in refusal("chaos", "--duration", "0s")
    assert "--transport" in refusal("chaos", "--transport", "pigeon")

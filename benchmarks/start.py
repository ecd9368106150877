"""From the command to the first answer, beside moto."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from globaltables.lab.local.processes import Child, Workspace

from .results import Comparison, Plan, Result, in_turns
from .servers import emulator, installed, scratch_folder


def start(plan: Plan) -> Iterator[Result]:
    installed("moto")
    with scratch_folder() as used:
        _up_s(used)
        measures = {"new": _up_in_new_folder_s, "used": partial(_up_s, used), "moto": _moto_s}
        times = in_turns(plan.rounds, measures)
    for name, work, must in (
        ("new", "`up`, in a new data folder", 3),
        ("used", "`up`, in a used one", 5),
    ):
        ours, motos = times[name], times["moto"]
        yield Comparison(work, "moto", "s", ours, motos, must, 2, less_is_better=True)


def _up_in_new_folder_s() -> float:
    with scratch_folder() as folder:
        return _up_s(folder)


def _up_s(folder: Path) -> float:
    program, data = Path(sys.executable).with_name("globaltables"), folder / "data"
    started = time.perf_counter()
    with Child("up", Workspace(folder), [program, "up", "--port=0", "--data-dir", data]) as up:
        up.wait_until_ready((data / "cluster.json").exists)
        return time.perf_counter() - started


def _moto_s() -> float:
    started = time.perf_counter()
    with emulator("moto"):
        return time.perf_counter() - started

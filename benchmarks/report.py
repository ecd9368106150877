"""Results as Markdown tables, and as a plot."""

import os
import platform
import statistics
import subprocess
from pathlib import Path

import psutil
from matplotlib.figure import Figure

from globaltables.lab.local.kafka import KAFKA_VERSION
from globaltables.lab.local.postgres import find_programs

from .results import Comparison, Reading, Result
from .servers import VERSIONS

_GOOD, _SHORT, _GREY = "#4651c8", "#bd2440", "#5d6579"


def markdown(results: list[Result]) -> str:
    lines = [_machine()]
    if comparisons := [each for each in results if isinstance(each, Comparison)]:
        lines += ["", "| Work | Ours | Against | Ratio | Must | Aim |", "|---" * 6 + "|"]
        lines += map(_comparison_row, comparisons)
    if readings := [each for each in results if isinstance(each, Reading)]:
        lines += ["", "| Reading | Measured | Limit |", "|---" * 3 + "|"]
        lines += map(_reading_row, readings)
    return "\n".join(lines) + "\n"


def _comparison_row(it: Comparison) -> str:
    def goal(value: float | None) -> str:
        if value is None:
            return ""
        verdict = "met" if it.reaches(value) else "**short**"
        return f"{'≤' if it.less_is_better else '≥'} {value:g}: {verdict}"

    theirs = f"{it.against}: {_spread(it.theirs, it.unit)}"
    cells = (
        it.work,
        _spread(it.ours, it.unit),
        theirs,
        _spread(it.ratios, ""),
        goal(it.must),
        goal(it.aim),
    )
    return f"| {' | '.join(cells)} |"


def _reading_row(it: Reading) -> str:
    limit = ""
    if it.limit is not None:
        limit = f"{it.limit:g}: {'met' if statistics.median(it.values) <= it.limit else '**over**'}"
    return f"| {it.what} | {_spread(it.values, it.unit)} | {limit} |"


def _spread(values: list[float], unit: str) -> str:
    """The median, and in brackets the least and the greatest."""
    middle = _figure(statistics.median(values)) + (unit if unit in ("", "/s", "%") else f" {unit}")
    return f"{middle} ({_figure(min(values))} to {_figure(max(values))})" if values[1:] else middle


def _figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def _machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0].strip("\t: ")
    banner = subprocess.check_output([find_programs(None) / "postgres", "-V"], text=True)
    postgres = banner.split()[2]
    node = subprocess.check_output(["node", "--version"], text=True).strip("v\n")
    versions = {"Python": platform.python_version(), "PostgreSQL": postgres, "Kafka": KAFKA_VERSION}
    programs = ", ".join(f"{n} {v}" for n, v in {**versions, **VERSIONS, "Node.js": node}.items())
    memory_gb = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores of {cpu}, {memory_gb:.0f} GB; {programs}."


def plot(comparisons: list[Comparison], path: Path) -> None:
    """Ratios are turned so that right is always better."""
    figure = Figure((10, 1.2 + 0.3 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    for row, it in enumerate(comparisons):
        power = -1 if it.less_is_better else 1
        ratios = [ratio**power for ratio in it.ratios]
        colour = _GOOD if it.must is None or it.reaches(it.must) else _SHORT
        first = {"label": "median, and range of the rounds"} if row == 0 else {}
        axes.plot([min(ratios), max(ratios)], [row, row], color=colour, linewidth=2)
        axes.plot(it.ratio**power, row, "o", color=colour, **first)
    for label, marker in (("must", "|"), ("aim", "d")):
        goals = [
            (goal ** (-1 if it.less_is_better else 1), row)
            for row, it in enumerate(comparisons)
            if (goal := getattr(it, label))
        ]
        look = {"marker": marker, "color": _GREY, "fillstyle": "none", "linestyle": "", "ms": 9}
        axes.plot([x for x, _ in goals], [y for _, y in goals], label=label, **look)
    names = [f"{it.work.replace('`', '')} / {it.against}" for it in comparisons]
    axes.set_yticks(range(len(names)), names, fontsize=9)
    axes.set_xscale("log")
    ticks = (0.1, 0.2, 0.5, 1, 2, 5, 10)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.axvline(1, color=_GREY, linewidth=0.8)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="Times as fast as the other")
    axes.grid(color="#e1e4ec")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)

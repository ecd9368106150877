"""What a benchmark gives: rounds of figures, and the ratios that are asked of them."""

import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import psutil

MAX_SLOWING = 1.5
QUIET_PERCENT = 15
MAX_QUIET_WAIT_S = 5


class Plan(NamedTuple):
    rounds: int
    seconds: int  # that one load lasts


@dataclass(frozen=True)
class Comparison:
    """Ours against another, round by round. The goals are ratios of ours to theirs."""

    work: str
    against: str
    unit: str
    ours: list[float]
    theirs: list[float]
    must: float | None = None
    aim: float | None = None
    less_is_better: bool = False

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def reaches(self, goal: float) -> bool:
        return self.ratio <= goal if self.less_is_better else self.ratio >= goal


@dataclass(frozen=True)
class Reading:
    """A figure that stands alone, and perhaps the most that it may be."""

    what: str
    unit: str
    values: list[float]
    limit: float | None = None


Result = Comparison | Reading


def in_turns(rounds: int, measures: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Every round runs each once, so that all meet the same machine. The order alternates."""
    figures: dict[str, list[float]] = {name: [] for name in measures}
    for number in range(rounds):
        for name in list(measures)[:: -1 if number % 2 else 1]:
            _wait_until_quiet()
            figures[name].append(measures[name]())
        latest = ", ".join(f"{name} {values[-1]:,.5g}" for name, values in figures.items())
        print(f"  round {number + 1}: {latest}", file=sys.stderr)
    return figures


def slowing(work: str, against: str, times_us: dict[str, list[float]]) -> Comparison:
    """The time of one operation among "many", against that among a tenth as many, "few"."""
    ours, theirs = times_us["many"], times_us["few"]
    return Comparison(work, against, "µs", ours, theirs, MAX_SLOWING, less_is_better=True)


def _wait_until_quiet() -> None:
    """One server's vacuum or compaction must not be paid for in another's turn."""
    for _ in range(5 * MAX_QUIET_WAIT_S):
        if psutil.cpu_percent(0.2) < QUIET_PERCENT:
            return

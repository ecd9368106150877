"""Faults, lost writes and histories in words, for the terminal and for failed assertions."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from ..dynamodb.values import Item
from ..replicator.reports import ConflictReport, WriteReport
from ..storage.conditions import Fault
from ..storage.times import microseconds_in
from .plain import shown_item, shown_name


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def arrow(origin: str, destination: str) -> str:
    return f"{origin} -> {destination}"


def duration(seconds: float) -> str:
    return f"{round(seconds * 1000, 3):g}ms" if seconds < 1 else f"{round(seconds, 3):g}s"


def columns(rows: Iterable[Sequence[str]], indent: str = "  ") -> list[str]:
    table = list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]

    def padded(cell: str, width: int) -> str:
        return cell + " " * (width - cell_len(cell))

    return [indent + "  ".join(map(padded, row, widths)).rstrip() for row in table]


def fault_in_words(fault: Fault) -> str:
    place = fault.region or arrow(fault.origin or "", fault.destination or "")
    match fault.kind:
        case "pause":
            words = f"Paused {place}"
        case "delay":
            words = f"Delayed {place} by {duration(fault.delay_s or 0)}"
            words += f" and up to {duration(fault.jitter_s)} more" if fault.jitter_s else ""
        case "duplicate" | "drop":
            verb = "Dropping" if fault.kind == "drop" else "Duplicating"
            words = f"{verb} {100 * (fault.share or 0):g}% of the records on {place}"
        case "skew":
            skew_s = fault.skew_s or 0
            way = "behind" if skew_s < 0 else "ahead"
            words = f"The clock of {place} is {duration(abs(skew_s))} {way}"
        case "outage":
            words = f"Outage in {place}: calls {'hang' if fault.hangs else 'get a 500'}"
    words += f", for table {fault.table}" if fault.table else ""
    return words + (f", until {fault.until}" if fault.until else "")


def written(write: WriteReport, key: Item) -> str:
    return "deleted" if write.item is None else shown_item(write.item, without=key)


def conflict_lines(conflict: ConflictReport) -> list[str]:
    """The title, the loser, the winner, and why."""
    winner, loser = conflict.winner, conflict.loser
    sides = columns(
        (fate, write.region, write.time, written(write, conflict.key))
        for fate, write in (("lost", loser), ("won", winner))
    )
    lead_s = (microseconds_in(winner.time) - microseconds_in(loser.time)) / 1e6
    rule = f"{winner.region} has the later timestamp, by {duration(lead_s)}"
    if conflict.rule == "greater_replica_id":
        rule = f"the timestamps are equal, and {winner.region} has the greater replica id"
    if conflict.differing:
        difference = f"They differ in {', '.join(map(shown_name, conflict.differing))}"
    elif (winner.item is None) != (loser.item is None):
        difference = "One is a delete"
    else:
        difference = "They are alike, but neither saw the other"
    return [f"{conflict.table} {shown_item(conflict.key)}", *sides, f"  {difference}; {rule}."]

"""Reports as the terminal shows them."""

import json
from collections.abc import Iterable, Sequence

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..replicator.reports import (
    ClusterStatus,
    EvictionReport,
    FaultReport,
    ReplicaReport,
    TableComparison,
    TableReport,
    Verification,
    WaitReport,
)

# Names and keys are users' text, so nothing is read as markup.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def arrow(origin: str, destination: str) -> str:
    return f"{origin} -> {destination}"


def show_columns(rows: Iterable[Sequence[str | Text]], indent: str = "") -> None:
    """Never cuts or wraps a cell, so that the output stays good for grep."""
    table = [[Text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*table, strict=True)]
    for row in table:
        line = Text(indent)
        for cell, width in zip(row, widths, strict=True):
            line.append(cell).append(" " * (width + 2 - cell_len(cell.plain)))
        line.rstrip()
        console.print(line)


def show_status(status: ClusterStatus) -> None:
    console.print(f"Cluster {status.cluster_id}, {status.transport} transport\n")
    up, down = Text("up", "green"), Text("down", "red")
    _show_section(
        ("REGION", "STATE", "ENDPOINT"),
        [(each.name, up if each.reachable else down, each.endpoint) for each in status.regions],
    )
    if status.tables:
        console.print()
        _show_section(
            ("TABLE", "REPLICAS"), [(each.name, _replicas(each)) for each in status.tables]
        )
    if status.links:
        console.print()
        _show_section(
            ("LINK", "STATE", "PENDING", "KAFKA", "FEED", "SNAPSHOT", "DUPLICATES", "CONFLICTS"),
            [
                (
                    arrow(link.origin, link.destination),
                    Text("paused", "yellow") if link.paused else Text("open", "green"),
                    "?" if link.pending is None else str(link.pending),
                    *map(str, (link.applied.kafka, link.applied.feed, link.applied.snapshot)),
                    *map(str, (link.duplicates, link.conflicts)),
                )
                for link in status.links
            ],
        )
    problems = [f"{each.name}: {text}" for each in status.regions for text in each.problems]
    problems += (
        f"{link.destination}: could not decode {count(link.undecodable, 'record')} "
        f"from {link.origin}; it fetches any missing write from there"
        for link in status.links
        if link.undecodable
    )
    if problems:
        console.print()
        _show_section(("PROBLEMS",), [(Text(problem, "red"),) for problem in problems])


def show_verification(verification: Verification) -> None:
    if not verification.tables:
        console.print("There are no tables to compare.")
    for table in verification.tables:
        if table.repaired:
            console.print(f"{table.name}: repaired {count(table.repaired, 'key')}")
        if table.equal:
            items = count(max(table.item_counts.values(), default=0), "item")
            where = ", ".join(table.item_counts)
            console.print(f"{table.name}: equal, {items} in {where}", style="green")
        else:
            _show_difference(table)


def show_wait(report: WaitReport) -> None:
    if report.caught_up:
        console.print("All earlier writes are everywhere.", style="green")
        return
    console.print("Timed out, still waiting for:", style="red")
    for reason in report.waiting_for:
        console.print(f"  {reason}")


def show_paused(report: FaultReport) -> None:
    for link in report.links:
        console.print(f"Paused {arrow(link.origin, link.destination)}")


def show_healed(report: FaultReport) -> None:
    for link in report.links:
        console.print(f"Open {arrow(link.origin, link.destination)}")


def show_eviction(report: EvictionReport) -> None:
    for table in report.tables:
        console.print(f"Evicted {report.region} from {table}")


def show_json(report: object) -> None:
    print(json.dumps(msgspec.to_builtins(report), indent=2))


def _show_section(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    show_columns([[Text(heading, "bold") for heading in headings], *rows])


def _replicas(table: TableReport) -> str:
    def describe(replica: ReplicaReport) -> str:
        parts = [] if replica.state == "active" else [replica.state]
        parts += [] if replica.progress_percent is None else [f"{replica.progress_percent}%"]
        parts += ["no answer" if replica.item_count is None else count(replica.item_count, "item")]
        return f"{replica.region} ({', '.join(parts)})"

    return ", ".join(map(describe, table.replicas))


def _show_difference(table: TableComparison) -> None:
    sizes = ", ".join(f"{count(n, 'item')} in {region}" for region, n in table.item_counts.items())
    console.print(f"{table.name}: different, {sizes}", style="red")
    for key in table.differing_keys:
        console.print(f"  {json.dumps(key)}  {'diverged' if key in table.diverged_keys else 'lag'}")
    if table.lagging:
        console.print(
            f"  Lag explains {count(table.lagging, 'key')}, with {count(table.pending, 'change')} "
            "still on the way. Run `globaltables wait` first."
        )
    if table.diverged:
        console.print(
            f"  Waiting will not mend {count(table.diverged, 'key')}. "
            "Run `globaltables verify --repair`, and put or delete any that it leaves."
        )

"""Faults, counts and writes in words, for the terminal and for failed assertions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from ...dynamodb.values import Item
from ...storage.rules.faults import Fault
from .items import shown_item

if TYPE_CHECKING:  # they would slow `up`
    from ...regions.cluster.reports import ClusterStatus, TableComparison, WriteReport


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def arrow(origin: str, destination: str) -> str:
    return f"{origin} -> {destination}"


def duration(seconds: float) -> str:
    return f"{round(seconds * 1000, 3):g}ms" if seconds < 1 else f"{round(seconds, 3):g}s"


def rounded(seconds: float) -> str:
    """A measured time, with no more digits than it deserves."""
    if 0 < seconds < 0.00005:
        return "<0.1ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if 0 < seconds < 0.00995 else 0}f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def title_of(status: "ClusterStatus") -> str:
    traits = [f"{status.transport} transport"]
    traits += [f"{duration(status.lag_s)} of lag"] if status.lag_s else []
    traits += [f"reads stale by {duration(status.stale_reads_s)}"] if status.stale_reads_s else []
    traits += ["throttling"] if status.throttle else []
    return f"Cluster {status.cluster_id}, {', '.join(traits)}"


def problems_in(status: "ClusterStatus") -> list[str]:
    return [f"{each.name}: {text}" for each in status.regions for text in each.problems] + [
        f"{link.destination}: could not decode {count(link.undecodable, 'record')} "
        f"from {link.origin}; it fetches any missing write from there"
        for link in status.links
        if link.undecodable
    ]


def aligned(rows: Iterable[Sequence[str | Text]], indent: str = "") -> Iterator[Text]:
    """Never cuts or wraps a cell, so that the output stays good for grep."""
    table = [[Text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*table, strict=True)]
    for row in table:
        line = Text(indent)
        for cell, width in zip(row, widths, strict=True):
            line.append(cell).append(" " * (width + 2 - cell_len(cell.plain)))
        line.rstrip()
        yield line


def columns(rows: Iterable[Sequence[str]]) -> list[str]:
    return [line.plain for line in aligned(rows, indent="  ")]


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
        case "fail":
            words = _failing_in_words(fault)
        case "hold_expiry":
            words = f"Expired items stay in {place}"
        case "stale_reads":
            words = f"Reads in {place} are stale by {duration(fault.delay_s or 0)}"
    return words + scope_in_words(fault)


def _failing_in_words(fault: Fault) -> str:
    nouns = {"Unprocessed": "batch call", "ReplicatedWriteConflictException": "strong write"}
    noun = "write" if fault.after_commit else nouns.get(fault.error or "", "call")
    noun = f"{fault.operation} call" if fault.operation else noun
    calls = f"the next {count(fault.count, noun)}" if fault.count else f"{noun}s"
    if fault.share != 1:
        limit = f", up to {fault.count:,}," if fault.count else ""
        calls = f"{100 * (fault.share or 0):g}% of the {noun}s{limit}"
    when = ", after the commit" if fault.after_commit else ""
    return f"Failing {calls} in {fault.region} with {fault.error}{when}"


def scope_in_words(fault: Fault) -> str:
    table = f", for table {fault.table}" if fault.table else ""
    return table + (f", until {fault.until}" if fault.until else "")


def written(write: "WriteReport", key: Item) -> str:
    if write.item is None:
        return "expired" if write.expired else "deleted"
    return shown_item(write.item, without=key)


def why_separate(table: "TableComparison") -> str:
    regions = ", ".join(sorted({*table.item_counts, *table.separate_in}))
    return (
        f"{table.name} is not one table: it was created more than once in {regions}, and nothing "
        "replicates between those. Create it in one region, and add the others as replicas, with "
        f'UpdateTable\'s ReplicaUpdates or .replicate("{table.name}").'
    )

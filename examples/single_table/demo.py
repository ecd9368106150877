"""A helpdesk whose tickets are opened in one region, and found or closed in another."""

import sys
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sandbox import AP, EU, US, sandbox
from single_table.helpdesk import Helpdesk, Ticket
from single_table.keys import path
from single_table.table import INDEX, TABLE

from globaltables.lab import Cluster  # pyright: ignore[reportMissingImports]

REGIONS = (US, EU, AP)
NAME = TABLE["TableName"]
PEAK_INDEX_WRITES_PER_S = 2_500  # of all regions together, as each replica takes them all
TICKET_BYTES = 600
MORE_TICKETS = 60


def january(day: int) -> datetime:
    return datetime(2026, 1, day, tzinfo=UTC)


def show(desk: Helpdesk, *parts: str) -> None:
    print(f"  {path(*parts):18}", ", ".join(ticket.title for ticket in desk.find(*parts)))


def search(cluster: Cluster) -> None:
    us, eu, ap = (Helpdesk(cluster.resource(region).Table(NAME)) for region in REGIONS)
    crash = Ticket("acme", "bug", "open", "Crash", january(5))
    us.add(crash)
    eu.add(Ticket("acme", "bug", "open", "Typo", january(6)))
    eu.add(Ticket("acme", "idea", "open", "Dark mode", january(7)))
    us.add(Ticket("acme-labs", "bug", "open", "Leak", january(8)))
    us.add(Ticket("acme#bug", "idea", "open", "Rename us", january(9)))
    cluster.wait(NAME)
    print(f"Opened in {US} and {EU}, and found by prefix in {AP}")
    show(ap, "acme")
    show(ap, "acme", "bug")
    show(ap, "acme-labs")
    show(ap, "acme#bug")

    ap.set_status(crash.id, "closed")
    ap.comment(crash.id, "Fixed in 1.2", january(10))
    cluster.wait(NAME)
    print(f"\nClosed in {AP}, and found in {US}")
    show(us, "acme", "bug", "open")
    show(us, "acme", "bug", "closed")
    print(f"  comments on {crash.title}:", *us.comments(crash.id))


def shard(cluster: Cluster) -> None:
    table = cluster.resource(US).Table(NAME)

    def index_keys() -> list[str]:
        return sorted({item["GSI1PK"] for item in table.scan(IndexName=INDEX)["Items"]})

    report = cluster.capacity(NAME, items_per_s=PEAK_INDEX_WRITES_PER_S, item_bytes=TICKET_BYTES)
    advice = report.replica(US).use("write", index=INDEX).advice
    assert advice, "a load that is given always gets advice"
    print(f"\nSharding for {advice.items_per_s:,.0f} writes a second of {advice.item_bytes} bytes")
    print("  the index's partition keys:", *index_keys())
    print(
        f"  advice: they would fill {advice.partitions} partitions, so use {advice.shards} shards"
    )

    desk = Helpdesk(table, advice.shards)
    for number in range(MORE_TICKETS):
        desk.add(Ticket("acme", "bug", "open", f"Bug {number}", january(11)))
    cluster.wait(NAME)
    print(f"  after {MORE_TICKETS} more tickets:", *index_keys())
    found = list(Helpdesk(cluster.resource(EU).Table(NAME), advice.shards).find("acme", "bug"))
    print(f"  {EU} finds {len(found)} of acme's bugs, from {found[0].title} on")


def main() -> None:
    with sandbox(REGIONS, TABLE) as cluster:
        search(cluster)
        shard(cluster)


if __name__ == "__main__":
    main()

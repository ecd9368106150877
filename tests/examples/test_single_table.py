from datetime import UTC, datetime, timedelta, timezone
from uuid import UUID

import pytest
from single_table import helpdesk
from single_table.helpdesk import Helpdesk, Ticket
from single_table.keys import from_millis, path, to_millis
from single_table.table import TABLE

from support import EU, US

MOMENT = datetime(2026, 1, 31, 9, 30, tzinfo=UTC)


def titles(tickets):
    return [ticket.title for ticket in tickets]


@pytest.fixture
def table(make_table):
    return make_table(TABLE)[0]


def test_a_ticket_is_stored_under_generic_keys_with_its_date_as_an_integer(table):
    uuid = "5d1c0f0e-8a4b-4c3d-9e2f-000000000007"
    opened = MOMENT.astimezone(timezone(timedelta(hours=9)))
    ticket = Ticket("a#b", "100%", "open", "Crash", opened, UUID(uuid))
    Helpdesk(table, shards=4).add(ticket)
    keys = {"PK": f"TICKET#{uuid}#", "SK": "TICKET#", "GSI1PK": "TICKETS#3#"}
    place = {"GSI1SK": f"a%23b#100%25#open#001769851800000#{uuid}#"}
    fields = {"id": uuid, "org": "a#b", "type": "100%", "status": "open", "title": "Crash"}
    assert table.scan()["Items"] == [keys | place | fields | {"opened": 1_769_851_800_000}]
    assert Helpdesk(table).get(ticket.id) == ticket


def test_an_id_is_a_uuid4():
    assert Ticket("acme", "bug", "open", "Crash", MOMENT).id.version == 4


def test_a_prefix_matches_whole_parts_only(table):
    desk = Helpdesk(table)
    places = [
        ("acme", "bug", "open"),
        ("acme", "bug", "opened"),
        ("acme", "bugs", "open"),
        ("acme-labs", "bug", "open"),
        ("acme#bug", "open", "open"),
        ("acme%23bug", "open", "open"),
    ]
    for number, place in enumerate(places):
        desk.add(Ticket(*place, str(number), MOMENT))
    assert titles(desk.find("acme")) == ["0", "1", "2"]
    assert titles(desk.find("acme", "bug")) == ["0", "1"]
    assert titles(desk.find("acm")) == []
    assert [titles(desk.find(*place)) for place in places] == [[str(n)] for n in range(6)]


def test_like_tickets_come_oldest_first_across_pages_and_a_growing_number_of_shards(
    table, monkeypatch
):
    monkeypatch.setattr(helpdesk, "PAGE_ITEMS", 2)
    millis = [8, 9, 10, 10, 10, 11, 99, 100, 101]
    tickets = [
        Ticket("acme", "bug", "open", "", from_millis(each), UUID(int=number))
        for number, each in enumerate(millis)
    ]
    for number, ticket in reversed(list(enumerate(tickets))):
        Helpdesk(table, shards=1 if number > 5 else 3).add(ticket)
    shards = sorted(item["GSI1PK"] for item in table.scan()["Items"])
    assert shards == ["TICKETS#0#"] * 5 + ["TICKETS#1#"] * 2 + ["TICKETS#2#"] * 2
    assert list(Helpdesk(table, shards=3).find("acme", "bug", "open")) == tickets


def test_two_regions_changes_leave_one_ticket_and_both_comments(direct, make_table):
    us, eu = (Helpdesk(table) for table in make_table(TABLE, US, EU))
    ticket = Ticket("acme", "bug", "open", "Crash", MOMENT)
    us.add(ticket)
    direct.wait()
    with direct.cluster.isolate(EU):
        us.set_status(ticket.id, "closed")
        eu.set_status(ticket.id, "urgent")
        us.comment(ticket.id, "second", MOMENT + timedelta(seconds=1))
        eu.comment(ticket.id, "first", MOMENT)
    direct.wait()
    for desk in (us, eu):
        assert [each.status for each in desk.find("acme")] == ["urgent"]
        assert titles(desk.find("acme", "bug", "urgent")) == ["Crash"]
        assert desk.comments(ticket.id) == ["first", "second"]
    assert [each.loser.item["status"] for each in direct.cluster.conflicts()] == [{"S": "closed"}]


def test_a_ticket_that_is_not_there_cannot_be_changed(table):
    with pytest.raises(LookupError, match="this region has no ticket 0000"):
        Helpdesk(table).set_status(UUID(int=1), "closed")
    with pytest.raises(LookupError, match="this region has no ticket 0000"):
        Helpdesk(table).comment(UUID(int=1), "Hello", MOMENT)
    assert table.scan()["Items"] == []


@pytest.mark.parametrize(
    ("refused", "reason"),
    [
        (lambda: path("acme", ""), "no part of a key can be empty"),
        (lambda: to_millis(datetime(2026, 1, 31)), "must have a zone"),
        (lambda: to_millis(datetime(1969, 12, 31, tzinfo=UTC)), "in 1970 or later"),
        (lambda: Helpdesk(None, shards=0), "1 to 100 shards"),
        (lambda: Helpdesk(None, shards=101), "1 to 100 shards"),
        (lambda: Helpdesk(None).find("acme", "bug", "open", "more"), "a status at most"),
    ],
)
def test_bad_input_is_refused(refused, reason):
    with pytest.raises(ValueError, match=reason):
        refused()

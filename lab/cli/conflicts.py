"""The commands that show lost writes, and one item's history."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from ...regions.settings import parse_duration, parse_option
from .. import display
from ..cluster import Cluster
from ..connection import DEFAULT_ENDPOINT
from .common import AsJson, Endpoint, TableName, answer, option

app = typer.Typer()


@app.command()
def conflicts(
    table: TableName = None,
    key: Annotated[str | None, option("VALUE", "Only this partition key of the table.")] = None,
    sort_key: Annotated[str | None, option("VALUE", "Only this sort key there.")] = None,
    since: Annotated[str | None, option("TIME", "A time, or how long ago, such as 5m.")] = None,
    until: Annotated[str | None, option("TIME", "The same, for the other end.")] = None,
    limit: Annotated[int | None, option("NUMBER", "Show one page.", show_default="all")] = None,
    after: Annotated[str | None, option("TOKEN", "Go on where a page ended.")] = None,
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Show the writes that were lost to concurrent ones."""
    page = Cluster(endpoint).conflicts(
        *(table, key, sort_key),
        since=None if since is None else parse_option("--since", since, _parse_moment),
        until=None if until is None else parse_option("--until", until, _parse_moment),
        limit=limit,
        after=after,
    )
    answer(page, json, display.show_conflicts)


@app.command()
def history(
    table: Annotated[str, typer.Argument(metavar="TABLE")],
    partition_key: Annotated[str, typer.Argument(metavar="PARTITION_KEY")],
    sort_key: Annotated[str | None, typer.Argument(metavar="[SORT_KEY]")] = None,
    limit: Annotated[int, option("NUMBER", "How many of the latest events.")] = 100,
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Show one item's life in all regions, on one timeline."""
    report = Cluster(endpoint).history(table, partition_key, sort_key, limit=limit)
    answer(report, json, display.show_history)


def _parse_moment(text: str) -> datetime:
    """A time without a zone is in UTC, as the times that are shown are."""
    try:
        if text[4:5] != "-":
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            "write how long ago, such as 5m, or a time such as 2026-01-31T09:30Z"
        ) from None

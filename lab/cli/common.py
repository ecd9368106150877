"""What the commands share: options, exit statuses, and how an answer is shown."""

import signal
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

import typer

from ...regions.config.parsers import parse_duration
from ..client.boto3_clients import ENDPOINT_VARIABLE
from ..display.terminal import show_json

Report = TypeVar("Report")

DOES_NOT_HOLD = 1
CANNOT_RUN = 2

PLAIN: dict[str, Any] = {
    "rich_markup_mode": None,
    "no_args_is_help": True,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


Endpoint = Annotated[
    str, option("URL", "The cluster's gateway, or any region.", envvar=ENDPOINT_VARIABLE)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]
Parameters = Annotated[
    list[str] | None,
    option("NAME=VALUE", "A parameter of the template; repeatable.", "--parameter"),
]
TableName = Annotated[str | None, option("NAME", "Only this table.")]
Table = Annotated[str, typer.Argument(metavar="TABLE")]
Region = Annotated[str, typer.Argument(metavar="REGION")]


def answer(
    report: Report, as_json: bool, show: Callable[[Report], None], holds: bool = True
) -> None:
    if as_json:
        show_json(report)
    else:
        show(report)
    if not holds:
        raise typer.Exit(DOES_NOT_HOLD)


def interrupt_on_signals() -> None:
    """The first signal unwinds the stack, which stops the children. More would cut that short."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signals:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as in nohup
            signal.signal(number, interrupt)


def parse_moment(text: str) -> datetime:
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

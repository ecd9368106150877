"""The `globaltables` command.

Only the modules up to the command's own are imported, and commands import their servers only when
they run, so that each starts quickly.
"""

import importlib
import io
import sys
from typing import Annotated

import typer

from ...regions.config.errors import SetupError
from .common import CANNOT_RUN, DOES_NOT_HOLD, PLAIN

_MODULES = (
    *("servers", "deploy", "replicas", "faults", "conflicts"),
    *("capacity", "archive", "files", "explore", "triggers"),
)


def command_line(wanted: str | None = None) -> typer.Typer:
    """With every command, or at least the `wanted` one."""
    app = typer.Typer(
        help="DynamoDB global tables that you run yourself.",
        callback=_common,
        add_completion=False,
        pretty_exceptions_enable=False,
        **PLAIN,
    )
    for name in _MODULES:
        commands = importlib.import_module(f".{name}", __name__).app
        app.add_typer(commands)
        if wanted in {it.name or it.callback.__name__ for it in commands.registered_commands}:
            break
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"globaltables {version('globaltables')}")
        raise typer.Exit


def _common(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an item can hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command_line(sys.argv[1] if sys.argv[1:] else None)(prog_name="globaltables")
    except Exception as error:
        from ..client.connection import ClusterError, WaitTimeoutError
        from ..client.restoring import RestoreFailedError

        if not isinstance(error, SetupError | ClusterError | WaitTimeoutError):
            raise
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        has_run = isinstance(error, WaitTimeoutError | RestoreFailedError)
        sys.exit(DOES_NOT_HOLD if has_run else CANNOT_RUN)

"""`globaltables deploy`: the tables of a template."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...regions.config.errors import SetupError
from ..client.cluster import Cluster
from ..display.describe import count
from ..display.terminal import console, show_columns, show_json, show_section
from .common import AsJson, Parameters, interrupt_on_signals
from .explore import Gateway
from .triggers import log, run_until_interrupted

if TYPE_CHECKING:
    from ..client.deploying.results import Deployment
    from ..templates.contents import SkippedResource

MAX_IDS_WIDTH = 70

app = typer.Typer()


@app.command()
def deploy(
    template: Annotated[
        Path,
        typer.Argument(
            metavar="TEMPLATE",
            help="CloudFormation, SAM, a cdk.out folder, a table's JSON or a Workbench model.",
        ),
    ],
    parameters: Parameters = None,
    run_functions: Annotated[
        bool,
        typer.Option("--run-functions", help="Then run its Python stream functions, until Ctrl-C."),
    ] = False,
    endpoint: Gateway = None,
    json: AsJson = False,
) -> None:
    """Make a template's tables, or change what differs. It deletes no data."""
    from ..templates.parameters import parse_parameters

    if run_functions and json:
        raise SetupError("--run-functions prints a log, and no JSON; drop --json")
    deployment = Cluster(endpoint).deploy(template, parse_parameters(parameters or ()))
    if json:
        parts = {"tables": deployment.tables, "skipped": deployment.skipped}
        show_json({"names": dict(deployment), **parts, "notes": deployment.notes})
    else:
        show_deployment(deployment, with_skipped=not run_functions)
    if run_functions:
        _run_functions(deployment)


def _run_functions(deployment: "Deployment") -> None:
    interrupt_on_signals()
    with (
        suppress(KeyboardInterrupt),
        closing(deployment.runner) as runner,
        runner.triggered(log) as triggers,
    ):
        show_skipped([each for each in deployment.skipped if not runner.runs(each)])
        console.print()
        for note in runner.notes:
            console.print(note, style="yellow")
        run_until_interrupted(triggers)


def show_skipped(skipped: "list[SkippedResource]") -> None:
    if skipped:
        console.print(f"\nSkipped {count(len(skipped), 'resource')}:")
        show_columns(_by_type(skipped), "  ")


def show_deployment(deployment: "Deployment", *, with_skipped: bool = True) -> None:
    rows = [
        (
            *(table.logical_id, table.name, ", ".join(table.regions)),
            "created" if table.created else "changed" if table.changes else "unchanged",
        )
        for table in deployment.tables
    ]
    if rows:
        show_section(("Logical id", "Table", "Regions", "Outcome"), rows)
    else:
        console.print("The template has no tables.", style="yellow")
    changed = [table for table in deployment.tables if not table.created]
    if changes := [(table.name, change) for table in changed for change in table.changes]:
        console.print("\nChanged:")
        show_columns(changes, "  ")
    show_skipped(deployment.skipped if with_skipped else [])
    if deployment.notes:
        console.print()
    for note in deployment.notes:
        console.print(note, style="yellow")


def _by_type(skipped: "list[SkippedResource]") -> Iterator[tuple[str, str]]:
    """CDK makes dozens, with long names. The JSON has them all."""
    groups: dict[tuple[str, str | None], list[str]] = {}
    for each in skipped:
        groups.setdefault((each.type, each.reason), []).append(each.logical_id)
    for (kind, reason), ids in groups.items():
        shown = ids[:1]
        while ids[len(shown) :] and len(", ".join(ids[: len(shown) + 1])) <= MAX_IDS_WIDTH:
            shown = ids[: len(shown) + 1]
        more = f" and {len(ids) - len(shown)} more" * (shown != ids)
        yield kind, ", ".join(shown) + more + (f" ({reason})" if reason else "")

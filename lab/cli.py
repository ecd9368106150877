"""The `globaltables` command.

Commands import their servers only when they run, so that `status` and its kind start quickly.
"""

import logging
import os
import secrets
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from ..regions.config import DEFAULT_PATH, Config, load_config
from ..regions.errors import SetupError
from ..regions.settings import (
    LOOPBACK,
    parse_address,
    parse_lifetime,
    parse_option,
    parse_seconds,
    parse_transport,
    suggest,
)
from ..replicator.reports import WaitReport
from . import display
from .cluster import DEFAULT_ENDPOINT, ENDPOINT_VARIABLE, Cluster, ClusterError, WaitTimeoutError

Report = TypeVar("Report")

DOES_NOT_HOLD = 1
CANNOT_RUN = 2
MAX_SEED = 10**9

_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None,
    "no_args_is_help": True,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = typer.Typer(
    help="DynamoDB global tables that you run yourself.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_PLAIN,
)
fault = typer.Typer(help="Break replication on purpose. `heal` mends it.", **_PLAIN)
app.add_typer(fault, name="fault")


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **more)


Endpoint = Annotated[
    str, _option("URL", "The cluster's gateway, or any region.", envvar=ENDPOINT_VARIABLE)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]
TableName = Annotated[str | None, _option("NAME", "Only this table.")]
ConfigFile = Annotated[
    Path, _option("FILE", "The cluster's TOML file.", show_default="three regions on 127.0.0.1")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"globaltables {version('globaltables')}")
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass


@app.command()
def up(
    regions: Annotated[
        str | None,
        _option("NAMES", "Comma-separated.", show_default="us-east-1,eu-west-1,ap-northeast-1"),
    ] = None,
    host: Annotated[str, _option("ADDRESS", "Where the gateway and regions listen.")] = LOOPBACK,
    port: Annotated[int, _option("NUMBER", "The gateway's port; 0 picks free ones.")] = 8000,
    data_dir: Annotated[Path, _option("DIR", "Where data and logs are kept.")] = Path(
        ".globaltables"
    ),
    transport: Annotated[
        str | None, _option("direct|kafka", "How changes travel.", show_default="direct")
    ] = None,
    postgres: Annotated[str | None, _option("DSN", "Use this server, and start none.")] = None,
    kafka: Annotated[str | None, _option("HOST:PORT", "Use this broker, and start none.")] = None,
) -> None:
    """Run a cluster on this machine, until Ctrl-C."""
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from .foreground import run_in_foreground
        from .local.options import Options

        _start_logging("up")
        names = None if regions is None else [name.strip() for name in regions.split(",")]
        run_in_foreground(Options(names, host, port, data_dir, transport, postgres, kafka))


@app.command()
def demo(
    transport: Annotated[str, _option("direct|kafka", "How changes travel.")] = "direct",
) -> None:
    """Show replication, a partition and a conflict on a throwaway cluster."""
    _interrupt_on_signals()
    from .demo import run_demo

    if not run_demo(parse_option("--transport", transport, parse_transport)):
        raise typer.Exit(DOES_NOT_HOLD)


@app.command()
def chaos(
    seed: Annotated[
        int | None,
        _option("NUMBER", "Picks the writes and faults.", min=0, max=MAX_SEED, show_default="any"),
    ] = None,
    duration: Annotated[str, _option("DURATION", "How long each run's faults last.")] = "60s",
    transport: Annotated[str, _option("direct|kafka", "How changes travel.")] = "direct",
    runs: Annotated[int, _option("NUMBER", "Each run takes the next seed.", min=1)] = 1,
    json: AsJson = False,
) -> None:
    """Break a throwaway cluster, and check its promises. Exits 1 unless all runs pass."""
    _interrupt_on_signals()
    from .chaos.runner import run_chaos
    from .chaos.verdicts import Verdict, show_verdict

    first = secrets.randbelow(MAX_SEED) if seed is None else seed
    duration_s = parse_option("--duration", duration, parse_lifetime)
    transport = parse_option("--transport", transport, parse_transport)
    verdicts: list[Verdict] = []
    try:
        for verdict in run_chaos(range(first, first + runs), duration_s, transport):
            verdicts.append(verdict)
            if not json:
                show_verdict(verdict)
    finally:
        if json and verdicts:  # also after Ctrl-C
            display.show_json({"runs": verdicts})
    if any(verdict.result != "pass" for verdict in verdicts):
        raise typer.Exit(DOES_NOT_HOLD)


@app.command()
def serve(
    region: Annotated[str, _option("NAME", "The region that this process belongs to.")],
    config: ConfigFile = DEFAULT_PATH,
    roles: Annotated[str, _option("NAMES", "Comma-separated.")] = "api,publisher,replicator",
    listen: Annotated[
        str | None, _option("HOST:PORT", "Instead of the configured address.")
    ] = None,
) -> None:
    """Run one process of a region, on your own PostgreSQL and Kafka."""
    from ..regions.service import ROLES, Role, serve_region

    wanted: set[Role] = set()
    for role in map(str.strip, roles.split(",")):
        if role not in ROLES:
            raise SetupError(f"--roles cannot hold {role!r}; {suggest(role, ROLES)}")
        wanted.add(role)
    address = None if listen is None else parse_option("--listen", listen, parse_address)
    _run_service(region, config, lambda loaded: serve_region(loaded, region, wanted, address))


@app.command()
def gateway(config: ConfigFile = DEFAULT_PATH) -> None:
    """Run the one endpoint that routes each request to its region."""
    from ..regions.gateway import serve_gateway

    _run_service("gateway", config, serve_gateway)


@app.command()
def status(
    table: TableName = None, endpoint: Endpoint = DEFAULT_ENDPOINT, json: AsJson = False
) -> None:
    """Show the regions, tables and links."""
    _show(Cluster(endpoint).status(table), json, display.show_status)


@app.command()
def wait(
    table: TableName = None,
    timeout: Annotated[str, _option("DURATION", "How long to wait.")] = "30s",
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Wait until all earlier writes are everywhere. Exits 1 on time-out."""
    report = WaitReport(caught_up=True, waiting_for=[])
    try:
        Cluster(endpoint).wait(table, parse_option("--timeout", timeout, parse_seconds))
    except WaitTimeoutError as error:
        report = WaitReport(caught_up=False, waiting_for=error.waiting_for)
    _show(report, json, display.show_wait, holds=report.caught_up)


@app.command()
def verify(
    table: TableName = None,
    repair: Annotated[bool, typer.Option("--repair", help="Mend the keys that diverged.")] = False,
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Check that the replicas hold the same items. Exits 1 if not."""
    report = Cluster(endpoint).verify(table, repair=repair)
    _show(report, json, display.show_verification, holds=report.equal)


@app.command()
def evict(
    region: Annotated[str, typer.Argument(metavar="REGION")],
    table: TableName = None,
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Remove a dead region's replicas by force. Writes that only it had are lost."""
    _show(Cluster(endpoint).evict(region, table), json, display.show_eviction)


@fault.command()
def pause(
    origin: Annotated[str, typer.Argument(metavar="FROM")],
    destination: Annotated[str, typer.Argument(metavar="TO")],
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Hold changes on their way from one region to another."""
    _show(Cluster(endpoint).pause(origin, destination), json, display.show_paused)


@fault.command()
def isolate(
    region: Annotated[str, typer.Argument(metavar="REGION")],
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Pause every link into and out of a region."""
    _show(Cluster(endpoint).isolate(region), json, display.show_paused)


@app.command()
def heal(
    origin: Annotated[
        str | None, typer.Argument(metavar="FROM", help="With TO, names one link.")
    ] = None,
    destination: Annotated[str | None, typer.Argument(metavar="TO")] = None,
    endpoint: Endpoint = DEFAULT_ENDPOINT,
    json: AsJson = False,
) -> None:
    """Clear the faults on one link, or on all."""
    _show(Cluster(endpoint).heal(origin, destination), json, display.show_healed)


def run() -> None:
    try:
        app(prog_name="globaltables")
    except (SetupError, ClusterError, WaitTimeoutError) as error:
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(DOES_NOT_HOLD if isinstance(error, WaitTimeoutError) else CANNOT_RUN)


def _show(
    report: Report, as_json: bool, show: Callable[[Report], None], holds: bool = True
) -> None:
    if as_json:
        display.show_json(report)
    else:
        show(report)
    if not holds:
        raise typer.Exit(DOES_NOT_HOLD)


def _run_service(
    name: str, config: Path, service: Callable[[Config], Coroutine[Any, Any, None]]
) -> None:
    import uvloop

    _start_logging(name)
    uvloop.run(service(load_config(config, os.environ)))


def _start_logging(name: str) -> None:
    line = f"%(asctime)s %(levelname)s {name.replace('%', '%%')}: %(message)s"
    logging.basicConfig(format=line, level=logging.WARNING)
    logging.getLogger("globaltables").setLevel(logging.INFO)
    # It logs each failed retry. The workers report the problem once instead.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def _interrupt_on_signals() -> None:
    """The first signal unwinds the stack, which stops the children. More would cut that short."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signals:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as in nohup
            signal.signal(number, interrupt)

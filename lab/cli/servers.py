"""The commands that run servers."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...dynamodb.account import DEFAULT_ACCOUNT
from ...regions.config.errors import SetupError
from ...regions.config.load import DEFAULT_PATH
from ...regions.config.parsers import (
    LOOPBACK,
    parse_address,
    parse_lifetime,
    parse_option,
    parse_transport,
)
from ...regions.config.suggestions import suggest
from ..display.terminal import show_json
from .common import DOES_NOT_HOLD, AsJson, Parameters, interrupt_on_signals, option

MAX_SEED = 10**9

app = typer.Typer()

ConfigFile = Annotated[
    Path, option("FILE", "The cluster's TOML file.", show_default="three regions on 127.0.0.1")
]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Listen beyond loopback, though anyone may call.")
]


@app.command()
def up(
    regions: Annotated[
        str | None,
        option("NAMES", "Comma-separated.", show_default="us-east-1,eu-west-1,ap-northeast-1"),
    ] = None,
    host: Annotated[str, option("ADDRESS", "Where the gateway and regions listen.")] = LOOPBACK,
    port: Annotated[int, option("NUMBER", "The gateway's port; 0 picks free ones.")] = 8000,
    data_dir: Annotated[Path, option("DIR", "Where data and logs are kept.")] = Path(
        ".globaltables"
    ),
    transport: Annotated[
        str | None, option("direct|kafka", "How changes travel.", show_default="direct")
    ] = None,
    postgres: Annotated[str | None, option("DSN", "Use this server, and start none.")] = None,
    kafka: Annotated[str | None, option("HOST:PORT", "Use this broker, and start none.")] = None,
    lag: Annotated[str | None, option("DURATION", "How late every link is, such as 800ms.")] = None,
    stale_reads: Annotated[
        str | None, option("DURATION", "How stale eventually consistent reads are, such as 50ms.")
    ] = None,
    throttle: Annotated[
        bool, typer.Option("--throttle", help="Enforce every table's capacity.")
    ] = False,
    throttle_speed: Annotated[
        float | None, option("NUMBER", "How much faster burst and controllers run, up to 60.")
    ] = None,
    archive: Annotated[
        str | None,
        option("DIR|s3://BUCKET", "Where backups go.", show_default="in the data folder"),
    ] = None,
    s3_endpoint: Annotated[
        str | None, option("URL", "The S3 store of the archive, exports and imports.")
    ] = None,
    account: Annotated[
        str | None, option("DIGITS", "The account in ARNs.", show_default=DEFAULT_ACCOUNT)
    ] = None,
    principals: Annotated[
        Path | None, option("FILE", "Who may call, and their policies.", show_default="anyone")
    ] = None,
    template: Annotated[
        Path | None, option("PATH", "Deploy this template's tables before the cluster is ready.")
    ] = None,
    parameters: Parameters = None,
    insecure: Insecure = False,
) -> None:
    """Run a cluster on this machine, until Ctrl-C."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from ...regions.telemetry.logs import start_logging
        from ..local.options import Options
        from .up import run_in_foreground

        start_logging("up", "text")
        names = None if regions is None else [name.strip() for name in regions.split(",")]
        options = Options(
            regions=names,
            host=host,
            port=port,
            data_dir=data_dir,
            transport=transport,
            postgres=postgres,
            kafka=kafka,
            lag=lag,
            stale_reads=stale_reads,
            throttle=throttle,
            throttle_speed=throttle_speed,
            archive=archive,
            s3_endpoint=s3_endpoint,
            account=account,
            principals=principals,
            insecure=insecure,
        )
        run_in_foreground(options, template, parameters or ())


@app.command()
def demo(
    transport: Annotated[str, option("direct|kafka", "How changes travel.")] = "direct",
) -> None:
    """Show replication, a partition and a conflict on a throwaway cluster."""
    interrupt_on_signals()
    from .demo import run_demo

    if not run_demo(parse_option("--transport", transport, parse_transport)):
        raise typer.Exit(DOES_NOT_HOLD)


@app.command()
def chaos(
    seed: Annotated[
        int | None,
        option("NUMBER", "Picks the writes and faults.", min=0, max=MAX_SEED, show_default="any"),
    ] = None,
    duration: Annotated[
        str, option("DURATION", "How long each run's faults last, at least.")
    ] = "60s",
    transport: Annotated[str, option("direct|kafka", "How changes travel.")] = "direct",
    runs: Annotated[int, option("NUMBER", "Each run takes the next seed.", min=1)] = 1,
    json: AsJson = False,
) -> None:
    """Break a throwaway cluster, and check both kinds of table. Exits 1 unless all runs pass."""
    interrupt_on_signals()
    from ..chaos.runner import run_chaos
    from ..chaos.verdicts import Verdict, show_verdict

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
            show_json({"runs": verdicts})
    if any(verdict.result != "pass" for verdict in verdicts):
        raise typer.Exit(DOES_NOT_HOLD)


@app.command()
def serve(
    region: Annotated[str, option("NAME", "The region that this process belongs to.")],
    config: ConfigFile = DEFAULT_PATH,
    roles: Annotated[str, option("NAMES", "Comma-separated.")] = "api,publisher,replicator",
    listen: Annotated[str | None, option("HOST:PORT", "Instead of the configured address.")] = None,
    insecure: Insecure = False,
) -> None:
    """Run one process of a region, on your own PostgreSQL and Kafka."""
    from ...regions.region.health import ROLES, Role
    from ...regions.region.service import serve_region
    from ..local.service_process import run_service

    wanted: set[Role] = set()
    for role in map(str.strip, roles.split(",")):
        if role not in ROLES:
            raise SetupError(f"--roles cannot hold {role!r}; {suggest(role, ROLES)}")
        wanted.add(role)
    address = None if listen is None else parse_option("--listen", listen, parse_address)
    run_service(region, config, insecure, lambda it: serve_region(it, region, wanted, address))


@app.command()
def gateway(config: ConfigFile = DEFAULT_PATH, insecure: Insecure = False) -> None:
    """Run the one endpoint that routes each request to its region."""
    from ...regions.gateway.service import serve_gateway
    from ..local.service_process import run_service

    run_service("gateway", config, insecure, serve_gateway)

"""Starts a local cluster: its servers, a process for each region, and the gateway."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...regions.config.errors import SetupError
from ...regions.config.parsers import Address
from ...regions.config.secret_files import read_secrets
from .etcd import REQUEST_FILE, LocalEtcd
from .folder import DataFolder, Memory, as_json, claim_folder
from .kafka import LocalKafka
from .options import Options
from .ports import Ports
from .postgres import LocalPostgres, create_databases, database_dsn, drop_databases, list_databases
from .processes import Child, run_coroutine
from .services import fork_server, service
from .supervisor import supervising

HEALTH_TIMEOUT_S = 1
READY = "Ready. Ctrl-C stops it."  # what `up` prints last, and a container is waited for by


@dataclass(frozen=True)
class LocalCluster:
    data_dir: Path
    endpoint: str
    region_endpoints: dict[str, str]
    kafka: str | None
    children: dict[str, Child]
    token_file: Path | None
    is_new: bool  # no region had data before

    @property
    def token(self) -> str | None:
        return read_secrets(self.token_file)[0] if self.token_file else None


@contextmanager
def launch(
    options: Options, prepare: Callable[[LocalCluster], None] = lambda _: None
) -> Iterator[LocalCluster]:
    """Returns once every region answers. On the way out, stops all that it started.

    `prepare` has the cluster before anyone is told that it is ready.
    """
    with ExitStack() as stack:
        path = options.data_dir or stack.enter_context(_temporary_folder())
        folder = stack.enter_context(claim_folder(path))
        memory = options.applied_to(folder.recall())
        if options.principals is None:
            folder.require_open()
        (folder.path / "cluster.json").unlink(missing_ok=True)  # its presence means ready

        ports = stack.enter_context(Ports())
        gateway = ports.take(options.host, options.port)
        addresses = {
            region: ports.take_or_any(options.host, options.port and options.port + offset)
            for offset, region in enumerate(memory.regions, start=1)
        }
        folder.remember(memory)
        forks = stack.enter_context(fork_server(folder.workspace, options.variables))
        servers, databases, kafka = _start_servers(stack, options, folder, memory, ports)

        token_file = folder.token_file() if options.principals else None
        members = {region: ports.take() for region in memory.etcd_members or memory.regions}
        config = _config(options, memory, gateway, addresses, databases, kafka, token_file, members)
        config_file = folder.write("config.toml", config.encode(), private=True)
        make = partial(service, insecure=options.insecure, forks=forks)
        services = {
            region: make(region, folder.workspace, config_file, options.variables)
            for region in memory.regions
        }
        services["gateway"] = make("gateway", folder.workspace, config_file, {})
        children = {child.name: child for child in (*servers, *services.values())}

        def adopt(started: list[Child]) -> None:
            folder.remember(replace(folder.recall(), etcd_members=tuple(members)))
            children.update((child.name, child) for child in started)

        etcd = LocalEtcd(folder.path, folder.workspace, members)
        stack.enter_context(etcd.on_request(adopt, is_in_use=bool(memory.etcd_members)))
        stack.callback(_stop_together, services.values())
        _start_together(services, {**addresses, "gateway": gateway})

        endpoints = {region: address.url for region, address in addresses.items()}
        is_new = not memory.regions_with_data
        cluster = LocalCluster(
            folder.path, gateway.url, endpoints, kafka, children, token_file, is_new
        )
        prepare(cluster)
        announce = partial(_announce, folder, cluster, services)
        announce()
        stack.enter_context(supervising(children, announce))
        yield cluster


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    path = Path(tempfile.mkdtemp(prefix="globaltables-"))
    keep_logs = False
    try:
        yield path
    except SetupError as error:
        keep_logs = str(path) in str(error)
        raise
    finally:
        for each in (path / "postgres", path / "kafka", path / "etcd") if keep_logs else (path,):
            shutil.rmtree(each, ignore_errors=True)


def _start_servers(
    stack: ExitStack, options: Options, folder: DataFolder, memory: Memory, ports: Ports
) -> tuple[list[Child], dict[str, str], str | None]:
    """Gives the servers that are ours to supervise, each region's database, and the brokers."""
    workspace, kafka, postgres_dsn = folder.workspace, memory.kafka, options.postgres
    starting: list[tuple[Child, Callable[[], bool]]] = []
    if memory.transport == "kafka" and kafka is None:
        broker = LocalKafka(folder.path / "kafka", ports.take(), ports.take(), workspace)
        starting.append((stack.enter_context(broker.running()), broker.answers))
        kafka = str(broker.address)
    if postgres_dsn is None:
        password = memory.postgres_password
        postgres = LocalPostgres(folder.path / "postgres", ports.take(), password, workspace)
        starting.append((stack.enter_context(postgres.running()), postgres.answers))
        postgres_dsn = postgres.dsn
    for server, answers in starting:
        server.wait_until_ready(answers)

    names = {
        region: f"globaltables_{memory.cluster_id}_{region}".replace("-", "_")
        for region in memory.regions
    }
    _provide_databases(postgres_dsn, names, memory)
    folder.remember(replace(memory, regions_with_data=memory.regions))
    if options.data_dir is None:
        stack.callback(_clean_users_servers, options, memory, names.values())
    databases = {region: database_dsn(postgres_dsn, name) for region, name in names.items()}
    return [server for server, _ in starting], databases, kafka


def _provide_databases(server_dsn: str, names: dict[str, str], memory: Memory) -> None:
    existing = list_databases(server_dsn)
    missing = {region: name for region, name in names.items() if name not in existing}
    for region in memory.regions_with_data:
        if region in missing:  # an empty one would pass for the region, with its data gone
            raise SetupError(
                f"the database {missing[region]} of {region} is no longer on its server; "
                "bring it back, or choose another --data-dir, with --archive to restore its tables"
            )
    create_databases(server_dsn, missing.values())


def _clean_users_servers(options: Options, memory: Memory, databases: Iterable[str]) -> None:
    """A temporary cluster leaves nothing on servers that are not its own, if it can reach them."""
    if options.postgres:
        with suppress(SetupError):
            drop_databases(options.postgres, databases)
    if options.kafka:
        from ...streams.kafka import Topic

        with suppress(ConnectionError):
            for region in memory.regions:
                run_coroutine(Topic.of_region(options.kafka, memory.cluster_id, region).delete())


def _config(
    options: Options,
    memory: Memory,
    gateway: Address,
    addresses: dict[str, Address],
    databases: dict[str, str],
    kafka: str | None,
    token_file: Path | None,
    etcd: dict[str, Address],
) -> str:
    def settings(**values: object) -> str:
        return "".join(
            f"{key} = {json.dumps(str(value), ensure_ascii=False)}\n"  # also a TOML string
            for key, value in values.items()
            if value is not None
        )

    sections = [
        "# Written by `globaltables up` at each start.\n"
        + settings(cluster_id=memory.cluster_id, transport=memory.transport)
        + settings(account=memory.account)
        + settings(lag=options.lag, stale_reads=options.stale_reads)
        + settings(throttle="true" if options.throttle else None)
        + settings(throttle_speed=options.throttle_speed)
        + settings(token_file=token_file, etcd_request_file=REQUEST_FILE)
        + settings(principals=options.principals and options.principals.absolute()),
        "[gateway]\n" + settings(listen=gateway),
    ]
    sections += (
        f"[regions.{region}]\n"
        + settings(endpoint=address.url, listen=address, postgres=databases[region], kafka=kafka)
        + settings(archive=memory.archive or "archive", s3_endpoint=memory.s3_endpoint)
        + settings(etcd=etcd.get(region, next(iter(etcd.values()))).url)
        for region, address in addresses.items()
    )
    return "\n".join(sections)


def _start_together(services: dict[str, Child], addresses: dict[str, Address]) -> None:
    for child in services.values():
        child.start()
    for name, child in services.items():
        child.wait_until_ready(partial(_is_healthy, addresses[name]))


def _is_healthy(address: Address) -> bool:
    """Without httpx, whose import would slow the start."""
    connection = HTTPConnection(urlsplit(address.url).netloc, timeout=HEALTH_TIMEOUT_S)
    try:
        with closing(connection):
            connection.request("GET", "/_health")
            response = connection.getresponse()
            return response.status == HTTPStatus.OK and not json.load(response).get("vacant_roles")
    except (OSError, HTTPException):
        return False


def _stop_together(children: Iterable[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.stop()


def _announce(folder: DataFolder, cluster: LocalCluster, services: dict[str, Child]) -> None:
    regions = {
        region: {"endpoint": endpoint, "pid": services[region].pid}
        for region, endpoint in cluster.region_endpoints.items()
    }
    content = {"endpoint": cluster.endpoint, "kafka": cluster.kafka, "regions": regions}
    folder.write("cluster.json", as_json(content))

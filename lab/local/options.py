"""What `up` and `Cluster.start` are asked for, checked before anything starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ...regions.access.principals import read_principals
from ...regions.config import parsers
from ...regions.config.archive import s3_access
from ...regions.config.errors import SetupError
from ...regions.config.exposure import exposed, is_loopback
from ...regions.config.parsers import LOOPBACK, MAX_PORT, MAX_REGIONS, parse_option
from ...regions.config.settings import variable_for
from ...storage.archive.locations import S3_SCHEME
from .folder import Memory


@dataclass(frozen=True)
class Options:
    """No `data_dir` means a temporary one. What the folder remembers is the default."""

    regions: Sequence[str] | None = None
    host: str = LOOPBACK
    port: int = 0
    data_dir: Path | None = None
    transport: str | None = None
    postgres: str | None = None
    kafka: str | None = None
    lag: str | None = None
    stale_reads: str | None = None
    throttle: bool = False
    throttle_speed: float | None = None
    archive: str | None = None
    s3_endpoint: str | None = None
    account: str | None = None
    principals: Path | None = None
    insecure: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)  # for the regions' processes

    def __post_init__(self) -> None:
        if self.regions is not None:
            if isinstance(self.regions, str) or not 1 <= len(self.regions) <= MAX_REGIONS:
                raise SetupError(f"--regions needs a list of 1 to {MAX_REGIONS} names")
            for region in self.regions:
                parse_option("a region's name", region, parsers.parse_name)
                if self.regions.count(region) > 1:
                    raise SetupError(f"--regions has {region} twice; name each once")
        if not 0 <= self.port <= MAX_PORT:
            raise SetupError(f"--port cannot be {self.port}; use 1 to {MAX_PORT}, or 0 for any")
        if not self.host:
            raise SetupError(f"--host cannot be empty; use an address such as {LOOPBACK}")
        self._account_asked_for()
        if self.principals is None and not self.insecure and not is_loopback(self.host):
            raise exposed(self.host, "name who may call with --principals")
        if self.transport is not None:
            parse_option("--transport", self.transport, parsers.parse_transport)
        if self.lag is not None:
            parse_option("--lag", self.lag, parsers.parse_lag)
        if self.stale_reads is not None:
            parse_option("--stale-reads", self.stale_reads, parsers.parse_staleness)
        if self.throttle_speed is not None:
            parse_option("--throttle-speed", str(self.throttle_speed), parsers.parse_speed)
        if self.archive is not None:
            parse_option("--archive", self.archive, parsers.parse_archive)
        if self.s3_endpoint is not None:
            parse_option("--s3-endpoint", self.s3_endpoint, parsers.parse_endpoint)
        if self.postgres is not None:
            parse_option("--postgres", self.postgres, parsers.parse_dsn)
        if self.kafka is not None:
            parse_option("--kafka", self.kafka, parsers.parse_brokers)
            if self.transport == "direct":
                raise SetupError("--transport direct uses no broker; drop it, or drop --kafka")

    def applied_to(self, memory: Memory) -> Memory:
        regions = tuple(self.regions or memory.regions)
        own_postgres = self.postgres is None
        if dropped := [region for region in memory.regions_with_data if region not in regions]:
            raise SetupError(
                f"the cluster in {self.data_dir} also has {', '.join(dropped)}; "
                "add that to --regions, or choose another --data-dir"
            )
        if memory.regions_with_data and memory.own_postgres != own_postgres:
            cure = "drop --postgres" if memory.own_postgres else "name it with --postgres"
            raise SetupError(
                f"the cluster in {self.data_dir} keeps its data in another PostgreSQL server; "
                f"{cure}, or choose another --data-dir"
            )
        memory = replace(memory, account=self._account_asked_for() or memory.account)
        # Only now, as policies are checked against an account that the folder may remember.
        read_principals(self.principals, (), {**os.environ, **self.variables}, memory.account)
        memory = self._with_archive(replace(memory, regions=regions, own_postgres=own_postgres))
        if self.transport or self.kafka:
            return replace(memory, transport=self.transport or "kafka", kafka=self.kafka)
        return memory

    def _account_asked_for(self) -> str | None:
        if self.account is not None:
            return parse_option("--account", str(self.account), parsers.parse_account)
        if (variable := variable_for("account")) in os.environ:
            return parse_option(variable, os.environ[variable].strip(), parsers.parse_account)
        return None

    def _with_archive(self, memory: Memory) -> Memory:
        archive, endpoint = self.archive or memory.archive, self.s3_endpoint or memory.s3_endpoint
        if archive and not archive.startswith(S3_SCHEME):
            archive = str(Path(archive).absolute())
        elif archive and endpoint is None:
            raise SetupError(f"{archive} needs a store; name it with --s3-endpoint")
        if endpoint:
            s3_access(endpoint, os.environ)
        return replace(memory, archive=archive, s3_endpoint=endpoint)

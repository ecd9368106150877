"""The admin API under `/_admin/v1/`. The gateway and each region serve it, for all regions."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..dynamodb.tables import is_table_name
from ..replicator import comparison, eviction, survey
from ..replicator.messages import HealRequest, PauseRequest
from ..replicator.peers import Peers, PeerUnavailableError
from ..replicator.reports import (
    ClusterStatus,
    EvictionReport,
    FaultReport,
    Link,
    Verification,
    WaitReport,
)
from ..replicator.tasks import ask_each
from .config import Config
from .openapi import openapi_document
from .routes import JsonRoute, json_response
from .settings import suggest

Report = TypeVar("Report")

PREFIX = "/_admin/v1"
MAX_WAIT_S = 3600


class TableFilter(Struct, forbid_unknown_fields=True):
    """Without a table, the request is about all of them."""

    table: str | None = None

    def __post_init__(self) -> None:
        if self.table is not None and not is_table_name(self.table):
            raise ValueError("a table's name has 3 to 255 letters, digits, '_', '.' and '-'")


class Wait(TableFilter):
    timeout_s: float = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.timeout_s <= MAX_WAIT_S:
            raise ValueError(f"the timeout must be from 0 to {MAX_WAIT_S} seconds")


class Verify(TableFilter):
    repair: bool = False


class Evict(TableFilter, kw_only=True):
    region: str


class Pause(Struct, forbid_unknown_fields=True):
    origin: str
    destination: str


class Isolate(Struct, forbid_unknown_fields=True):
    region: str


class Heal(Struct, forbid_unknown_fields=True):
    """Names one link, or nothing to heal them all."""

    origin: str | None = None
    destination: str | None = None


class AdminApi:
    def __init__(self, config: Config, peers: Peers) -> None:
        self._config = config
        self._peers = peers

    def routes(self) -> list[Route]:
        described = [
            JsonRoute("GET", f"{PREFIX}/status", self.status),
            JsonRoute("POST", f"{PREFIX}/wait", self.wait),
            JsonRoute("POST", f"{PREFIX}/verify", self.verify),
            JsonRoute("POST", f"{PREFIX}/evict", self.evict),
            JsonRoute("POST", f"{PREFIX}/faults/pause", self.pause),
            JsonRoute("POST", f"{PREFIX}/faults/isolate", self.isolate),
            JsonRoute("POST", f"{PREFIX}/heal", self.heal),
        ]

        async def openapi(_: Request) -> Response:
            return json_response(openapi_document(described))

        return [
            *(each.route(_refuse_other_sites) for each in described),
            Route(f"{PREFIX}/openapi.json", openapi),
        ]

    async def status(self, request: TableFilter) -> ClusterStatus:
        """The regions, their tables, and each link's backlog and counters."""
        config = self._config
        return await _of_known_table(
            survey.cluster_status(self._peers, config.cluster_id, config.transport, request.table)
        )

    async def wait(self, request: Wait) -> WaitReport:
        """Answers once all earlier writes are in every replica, or when time runs out."""
        return await _of_known_table(
            survey.wait_until_caught_up(self._peers, request.table, request.timeout_s)
        )

    async def verify(self, request: Verify) -> Verification:
        """Compares the items that the replicas hold now. With `repair`, mends what has diverged."""
        verifying = comparison.verify(self._peers, request.table, repair=request.repair)
        return await _of_known_table(verifying)

    async def evict(self, request: Evict) -> EvictionReport:
        """Removes a dead region's replicas by force. Writes that only it had are lost."""
        self._require_region(request.region)
        try:
            return await eviction.evict(self._peers, request.region, request.table)
        except eviction.EvictionRefusedError as error:
            raise HTTPException(409, str(error)) from None

    async def pause(self, request: Pause) -> FaultReport:
        """Holds changes on their way from one region to another, until healed."""
        return await self._pause([self._link(request.origin, request.destination)])

    async def isolate(self, request: Isolate) -> FaultReport:
        """Pauses every link into and out of a region. It still takes reads and writes."""
        self._require_region(request.region)
        return await self._pause(
            link for link in self._all_links() if request.region in (link.origin, link.destination)
        )

    async def heal(self, request: Heal) -> FaultReport:
        """Clears the faults on one link, or on all."""
        if request.origin is None and request.destination is None:
            links = self._all_links()
        elif request.origin is None or request.destination is None:
            raise HTTPException(400, "name both ends of a link, or neither to heal all links")
        else:
            links = [self._link(request.origin, request.destination)]
        destinations = {link.destination for link in links}
        await _reach_all(
            self._peers[destination].call("heal", HealRequest(request.origin), bool)
            for destination in destinations
        )
        return FaultReport(links)

    async def _pause(self, links: Iterable[Link]) -> FaultReport:
        links = list(links)
        await _reach_all(
            self._peers[link.destination].call("pause", PauseRequest(link.origin), bool)
            for link in links
        )
        return FaultReport(links)

    def _all_links(self) -> list[Link]:
        return [Link(a, b) for a in self._peers for b in self._peers if a != b]

    def _link(self, origin: str, destination: str) -> Link:
        self._require_region(origin)
        self._require_region(destination)
        if origin == destination:
            raise HTTPException(400, f"{origin} has no link to itself; name two regions")
        return Link(origin, destination)

    def _require_region(self, name: str) -> None:
        if name not in self._peers:
            raise HTTPException(404, f"there is no region {name!r}; {suggest(name, self._peers)}")


async def _reach_all(calls: Iterable[Awaitable[bool]]) -> None:
    """A link's faults are kept by the region it leads into, so that region must answer."""
    answers, errors = await ask_each(dict(enumerate(calls)))
    if errors:
        reasons = "; ".join(sorted({str(error) for error in errors.values()}))
        done = "the links into other regions were changed; " if answers else ""
        raise PeerUnavailableError(f"{reasons}; {done}repeat this when it is back")


async def _of_known_table(report: Awaitable[Report]) -> Report:
    try:
        return await report
    except survey.UnknownTableError as error:
        raise HTTPException(404, str(error)) from None


def _refuse_other_sites(http: Request) -> None:
    """Or any web page could pause a link through its visitor's browser."""
    origin = http.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != http.headers.get("host"):
        raise HTTPException(403, "the admin API does not answer pages from other sites")

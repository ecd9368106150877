"""The cluster seen from outside: every region's status, put together."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations

from ..storage.conditions import Conditions
from ..storage.receipts import receipts_in
from ..storage.settings import newer_versions
from ..storage.stability import is_level
from ..storage.status import RegionStatus, ReplicaStatus
from ..storage.tables import ROLLED_BACK, Members, State, is_stranded, merge_members, region_of
from ..streams.feed import Cursor
from .backlog import backlogs_of
from .messages import CommitTimesRequest, StatusRequest
from .peers import Peer, PeerError, Peers, PeerUnavailableError
from .reports import (
    AppliedCounts,
    ClusterStatus,
    LinkReport,
    RegionReport,
    ReplicaReport,
    TableReport,
    WaitReport,
)
from .tasks import ask_each

STATUS_TIMEOUT_S = 3.0
FIRST_POLL_S = 0.005
MAX_POLL_S = 0.1
MAX_REST_S = 1.0

_LOST = "this region's database has lost its replica; delete the replica, and add it again"
_STRANDED = "this replica is stranded, as no other knows it; evict it, and add it again"


class UnknownTableError(Exception):
    def __init__(self, name: str | None) -> None:
        super().__init__(f"no region has a table called {name!r}")
        self.name = name


@dataclass
class SurveyedTable:
    name: str
    members: Members = field(default_factory=dict)  # all that its replicas know together
    statuses: dict[str, ReplicaStatus] = field(default_factory=dict)  # of those that answered

    @property
    def replicas(self) -> Members:
        return {each: state for each, state in self.members.items() if not state.is_gone}

    def is_stranded(self, replica: str) -> bool:
        ours, others = self.statuses[replica], self.statuses.keys() - {replica}
        return bool(others) and all(
            is_stranded(replica, ours.members, self.statuses[other].members) for other in others
        )

    def pending(self, origin: str | None = None, destination: str | None = None) -> int:
        return sum(
            receiver.lacks(sender)
            for sender, receiver in permutations(self.statuses.values(), 2)
            if origin in (None, region_of(sender.replica))
            and destination in (None, region_of(receiver.replica))
        )


@dataclass
class Survey:
    regions: dict[str, RegionStatus]
    errors: dict[str, PeerError]
    tables: dict[str, SurveyedTable]  # by table id

    def why_silent(self, replica: str) -> str:
        region = region_of(replica)
        return str(self.errors.get(region) or f"{region} does not have its replica")


async def take_survey(peers: Peers, table_name: str | None) -> Survey:
    request = StatusRequest(table_name)
    regions, errors = await ask_each(
        {
            name: peer.call("status", request, RegionStatus, STATUS_TIMEOUT_S)
            for name, peer in peers.items()
        }
    )
    tables: dict[str, SurveyedTable] = {}
    for region in regions.values():
        for status in region.replicas:
            table = tables.setdefault(status.table_id, SurveyedTable(status.name))
            table.members = merge_members(table.members, status.members)
            table.statuses[status.replica] = status
    # An evicted replica that has yet to hear of it counts for nothing.
    for table in tables.values():
        table.statuses = {
            key: each for key, each in table.statuses.items() if key in table.replicas
        }
    return Survey(regions, errors, tables)


def require_table(survey: Survey, table_name: str | None) -> None:
    """What was found is the whole answer only if the silent regions can hide none of it."""
    # Two are enough to share a table that no other region knows of.
    may_hide_any = len(survey.errors) >= 2 or not survey.regions
    if survey.errors and (not survey.tables if table_name else may_hide_any):
        raise PeerUnavailableError("; ".join(map(str, survey.errors.values())))
    if table_name and not survey.tables:
        raise UnknownTableError(table_name)


async def cluster_status(
    peers: Peers, survey: Survey, cluster_id: str, transport: str
) -> ClusterStatus:
    regions = [
        RegionReport(name, peer.endpoint, name in survey.regions, _problems(survey, name))
        for name, peer in peers.items()
    ]
    tables = sorted(map(_table_report, survey.tables.values()), key=lambda table: table.name)
    lags, _ = await ask_each({name: _lags_from(survey, peers[name]) for name in survey.regions})
    links = [
        _link_report(survey, origin, destination, lags.get(origin))
        for origin, destination in permutations(peers, 2)
        if destination in survey.regions
    ]
    faults = [fault for region in survey.regions.values() for fault in region.faults]
    return ClusterStatus(cluster_id, transport, regions, tables, links, faults)


async def wait_until_caught_up(
    peers: Peers, table_name: str | None, timeout_s: float
) -> WaitReport:
    """Writes made after a replica was first asked are not waited for, so load cannot starve it."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout_s
    targets: dict[str, ReplicaStatus] = {}
    poll_s = FIRST_POLL_S
    while True:
        asked_at = loop.time()
        survey = await take_survey(peers, table_name)
        try:
            require_table(survey, table_name)
            missing = list(dict.fromkeys(_missing(survey, targets)))
        except PeerError as error:
            missing = [str(error)]
        if not missing:
            return WaitReport(caught_up=True, waiting_for=[])
        if loop.time() >= deadline:
            causes = [
                f"{name}: {text}" for name in survey.regions for text in _problems(survey, name)
            ]
            return WaitReport(caught_up=False, waiting_for=missing + causes)
        # Among many tables a survey is slow, and must leave the regions time to catch up.
        rest_s = max(poll_s, min(loop.time() - asked_at, MAX_REST_S))
        await asyncio.sleep(min(rest_s, deadline - loop.time()))
        poll_s = min(2 * poll_s, MAX_POLL_S)


def _missing(survey: Survey, targets: dict[str, ReplicaStatus]) -> Iterator[str]:
    for table in survey.tables.values():
        for replica, state in table.replicas.items():
            if replica not in table.statuses:
                yield f"{table.name}: {survey.why_silent(replica)}"
            elif state is State.JOINING:
                faults = survey.regions[region_of(replica)].faults
                paused = any(f.kind == "pause" and f.table in (None, table.name) for f in faults)
                yield (
                    f"{table.name}: {region_of(replica)} is still joining"
                    f"{' (a link into it is paused)' if paused else ''}"
                )
            elif state is State.ROLLED_BACK:
                yield f"{table.name}: {region_of(replica)} was rolled back"
        if not is_level(table.statuses.values()):
            yield f"{table.name}: the replicas are not yet level on a departed one's writes"
        for status in table.statuses.values():
            for name in status.unbuilt_indexes:
                yield f"{table.name}: {region_of(status.replica)} is still building index {name}"
        for sender, receiver in permutations(table.statuses.values(), 2):
            origin, destination = region_of(sender.replica), region_of(receiver.replica)
            target = targets.setdefault(sender.replica, sender)
            if receiver.versions is not None and newer_versions(
                target.versions or {}, receiver.versions
            ):
                yield f"{table.name}: {destination} lacks settings from {origin}"
            if count := receiver.lacks(target):
                paused = Conditions(survey.regions[destination].faults).is_paused(
                    origin, table.name
                )
                yield (
                    f"{table.name}: {destination} lacks {count} "
                    f"{'write' if count == 1 else 'writes'} from {origin}"
                    f"{' (the link is paused)' if paused else ''}"
                )


def _problems(survey: Survey, region: str) -> list[str]:
    if region in survey.errors:
        return [str(survey.errors[region])]
    of_tables = [
        f"table {table.name}: {trouble}"
        for table in survey.tables.values()
        for replica in table.replicas
        if region_of(replica) == region and (trouble := _trouble(table, replica))
    ]
    workers_by_message: defaultdict[str, list[str]] = defaultdict(list)
    for worker, message in survey.regions[region].problems.items():
        workers_by_message[message].append(worker)
    return of_tables + [f"{', '.join(names)}: {text}" for text, names in workers_by_message.items()]


def _trouble(table: SurveyedTable, replica: str) -> str | None:
    if replica not in table.statuses:
        is_lost = table.members[replica] in (State.ACTIVE, State.ROLLED_BACK)
        return _LOST if is_lost else None
    if table.members[replica] is State.ROLLED_BACK:
        return ROLLED_BACK
    return _STRANDED if table.is_stranded(replica) else None


def _table_report(table: SurveyedTable) -> TableReport:
    def item_count(replica: str) -> int | None:
        status = table.statuses.get(replica)
        return sum(shard.item_count for shard in status.shards) if status else None

    def progress_percent(replica: str) -> int | None:
        copied, most = item_count(replica), max(item_count(each) or 0 for each in table.replicas)
        if table.replicas[replica] is not State.JOINING or copied is None:
            return None
        return min(99, 100 * copied // max(most, 1))

    return TableReport(
        table.name,
        [
            ReplicaReport(region_of(replica), state, item_count(replica), progress_percent(replica))
            for replica, state in table.replicas.items()
        ],
    )


async def _lags_from(survey: Survey, origin: Peer) -> dict[str, float]:
    """By destination, the worst of its tables."""

    async def commit_times(cursors: list[Cursor]) -> list[int | None]:
        request = CommitTimesRequest(cursors)
        return await origin.call("commit-times", request, list[int | None], STATUS_TIMEOUT_S)

    regions = survey.regions
    receipts = (each for status in regions.values() for each in receipts_in(status))
    backlogs = await backlogs_of(regions[origin.region], receipts, commit_times)
    return {each.destination: each.lag_s for each in sorted(backlogs, key=lambda it: it.lag_s)}


def _link_report(
    survey: Survey, origin: str, destination: str, lags: dict[str, float] | None
) -> LinkReport:
    receiver = survey.regions[destination]
    counters = receiver.counters.get(origin, {})
    pending = sum(table.pending(origin, destination) for table in survey.tables.values())
    return LinkReport(
        origin,
        destination,
        paused=origin in receiver.paused_origins,
        pending=pending if origin in survey.regions else None,
        applied=AppliedCounts(*(counters.get(way, 0) for way in AppliedCounts.__struct_fields__)),
        duplicates=counters.get("duplicates", 0),
        conflicts=counters.get("conflicts", 0),
        undecodable=counters.get("undecodable", 0),
        lag_s=None if lags is None else lags.get(destination, 0.0),
    )

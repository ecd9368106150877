"""Compares replicas by digests: first of buckets, then of the items in the buckets that differ."""

from typing import Any

import msgspec

from ..storage.digests import MAX_ITEM_DIGESTS, BucketDigest, ItemDigest
from ..storage.tables import region_of
from .messages import BucketDigestsRequest, ItemDigestsRequest
from .peers import Peers, PeerUnavailableError
from .reports import TableComparison, Verification
from .survey import SurveyedTable, require_table, take_survey
from .tasks import gather_all

MAX_REPORTED_KEYS = 20
DIGEST_TIMEOUT_S = 120.0


async def verify(peers: Peers, table_name: str | None) -> Verification:
    survey = await take_survey(peers, table_name)
    require_table(survey, table_name)
    tables = sorted(survey.tables.values(), key=lambda table: table.name)
    for table in tables:
        for replica in table.replicas.keys() - table.statuses.keys():
            raise PeerUnavailableError(f"cannot compare {table.name}: {survey.why_silent(replica)}")
    comparisons = [await _compare(peers, table) for table in tables]
    return Verification(all(each.equal for each in comparisons), comparisons)


async def _compare(peers: Peers, table: SurveyedTable) -> TableComparison:
    replicas = list(table.statuses)
    digests = await gather_all(
        peers[region_of(replica)].call(
            "bucket-digests",
            BucketDigestsRequest(replica),
            dict[int, BucketDigest],
            DIGEST_TIMEOUT_S,
        )
        for replica in replicas
    )
    differing_buckets = [
        bucket
        for bucket in sorted(set[int]().union(*digests))
        if len({of_replica.get(bucket) for of_replica in digests}) > 1
    ]
    keys: list[dict[str, Any]] = []
    for bucket in differing_buckets[:MAX_REPORTED_KEYS]:
        keys += await _differing_keys(peers, replicas, bucket)
    item_counts = {
        region_of(replica): sum(bucket.item_count for bucket in of_replica.values())
        for replica, of_replica in zip(replicas, digests, strict=True)
    }
    return TableComparison(
        table.name, not differing_buckets, item_counts, table.pending(), keys[:MAX_REPORTED_KEYS]
    )


async def _differing_keys(peers: Peers, replicas: list[str], bucket: int) -> list[dict[str, Any]]:
    listings = await gather_all(
        peers[region_of(replica)].call(
            "item-digests", ItemDigestsRequest(replica, bucket), list[ItemDigest], DIGEST_TIMEOUT_S
        )
        for replica in replicas
    )
    # Beyond the end of a listing that was cut off, absence means nothing.
    cut_at = [listing[-1].position for listing in listings if len(listing) == MAX_ITEM_DIGESTS]
    keys = {item.position: item.key for listing in listings for item in listing}
    digests = [{item.position: item.digest for item in listing} for listing in listings]
    differing = [
        position
        for position in sorted(keys)
        if all(position <= end for end in cut_at)
        and len({of_replica.get(position) for of_replica in digests}) > 1
    ]
    return [msgspec.json.decode(keys[position]) for position in differing[:MAX_REPORTED_KEYS]]

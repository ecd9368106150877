"""Writes rows in batches, without letting an entity's events overtake each other in a partition."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from .tables import Row

MAX_BATCH_ROWS = 25  # DynamoDB's limit
MAX_BATCH_ATTEMPTS = 8
FIRST_BACKOFF_S = 0.025


class UnprocessedError(Exception):
    """Some rows are written, and some are not. It is safe to write them all again."""


def write_rows(table: Any, rows: Sequence[Row]) -> None:
    for batch in _batches(rows):
        _write_batch(table, batch)


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """A batch has no order within it, so rows whose order matters go in one batch after another."""
    lanes: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["sequence-nr"]):
        lanes[row["pkey"], row["persistence-id"]].append(row)
    for heads in zip_longest(*lanes.values()):
        abreast = [row for row in heads if row]
        for start in range(0, len(abreast), MAX_BATCH_ROWS):
            yield abreast[start : start + MAX_BATCH_ROWS]


def _write_batch(table: Any, batch: list[Row]) -> None:
    pending = {table.name: [{"PutRequest": {"Item": row}} for row in batch]}
    for attempt in range(MAX_BATCH_ATTEMPTS):
        if attempt:
            time.sleep(random.uniform(0, FIRST_BACKOFF_S * 2**attempt))
        pending = table.meta.client.batch_write_item(RequestItems=pending)["UnprocessedItems"]
        if not pending:
            return
    raise UnprocessedError(
        f"{table.name} left {len(pending[table.name])} of a batch's {len(batch)} rows "
        f"unprocessed after {MAX_BATCH_ATTEMPTS} attempts"
    )

"""Writers in all regions on shared keys, while each region in turn gets `kill -9`.

Each write is a put that returns the item it replaced. So the clients' own history says which writes
were overwritten, and the conflict records must account for every other one that is gone.
"""

import json
import os
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from botocore.exceptions import BotoCoreError, ClientError

from support import REGIONS
from support.deployment import is_healthy
from support.running import item
from support.waiting import eventually

SHARED_KEYS = 8
WRITERS_PER_REGION = 2
WRITES_BETWEEN_KILLS = 60


class Workload:
    def __init__(self, running, table):
        self.clients = {region: running[region] for region in REGIONS}
        self.table = table
        self.stopping = threading.Event()
        self.acknowledged = {}  # value -> (region, key, the value that it replaced)
        self.uncertain = set()

    def write(self, region, writer):
        chance = random.Random(f"{region} {writer}")
        for number in range(10**9):
            if self.stopping.is_set():
                return
            value = f"{region} {writer} {number}"
            # A key that is written only once can hide no loss behind a later write.
            key = value if number % 3 == 0 else str(chance.randrange(SHARED_KEYS))
            try:
                reply = self.clients[region].put_item(
                    TableName=self.table, Item=item(key, v=value), ReturnValues="ALL_OLD"
                )
            except (ClientError, BotoCoreError):
                self.uncertain.add(value)
                self.stopping.wait(0.05)
            else:
                replaced = reply.get("Attributes", {}).get("v", {}).get("S")
                self.acknowledged[value] = (region, key, replaced)

    def counts(self):
        return Counter(region for region, _, _ in list(self.acknowledged.values()))

    def let_run(self, regions):
        before = self.counts()
        eventually(
            lambda: all(self.counts()[r] >= before[r] + WRITES_BETWEEN_KILLS for r in regions)
        )


def values(rows):
    return {json.loads(row[0])["v"]["S"] for row in rows if row[0]}


def test_no_acknowledged_write_is_lost(either):
    table = either.global_table()
    workload = Workload(either, table)
    with ThreadPoolExecutor(len(REGIONS) * WRITERS_PER_REGION) as pool:
        writers = [
            pool.submit(workload.write, region, writer)
            for region in REGIONS
            for writer in range(WRITERS_PER_REGION)
        ]
        try:
            for region in REGIONS:
                workload.let_run(REGIONS)
                pid = either.pid(region)
                os.kill(pid, signal.SIGKILL)
                eventually(lambda r=region, killed=pid: either.pid(r) != killed)
                eventually(lambda r=region: is_healthy(either.config.endpoints[r]))
            workload.let_run(REGIONS)
        finally:
            workload.stopping.set()
    for writer in writers:
        writer.result()
    either.wait()

    first, *others = (either.scan(region, table) for region in REGIONS)
    assert others == [first, first]
    assert either.cluster.verify(table).equal

    def in_any_region(column, source, condition, *arguments):
        query = f"SELECT {column} FROM {source} JOIN tables USING (local_id) WHERE name = $1"
        return set().union(
            *(values(either.sql(r, f"{query} AND {condition}", table, *arguments)) for r in REGIONS)
        )

    final = {each["v"]["S"] for each in first}
    overwritten = {replaced for _, _, replaced in workload.acknowledged.values()}
    beaten = in_any_region("loser_image", "conflicts", "loser_timestamp_us <= winner_timestamp_us")
    # A write whose reply was lost may have committed, and only the log knows what it replaced.
    overwritten |= in_any_region(
        "old_image",
        "changes",
        """own AND substring(convert_from(new_image, 'UTF8') FROM '"v":{"S":"(.*?)"') = ANY ($2)""",
        list(workload.uncertain),
    )
    assert workload.acknowledged.keys() - final - overwritten - beaten == set()
    assert {value for value, (_, key, _) in workload.acknowledged.items() if key == value} <= final
    assert final.isdisjoint(overwritten | beaten)
    assert final <= workload.acknowledged.keys() | workload.uncertain

    assert beaten, "the run had no conflict, so it proves little"
    for link in either.cluster.status(table).links:
        written = either.sql(
            link.origin,
            "SELECT sum(head) FROM shards JOIN tables USING (local_id) WHERE name = $1",
            table,
        )[0][0]
        assert getattr(link.applied, either.way) == written >= workload.counts()[link.origin]

"""Backing up and restoring 1,000,000 items, beside 100,000."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import count

from .calls import HOME, BenchmarkError, Client, create_table, fill, numbered_items
from .growth import peak_memory
from .results import Plan, Result, in_turns, slowing
from .servers import ours

SIZES = {"few": 100_000, "many": 1_000_000}
POLL_S = 0.05


def backups(plan: Plan) -> Iterator[Result]:
    arns, copies = {}, count()

    def back_up_us(name: str) -> float:
        call, started = Client(endpoints[name]), time.perf_counter()
        backup = call("CreateBackup", TableName=name, BackupName=name)["BackupDetails"]
        arns[name] = backup["BackupArn"]
        while backup["BackupStatus"] != "AVAILABLE":
            time.sleep(POLL_S)
            described = call("DescribeBackup", BackupArn=arns[name])
            backup = described["BackupDescription"]["BackupDetails"]
        return 1e6 * (time.perf_counter() - started) / SIZES[name]

    def restore_us(name: str) -> float:
        call, started, copy = Client(endpoints[name]), time.perf_counter(), f"copy-{next(copies)}"
        call("RestoreTableFromBackup", BackupArn=arns[name], TargetTableName=copy)
        while (table := call("DescribeTable", TableName=copy)["Table"])["TableStatus"] != "ACTIVE":
            time.sleep(POLL_S)
        if table["ItemCount"] != SIZES[name]:
            raise BenchmarkError(f"{table['ItemCount']} of {SIZES[name]} items were restored")
        return 1e6 * (time.perf_counter() - started) / SIZES[name]

    with ours(regions=[HOME]) as few, ours(regions=[HOME]) as many:
        endpoints = {"few": few.region_endpoints[HOME], "many": many.region_endpoints[HOME]}
        for name, size in SIZES.items():
            create_table(endpoints[name], name)
            fill(endpoints[name], name, numbered_items(size))
        for work, measure in (("Backing up", back_up_us), ("Restoring", restore_us)):
            times = in_turns(plan.rounds, {name: partial(measure, name) for name in SIZES})
            yield slowing(f"{work} 1,000,000 items, for each", "100,000", times)
        yield peak_memory("1,000,000 items backed up and restored", many)

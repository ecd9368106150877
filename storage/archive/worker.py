"""Sees every job through. Each has a task, so that one that is stuck holds up no other."""

import asyncio
import logging
from functools import partial
from weakref import WeakValueDictionary

from ..postgres import workers
from ..postgres.workers import Healthy, keep_each_running
from ..store import Store
from .backups import back_up
from .exports import export
from .imports import import_table, shortfall_of
from .jobs import RECORD_LIFETIME_US, Failure, Job, Jobs
from .locations import Archive
from .manifests import Shelf
from .objects import BadFileError, FilesLostError
from .point_in_time import HistoryWriter
from .restores import restore
from .table_fill import DELETED, Filler, TableDeletedError

MAX_JOBS_AT_ONCE = 2
"""Of the histories, and again of the rest. Each holds a file or two in memory."""
WATCHER = "archive"
REMOVAL_POLL_S = 1
REST_S = 0.1  # most changes to the catalog bring no job, and they come in bursts

_logger = logging.getLogger(__name__)


def worker_name(kind: str, table_name: str) -> str:
    return f"{kind} of {table_name}"


class ArchiveWorker:
    def __init__(self, store: Store, archive: Archive) -> None:
        self._store = store
        self._archive = archive
        self._jobs = Jobs(store)
        self._history_writers: WeakValueDictionary[str, HistoryWriter] = WeakValueDictionary()
        self._history_turns = asyncio.Semaphore(MAX_JOBS_AT_ONCE)
        self._other_turns = asyncio.Semaphore(MAX_JOBS_AT_ONCE)

    async def run(self, healthy: Healthy) -> None:
        async def find() -> dict[object, workers.Job]:
            found: dict[object, workers.Job] = {
                job_id: workers.Job(worker_name(kind, table), partial(self.work_on, job_id))
                for job_id, kind, table in await self._jobs.needing_work()
            }
            return found and {**found, WATCHER: workers.Job(WATCHER, self._watch)}

        await keep_each_running(self._store.database, self._store.signals, find, healthy, REST_S)

    async def work_on(self, job_id: str, healthy: Healthy) -> None:
        if (job := await self._jobs.with_id(job_id)) is None:
            return
        if job.status != "running":
            if job.status == "removing" or (job.expires_at_us or 2**63) < self._store.clock_us():
                await self._remove(job)
        elif job.kind == "history":
            await self._keep_history(job, healthy)
        else:
            async with self._other_turns:
                await self._carry_out(job, healthy)

    def history_writer(self, job: Job) -> HistoryWriter:
        if (found := self._history_writers.get(job.id)) is None:
            found = self._history_writers[job.id] = HistoryWriter(self._store, self._archive, job)
        return found

    async def _watch(self, healthy: Healthy) -> None:
        """So that an archive is seen to be out of reach before there is anything to put in it."""
        # No table can have this name.
        name = f"{self._store.cluster_id}/{self._store.region}/@reachable"
        while await self._jobs.needing_work():
            await asyncio.to_thread(lambda: self._archive.objects.put(name, b""))
            healthy()
            await asyncio.sleep(self._archive.interval_s)

    async def _keep_history(self, job: Job, healthy: Healthy) -> None:
        history_writer, clock, due_at = (
            self.history_writer(job),
            asyncio.get_running_loop().time,
            0.0,
        )
        with self._store.signals.watch("catalog") as watch:
            while (latest := await self._jobs.with_id(job.id)) and latest.status == "running":
                if is_due := clock() >= due_at:
                    due_at = clock() + self._archive.interval_s
                async with self._history_turns:
                    has_more = await history_writer.step(with_log=is_due)
                healthy()
                if not has_more:
                    await watch.wait(due_at - clock())

    async def _carry_out(self, job: Job, healthy: Healthy) -> None:
        if job.kind == "backup":
            return await back_up(self._store, self._archive, job, healthy)
        source = job.source and await self._jobs.with_id(job.source.split("/")[-2])
        if source and source.kind == "history":
            try:
                await self.history_writer(source).reach(job.order["at_us"])
            except FilesLostError as error:
                failure = Failure("InvalidFile", str(error))
                job = await self._jobs.save(job, job.progress, failure=failure)
        if job.kind == "export" and job.failure:
            await self._jobs.end(job, RECORD_LIFETIME_US)
            return None
        if job.kind == "export":
            return await export(self._store, self._archive, job, healthy)
        return await self._fill(Filler(self._store, job), healthy)

    async def _fill(self, filler: Filler, healthy: Healthy) -> None:
        job, table = filler.job, await filler.table()
        try:
            if table.is_unfilled and job.failure:
                await filler.fail(job.failure)
            elif table.is_unfilled and table.state.is_gone:
                raise TableDeletedError
            elif table.is_unfilled:
                fill = restore if job.kind == "restore" else import_table
                await fill(filler, self._archive, healthy)
            else:  # a crash came between the table's last step and the job's
                await filler.finish(shortfall_of(job) if job.kind == "import" else None)
        except TableDeletedError:
            await filler.fail(DELETED)
        except BadFileError as error:
            _logger.error("the %s of %s failed: %s", job.kind, job.table_name, error)
            await filler.fail(Failure(error.code, str(error)))

    async def _remove(self, job: Job) -> None:
        folder = self._jobs.folder_of(job)
        while await self._jobs.is_read(folder):  # noqa: ASYNC110
            await asyncio.sleep(REMOVAL_POLL_S)
        if job.kind == "history":
            await self.history_writer(job).remove()
        elif job.kind == "backup":
            await self._jobs.save(job, job.progress)  # lets the log go, whatever comes next
            await asyncio.to_thread(Shelf(self._archive.objects, folder).remove)
        await self._jobs.forget(job)

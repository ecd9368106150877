"""Child processes that never outlive this one."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from ...regions.config.errors import SetupError

Result = TypeVar("Result")

STOP_GRACE_S = 8
START_TIMEOUT_S = 120
READY_POLL_S = 0.01
MAX_LOG_TAIL_BYTES = 4096

_TETHER = Path(__file__).with_name("tether.py")


@dataclass(frozen=True)
class Workspace:
    logs: Path
    held_descriptors: tuple[int, ...] = ()  # open files that each child holds while it lives
    ready_file: Path | None = None  # removed as soon as the children are to stop


class Tether(Protocol):
    """Our end of a running `tether.py`."""

    def read_pid(self) -> int:
        """The server's, or 0 if it could not be run."""
        ...

    def status(self) -> int | None:
        """None while it runs."""
        ...

    def wait(self) -> int: ...

    def let_go(self) -> None: ...


class _SpawnedTether:
    def __init__(self, plan: dict[str, Any], **options: Any) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", _TETHER, json.dumps(plan)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for us; we then stop the children in order
            **options,
        )

    def read_pid(self) -> int:
        assert self._process.stdout
        with self._process.stdout as report:
            return int(report.readline() or 0)

    def status(self) -> int | None:
        return self._process.poll()

    def wait(self) -> int:
        return self._process.wait()

    def let_go(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.terminate()  # a fork of this process may hold the pipe open


@dataclass
class Child:
    name: str
    workspace: Workspace
    command: Sequence[str | Path]
    environment: Mapping[str, str] | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    options: Mapping[str, Any] = field(default_factory=dict)  # more arguments for Popen
    pid: int = field(default=0, init=False)
    _log_start: int = field(default=0, init=False)
    _tether: Tether | None = field(default=None, init=False)

    def __enter__(self) -> "Child":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> Path:
        return self.workspace.logs / f"{self.name}.log"

    @property
    def is_running(self) -> bool:
        return self._tether is not None and self._tether.status() is None

    def start(self) -> None:
        self.stop()
        plan = {
            "command": [str(word) for word in self.command],
            "stop_signal": self.stop_signal,
            "grace_s": STOP_GRACE_S,
            "options": self.options,
            "ready_file": self.workspace.ready_file and str(self.workspace.ready_file),
        }
        self.workspace.logs.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._start(plan, log)

    def _start(self, plan: dict[str, Any], log: IO[bytes]) -> None:
        descriptors = (*self.workspace.held_descriptors, *self.options.get("pass_fds", ()))
        self._tether = _SpawnedTether(plan, stderr=log, env=self.environment, pass_fds=descriptors)
        self.pid = self._tether.read_pid()

    def ask_to_stop(self) -> None:
        if self._tether:
            self._tether.let_go()

    def stop(self) -> None:
        self.ask_to_stop()
        if self._tether:
            self._tether.wait()

    def run_to_end(self) -> None:
        with self:
            if self.wait() != 0:
                raise self._failure("failed")

    def wait(self) -> int:
        """Gives its exit status."""
        assert self._tether
        return self._tether.wait()

    def last_lines(self) -> list[str]:
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - MAX_LOG_TAIL_BYTES))
            return log.read().decode(errors="replace").splitlines()

    def wait_until_ready(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not is_ready():
            if not self.is_running:
                raise self._failure("did not start")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_TIMEOUT_S} seconds")
            time.sleep(READY_POLL_S)

    def cause_of_end(self) -> str:
        status = (self._tether.status() or 0) if self._tether else 0
        return f"signal {status - 128}" if status > 128 else self._last_words()

    def _failure(self, what_happened: str) -> SetupError:
        return SetupError(f"{self.name} {what_happened}: {self._last_words()}; see {self.log}")

    def _last_words(self) -> str:
        try:
            lines = self.last_lines()
        except OSError:
            return "its log is gone"
        telling = [line for line in lines if "error" in line.lower() or "FATAL" in line]
        return _message_in((telling or lines or ["it said nothing"])[-1].strip())


def _message_in(line: str) -> str:
    """A service's log line is JSON."""
    try:
        return str(json.loads(line)["message"])
    except (ValueError, TypeError, KeyError):
        return line.removeprefix("error: ")


def run_coroutine(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """On a thread, so that it also works for a caller that has an event loop of its own."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(asyncio.run(coroutine))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()

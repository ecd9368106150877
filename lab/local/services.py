"""The processes of the regions and the gateway, forked from one that has done their imports."""

import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...regions.config.settings import VARIABLE_PREFIX
from .processes import START_TIMEOUT_S, Child, Workspace

FORKS_ARE_SAFE = sys.platform == "linux"  # macOS's system libraries can crash in a fork

# Settings that name no server.
_PASSED_ON = tuple(
    VARIABLE_PREFIX + start
    for start in (
        *("STREAMS_", "RETENTION_", "ARCHIVE_", "LOG_"),
        *("MAX_STALL", "ALLOWED_HOSTS", "JAEGER_URL"),
    )
)
# -P keeps the working folder off sys.path, where a user's module could shadow a library.
_RUN_SERVICE = (sys.executable, "-P", "-m", "globaltables.lab.local.service_process")
_RUN_FORK_SERVER = (sys.executable, "-P", "-m", "globaltables.lab.local.fork_server")
_KILLED = 128 + signal.SIGKILL


class ForkServer(NamedTuple):
    process: Child
    requests: socket.socket


def service(
    name: str,
    workspace: Workspace,
    config: Path,
    variables: Mapping[str, str],
    *,
    insecure: bool = False,
    forks: ForkServer | None = None,
) -> Child:
    """A region, or `gateway`. It starts as a new program unless `forks` is given, and answers."""
    command = [*_RUN_SERVICE, name, str(config), *["--insecure"] * insecure]
    return _Service(name, workspace, command, _environment(variables), forks=forks)


@contextmanager
def fork_server(workspace: Workspace, variables: Mapping[str, str]) -> Iterator[ForkServer | None]:
    """Returns at once, while the server is still importing."""
    if not FORKS_ARE_SAFE:
        yield None
        return
    ours, theirs = _socket_pair()
    command = [*_RUN_FORK_SERVER, str(theirs.fileno())]
    options = {"pass_fds": [theirs.fileno(), *workspace.held_descriptors]}  # for its tethers
    server = Child("fork-server", workspace, command, _environment(variables), options=options)
    with ours, theirs, server:
        theirs.close()
        yield ForkServer(server, ours)


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    """The caller's GLOBALTABLES_* settings cannot redirect a service."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(VARIABLE_PREFIX) or key.startswith(_PASSED_ON)
    }
    return {**inherited, **variables}


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(None)  # whatever default the caller has set
    return pair


@dataclass
class _Service(Child):
    forks: ForkServer | None = None

    def _start(self, plan: dict[str, Any], log: IO[bytes]) -> None:
        if self.forks:
            more = {"arguments": self.command[len(_RUN_SERVICE) :], "environment": self.environment}
            with suppress(OSError):
                self._tether = _ForkedTether(self.forks, plan | more, log)
                if pid := self._tether.read_pid():
                    self.pid = pid
                    return
        super()._start(plan, log)


class _ForkedTether:
    """It is no child of ours, so it writes the exit status after the pid."""

    def __init__(self, forks: ForkServer, plan: dict[str, Any], log: IO[bytes]) -> None:
        self._server = forks.process
        self._pid, self._status = Future[int](), Future[int]()
        self._line, theirs = _socket_pair()
        with theirs:
            threading.Thread(target=self._listen, name="globaltables-tether", daemon=True).start()
            socket.send_fds(forks.requests, [b"\n"], [log.fileno(), theirs.fileno()])
        self._line.sendall(f"{json.dumps(plan)}\n".encode())

    def read_pid(self) -> int:
        if not wait([self._pid], START_TIMEOUT_S).done:
            self._server.stop()  # which drops the request
        return self._pid.result()

    def status(self) -> int | None:
        return self._status.result() if self._status.done() else None

    def wait(self) -> int:
        return self._status.result()

    def let_go(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)  # also if a fork of this process holds it open

    def _listen(self) -> None:
        status = b""
        with self._line, self._line.makefile("rb") as reports, suppress(OSError):
            self._pid.set_result(int(reports.readline() or 0))
            status = reports.read()
        if not self._pid.done():
            self._pid.set_result(0)
        self._status.set_result(int(status or _KILLED))

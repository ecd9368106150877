"""Inside the process that imports the services once, and forks one for each request.

It is a new process with a single thread, which is what makes it safe to fork.
"""

import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from . import tether

_SERVICES = ("globaltables.regions.region.service", "globaltables.regions.gateway.service")


def main(requests: socket.socket) -> None:
    gc.disable()  # imports leave little garbage
    from ...dynamodb.shapes import service_model
    from . import service_process

    for name in _SERVICES:
        importlib.import_module(name)
    service_model("dynamodb")
    gc.freeze()
    gc.enable()
    if threading.active_count() > 1:  # as a `sitecustomize` can bring about
        requests.close()
        sys.exit("not forking, as an import has started a thread")
    service_process.main(*_fork_on_request(requests))


def _fork_on_request(requests: socket.socket) -> list[str]:
    """Returns only in the process of a new service, with its arguments.

    A request is two descriptors: the service's log, and a socket that stands for a tether's pipes.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the kernel reaps the tethers
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        log, line = descriptors
        if is_tether := os.fork() == 0:
            requests.close()
            for source, target in ((line, 0), (line, 1), (log, 2)):
                os.dup2(source, target)
        os.close(log)
        os.close(line)
        if is_tether:
            return _fork_service()
    raise SystemExit


def _fork_service() -> list[str]:
    """This process becomes the tether."""
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(0, "rb", closefd=False) as line:
        plan = json.loads(line.readline())
    if pid := os.fork():
        _hold(plan, pid)
    os.setpgid(0, 0)
    tether.stop_with_tether(plan)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    os.environ.clear()
    os.environ.update(plan["environment"])
    return plan["arguments"]


def _hold(plan: dict[str, Any], pid: int) -> NoReturn:
    os.setpgid(pid, pid)  # here too, or the first signal could come before there is a group
    status = tether.hold(plan, pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    with suppress(OSError):
        os.write(1, b"%d\n" % status)
    os._exit(status)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))

"""Runs one server, and stops it when the process that started this one is gone.

Nobody can clean up after their own `kill -9`. But the kernel closes their end of a pipe, and the
other end is this script's standard input. It is run by path, with the standard library alone.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

_PR_SET_PDEATHSIG = 1


def main(plan: dict[str, Any]) -> int:
    try:
        server = subprocess.Popen(
            plan["command"],
            stdout=sys.stderr,
            start_new_session=True,
            preexec_fn=lambda: stop_with_tether(plan),
            **{"stdin": subprocess.DEVNULL, **plan["options"]},
        )
    except OSError as error:
        print(f"cannot run {plan['command'][0]}: {error.strerror}", file=sys.stderr)
        return 127
    return hold(plan, server.pid, server.wait)


def stop_with_tether(plan: dict[str, Any]) -> None:
    """For the server's process to call, in case its tether is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, plan["stop_signal"])


def hold(plan: dict[str, Any], pid: int, wait: Callable[[], int]) -> int:
    """Reports the server's pid, and gives its exit status as a shell would."""

    def signal_group(number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, number)

    def stop(*_: object) -> None:
        if plan["ready_file"]:
            with contextlib.suppress(OSError):
                os.unlink(plan["ready_file"])
        signal_group(plan["stop_signal"])
        signal_group(signal.SIGCONT)
        signal.alarm(plan["grace_s"])

    def stop_when_orphaned() -> None:
        os.read(0, 1)
        stop()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGALRM, lambda *_: signal_group(signal.SIGKILL))
    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        os.write(1, b"%d\n" % pid)
    status = wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))

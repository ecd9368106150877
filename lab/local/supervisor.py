"""Restarts children that die."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from .processes import Child

CHECK_EVERY_S = 0.1
MIN_TIME_BETWEEN_RESTARTS_S = 1.0

_logger = logging.getLogger(__name__)


@contextmanager
def supervising(children: Sequence[Child], on_restart: Callable[[], None]) -> Iterator[None]:
    stopping = threading.Event()
    not_before = dict.fromkeys((child.name for child in children), 0.0)

    def supervise() -> None:
        while not stopping.wait(CHECK_EVERY_S):
            for child in children:
                if child.is_running or time.monotonic() < not_before[child.name]:
                    continue
                _logger.warning("%s stopped, and is being restarted; see %s", child.name, child.log)
                not_before[child.name] = time.monotonic() + MIN_TIME_BETWEEN_RESTARTS_S
                try:
                    child.start()
                    on_restart()
                except OSError as error:
                    _logger.warning("cannot restart %s: %s", child.name, error)

    thread = threading.Thread(target=supervise, name="globaltables-supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()

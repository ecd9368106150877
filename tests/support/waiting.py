import time

PATIENCE_S = 60
FIRST_POLL_S = 0.01
MAX_POLL_S = 0.2


def eventually(condition, timeout_s=PATIENCE_S):
    """The condition's first true value."""
    deadline, poll_s = time.monotonic() + timeout_s, FIRST_POLL_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s} seconds"
        time.sleep(poll_s)
        poll_s = min(1.3 * poll_s, MAX_POLL_S)  # or a long wait would take a whole core
    return value

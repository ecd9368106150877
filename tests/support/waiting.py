import time

PATIENCE_S = 60


def eventually(condition, timeout_s=PATIENCE_S):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s} seconds"
        time.sleep(0.02)
    return value

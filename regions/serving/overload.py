"""Refuses a call before any work is spent on it, while too many of its kind are under way."""

from collections import defaultdict

from ...dynamodb.errors import ThrottlingError

MAX_BYTES_UNDER_WAY = 16 * 1024 * 1024
CALL_OVERHEAD_BYTES = 4096


class TooManyCallsError(ThrottlingError):
    pass


class CallsUnderWay:
    """Each kind has its own allowance, so that a flood of one cannot keep the others out."""

    def __init__(self, owner: str, max_bytes: int = MAX_BYTES_UNDER_WAY) -> None:
        self._owner = owner
        self._max_bytes = max_bytes
        self._bytes: defaultdict[str, int] = defaultdict(int)

    def admit(self, kind: str, body: bytes) -> None:
        if self._bytes[kind] >= self._max_bytes:
            raise TooManyCallsError(f"{self._owner} is overloaded: too many calls are under way")
        self._bytes[kind] += len(body) + CALL_OVERHEAD_BYTES

    def release(self, kind: str, body: bytes) -> None:
        self._bytes[kind] -= len(body) + CALL_OVERHEAD_BYTES

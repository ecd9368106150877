"""Answers DynamoDB calls straight from the socket, because ASGI takes longer than a GetItem does.

It knows only the call that SDKs send: a POST to `/` whose length is stated. At the first request
of any other kind it hands the connection over to uvicorn, which serves everything.
"""

import asyncio
from http import HTTPStatus
from typing import Any, cast

import httptools
from uvicorn.server import ServerState

from ...dynamodb.errors import DynamoDBError
from ...dynamodb.limits import MAX_REQUEST_BYTES
from .overload import TooManyCallsError
from .upgrade_offers import DecliningUpgrades
from .wire import Answer, Headers, Reply, error_reply, header_lines

MAX_HEAD_BYTES = 64 * 1024
REST_AFTER_REFUSAL_S = 1

_REQUEST_LINE = b"POST / HTTP/1.1\r\n"
_UNUSUAL_HEADERS = frozenset((b"expect", b"transfer-encoding", b"upgrade"))
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}


class _Head:
    def __init__(self, text: bytearray) -> None:
        self.headers: Headers = {}
        parser = httptools.HttpRequestParser(self)
        parser.feed_data(text)
        self.size = len(text)
        self.body_size = int(self.headers.get(b"content-length", 0))
        self.keeps_alive = parser.should_keep_alive()

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")

    @property
    def is_plain(self) -> bool:
        return 0 < self.body_size <= MAX_REQUEST_BYTES and _UNUSUAL_HEADERS.isdisjoint(self.headers)


class FastPath(asyncio.Protocol):
    """One connection. uvicorn makes it with `uvicorn_arguments`, and tells it to `shutdown`."""

    def __init__(self, answer: Answer, **uvicorn_arguments: Any) -> None:
        self._answer = answer
        self._uvicorn_arguments = uvicorn_arguments
        self._server: ServerState = uvicorn_arguments["server_state"]
        self._tasks: set[Any] = self._server.tasks
        self._keep_alive_s: float = uvicorn_arguments["config"].timeout_keep_alive
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._head: _Head | None = None
        self._answering: asyncio.Task[Reply] | None = None
        self._is_client_slow = False
        self._is_last_call = False
        self._is_resting = False
        self._is_paused = False
        self._used_at = self._loop.time()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.connections.add(cast(Any, self))
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(cast(Any, self))
        self._idle_check.cancel()

    def data_received(self, data: bytes) -> None:
        self._received += data
        self._used_at = self._loop.time()
        if self._answering is None and not self._is_client_slow:
            self._advance()
        else:  # it did not wait for the reply
            self._is_paused = True
            self._transport.pause_reading()

    def pause_writing(self) -> None:
        self._is_client_slow = True

    def resume_writing(self) -> None:
        self._is_client_slow = False
        self._go_on()

    def shutdown(self) -> None:
        self._is_last_call = True
        if self._answering is None:
            self._transport.close()

    def _advance(self) -> None:
        received = self._received
        if self._head is None:
            end = received.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
            if end < 0 and len(received) < MAX_HEAD_BYTES and _may_be_call(received):
                return
            self._head = _plain_head(received[: end + 4]) if end >= 0 else None
            if self._head is None:
                self._hand_over()
                return
        head = self._head
        if len(received) >= (end := head.size + head.body_size):
            body = bytes(received[head.size : end])
            del received[:end]
            self._head = None
            self._is_last_call = not head.keeps_alive
            self._answering = self._loop.create_task(self._answer(head.headers, body))
            self._answering.add_done_callback(self._reply)
            self._tasks.add(self._answering)

    def _reply(self, answering: asyncio.Task[Reply]) -> None:
        """As a callback, so a batch's replies go out together, and wake a busy client once."""
        self._tasks.discard(answering)
        self._answering = None
        try:
            self._send(answering.result())
        except DynamoDBError as error:
            self._send(error_reply(error))
            if isinstance(error, TooManyCallsError):
                self._rest()
        except asyncio.CancelledError:
            self._is_last_call = True
        except BaseException:
            self._transport.close()
            raise
        if self._is_last_call:
            self._transport.close()
        self._used_at = self._loop.time()
        self._go_on()

    def _send(self, reply: Reply) -> None:
        if not self._transport.is_closing():
            status, headers, body = reply
            lines = header_lines((*self._server.default_headers, *headers))
            lines += b"connection: close\r\n" if self._is_last_call else b""
            parts = status, _PHRASES.get(status, b""), lines, body
            self._transport.write(b"HTTP/1.1 %d %b\r\n%b\r\n%b" % parts)

    def _rest(self) -> None:
        """Or clients that retry at once would leave no time for anything but refusing them."""

        def wake() -> None:
            self._is_resting = False
            self._go_on()

        if not self._transport.is_closing():
            self._is_resting = self._is_paused = True
            self._transport.pause_reading()
            self._loop.call_later(REST_AFTER_REFUSAL_S, wake)

    def _go_on(self) -> None:
        is_free = self._answering is None and not self._is_client_slow and not self._is_resting
        if is_free and not self._transport.is_closing():
            if self._received:
                self._advance()
            if self._answering is None:  # or a client could send faster than it is answered
                self._read_on()

    def _read_on(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self._transport.resume_reading()

    def _hand_over(self) -> None:
        self.connection_lost(None)
        self._read_on()
        successor = DecliningUpgrades(**self._uvicorn_arguments)
        self._transport.set_protocol(successor)
        successor.connection_made(self._transport)
        successor.data_received(bytes(self._received))

    def _close_if_idle(self) -> None:
        idle_s = 0 if self._answering else self._loop.time() - self._used_at
        if idle_s >= self._keep_alive_s:
            self._transport.abort()
        else:
            self._idle_check = self._loop.call_later(
                self._keep_alive_s - idle_s, self._close_if_idle
            )


def _may_be_call(start: bytearray) -> bool:
    is_well_formed = start.count(b"\n") == start.count(b"\r\n")
    return is_well_formed and _REQUEST_LINE.startswith(start[: len(_REQUEST_LINE)])


def _plain_head(text: bytearray) -> _Head | None:
    if not text.startswith(_REQUEST_LINE):
        return None
    try:
        head = _Head(text)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    return head if head.is_plain else None

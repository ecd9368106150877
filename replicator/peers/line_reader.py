"""Reads an HTTP answer that comes line by line, and for as long as the server likes."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from ssl import SSLContext
from urllib.parse import urlsplit

import httptools

from ...storage.http_pool import CONNECT_TIMEOUT_S

MAX_READ_BYTES = 256 * 1024


class LineReader:
    """It raises an `OSError`, which after a silence is a `TimeoutError`.

    It reads only when asked, so a slow caller slows the server. The `on_` methods are the parser's.
    """

    def __init__(self, reader: asyncio.StreamReader, timeout_s: float) -> None:
        self._reader = reader
        self._timeout_s = timeout_s
        self._parser = httptools.HttpResponseParser(self)
        self._has_head = self._is_complete = False
        self._chunks: list[bytes] = []

    async def status(self) -> int:
        while not self._has_head:
            await self._read()
        return self._parser.get_status_code()

    async def body(self) -> bytes:
        while not self._is_complete:
            await self._read()
        return b"".join(self._chunks)

    async def lines(self) -> AsyncGenerator[bytes]:
        unfinished: list[bytes] = []
        while self._chunks or not self._is_complete:
            if not self._chunks:
                await self._read()
            *line_ends, rest = b"".join(self._chunks).split(b"\n")
            self._chunks.clear()
            for line_end in line_ends:
                yield b"".join([*unfinished, line_end])
                unfinished.clear()
            unfinished.append(rest)

    def on_headers_complete(self) -> None:
        self._has_head = True

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._is_complete = True

    async def _read(self) -> None:
        async with asyncio.timeout(self._timeout_s):
            data = await self._reader.read(MAX_READ_BYTES)
        if not data:
            raise ConnectionError
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            raise ConnectionError from None


@asynccontextmanager
async def asking(
    endpoint: str, tls: SSLContext, request: bytes, timeout_s: float
) -> AsyncIterator[LineReader]:
    """On a connection of its own, as only closing that tells the server to stop."""
    url = urlsplit(endpoint)
    is_secure = url.scheme == "https"
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        reader, writer = await asyncio.open_connection(
            *(url.hostname, url.port or (443 if is_secure else 80)),
            ssl=tls if is_secure else None,
            limit=MAX_READ_BYTES,
        )
    try:
        writer.write(request)
        yield LineReader(reader, timeout_s)
    finally:
        writer.transport.abort()

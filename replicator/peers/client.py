"""Calls to a region's peer API."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from http import HTTPStatus
from ssl import SSLCertVerificationError, SSLContext

import httpx
import msgspec
from msgspec import Struct
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from ...storage.http_pool import HttpPool
from ...storage.rules.status import RegionStatus
from ...streams.feed import HEARTBEAT_S
from .line_reader import asking
from .messages import ADDRESSEE_HEADER, Refusal, StatusRequest
from .routes import PREFIX, STATUS, PeerRoute, PeerStream, Reply, Request

MAX_ATTEMPTS = 3
READ_TIMEOUT_S = 3 * HEARTBEAT_S
MAX_CONCURRENT_CALLS = 32


class PeerError(ConnectionError):
    pass


class PeerUnavailableError(PeerError):
    pass


class PeerRefusedError(PeerError):
    def __init__(self, region: str, status: int, reason: str) -> None:
        super().__init__(f"{region} refused: {reason}")
        self.reason = reason
        self.status = status


def _may_pass_at_once(error: BaseException) -> bool:
    timed_out = isinstance(error.__cause__, TimeoutError)
    return isinstance(error, PeerUnavailableError) and not timed_out


def why_unreached(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return why_untrusted(error) or "the connection failed"


def why_untrusted(error: BaseException | None) -> str | None:
    while error and not isinstance(error, SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error and f"its certificate is not trusted ({error.verify_message})"


class Peer:
    def __init__(
        self, cluster_id: str, region: str, url: str, token: str | None, tls: SSLContext | None
    ) -> None:
        self.region = region
        self.endpoint = url
        self._tls = tls or httpx.create_ssl_context(verify=url.startswith("https:"))
        self._calls = asyncio.Semaphore(MAX_CONCURRENT_CALLS)
        self._pool = HttpPool(url, self._tls)
        headers = {
            "host": self._pool.host.decode(),
            ADDRESSEE_HEADER: f"{cluster_id}/{region}",
            "content-type": "application/json",
            **({"authorization": f"Bearer {token}"} if token else {}),
        }
        self._header_lines = "".join(f"{name}: {it}\r\n" for name, it in headers.items()).encode()

    def close(self) -> None:
        self._pool.close()

    async def status(
        self, table_name: str | None = None, *, timeout_s: float = READ_TIMEOUT_S
    ) -> RegionStatus:
        return await self.call(STATUS, StatusRequest(table_name), timeout_s)

    async def call(
        self, route: PeerRoute[Request, Reply], request: Request, timeout_s: float = READ_TIMEOUT_S
    ) -> Reply:
        """For a call that can be repeated safely, as nearly all can."""
        body = await self._read_with_retries(route.name, request, timeout_s)
        return self._decode(body, route.reply)

    async def call_once(
        self, route: PeerRoute[Request, Reply], request: Request, timeout_s: float
    ) -> Reply:
        return self._decode(await self._read(route.name, request, timeout_s), route.reply)

    async def stream(
        self, route: PeerStream[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply]:
        body = msgspec.json.encode(request)
        parts = f"{PREFIX}{route.name}".encode(), self._header_lines, len(body), body
        message = b"POST %b HTTP/1.1\r\n%bcontent-length: %d\r\n\r\n%b" % parts
        try:
            async with asking(self.endpoint, self._tls, message, READ_TIMEOUT_S) as answer:
                if (status := await answer.status()) != HTTPStatus.OK:
                    raise self._refusal(status, await answer.body())
                async with aclosing(answer.lines()) as lines:
                    async for line in lines:
                        yield self._decode(line, route.page)
        except PeerError:
            raise
        except OSError as error:
            raise self._unreached(error) from error

    @retry(
        retry=retry_if_exception(_may_pass_at_once),
        stop=stop_after_attempt(MAX_ATTEMPTS),
        wait=wait_random_exponential(0.02, 0.2),
        reraise=True,
    )
    async def _read_with_retries(self, route: str, request: Struct, timeout_s: float) -> bytes:
        return await self._read(route, request, timeout_s)

    async def _read(self, route: str, request: Struct, timeout_s: float) -> bytes:
        path, body = f"{PREFIX}{route}".encode(), msgspec.json.encode(request)
        async with self._calls:
            try:
                response = await self._pool.post(path, self._header_lines, body, timeout_s)
            except OSError as error:
                raise self._unreached(error) from error
        if response.status != HTTPStatus.OK:
            raise self._refusal(response.status, response.body)
        return response.body

    def _refusal(self, status: int, body: bytes) -> PeerError:
        reason = self._decode(body, Refusal).error
        # A peer with another token has refused no request in particular.
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.UNAUTHORIZED:
            return PeerUnavailableError(f"no answer from {self.region}: {reason}")
        return PeerRefusedError(self.region, status, reason)

    def _unreached(self, error: Exception) -> PeerError:
        return PeerUnavailableError(
            f"cannot reach {self.region} at {self.endpoint}: {why_unreached(error)}"
        )

    def _decode(self, body: bytes, expected: type[Reply]) -> Reply:
        try:
            return msgspec.json.decode(body, type=expected)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise PeerUnavailableError(
                f"{self.endpoint} does not answer as region {self.region} would: {error}"
            ) from None


class Peers(dict[str, Peer]):
    """By region."""

    def __init__(
        self,
        cluster_id: str,
        endpoints: Mapping[str, str],
        token: str | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        for name, url in endpoints.items():
            self[name] = Peer(cluster_id, name, url, token, tls)

    def __missing__(self, region: str) -> Peer:
        raise PeerUnavailableError(f"{region} holds a replica but is not in the configuration")

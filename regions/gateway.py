"""One endpoint for all regions: forwards each call to the region that its signature names."""

import logging
from functools import partial

import aiohttp
from yarl import URL

from ..dynamodb.errors import (
    MissingAuthenticationTokenError,
    ServiceUnavailableError,
    UnrecognizedClientError,
)
from ..replicator.peers import Peers
from .admin import admin_routes
from .browsers import BrowserGuard
from .config import Config
from .console import console_routes
from .health import gateway_health_routes
from .routes import json_app
from .server import KEEP_ALIVE_S, bind, serving, stop_on_signal
from .telemetry.prometheus import measure_cluster, metrics_route
from .wire import Headers, Reply, dynamodb_app, signed_region

MAX_CONNECTIONS_PER_REGION = 256
CONNECT_TIMEOUT_S = 2
REPLY_TIMEOUT_S = 60

_NOT_FORWARDED = frozenset(
    b"connection content-length expect keep-alive te trailer transfer-encoding upgrade".split()
)
_NOT_RETURNED = frozenset((b"connection", b"date", b"keep-alive", b"transfer-encoding"))
_logger = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, http: aiohttp.ClientSession, endpoints: dict[str, str]) -> None:
        self._http = http
        self._urls = {region: URL(endpoint) for region, endpoint in endpoints.items()}

    async def answer(self, headers: Headers, body: bytes) -> Reply:
        region = self._region(headers)
        forwarded = {
            name.decode(): value.decode(errors="replace")
            for name, value in headers.items()
            if name not in _NOT_FORWARDED
        }
        url = self._urls[region]
        try:
            async with self._http.post(
                url, data=body, headers=forwarded, allow_redirects=False
            ) as response:
                returned = [
                    (name, value)
                    for name, value in response.raw_headers
                    if name.lower() not in _NOT_RETURNED
                ]
                return Reply(response.status, returned, await response.read())
        except (aiohttp.ClientError, TimeoutError):
            # Never retried here: the region may have committed the write.
            raise ServiceUnavailableError(f"Region {region} did not answer at {url}") from None

    def _region(self, headers: Headers) -> str:
        region = signed_region(headers)
        if region in self._urls:
            return region
        choices = f"This cluster's regions are {', '.join(self._urls)}."
        if region is None:
            raise MissingAuthenticationTokenError(
                "Request is missing Authentication Token. The gateway takes the region from the "
                f"request's signature, made with any credentials. {choices}"
            )
        raise UnrecognizedClientError(f"There is no region {region} here. {choices}")


async def serve_gateway(config: Config) -> None:
    stopping = stop_on_signal()
    how_to_move = f"listen under [gateway] in {config.path}, or GLOBALTABLES_GATEWAY_LISTEN"

    with bind(config.gateway_listen, how_to_move) as listener:
        async with _client() as http:
            peers, guard = Peers(config.cluster_id, config.endpoints), BrowserGuard(config)
            routes = [
                *gateway_health_routes(config.cluster_id, peers),
                metrics_route(guard, partial(measure_cluster, peers)),
                *admin_routes(config, peers),
                *console_routes(config, peers),
            ]
            forward = guard.guarding(Forwarder(http, config.endpoints).answer)
            app = dynamodb_app(forward, json_app(routes))
            async with serving(app, listener):
                _logger.info("running at %s", config.gateway_listen.url)
                await stopping.wait()


def _client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, limit_per_host=MAX_CONNECTIONS_PER_REGION, keepalive_timeout=KEEP_ALIVE_S / 2
        ),
        timeout=aiohttp.ClientTimeout(total=REPLY_TIMEOUT_S, sock_connect=CONNECT_TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )

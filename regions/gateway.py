"""One endpoint for all regions: forwards each call to the region that its signature names."""

import logging
from functools import partial

from ..dynamodb.errors import (
    MissingAuthenticationTokenError,
    UnrecognizedClientError,
)
from ..replicator.peers import Peers
from .admin import admin_routes
from .browsers import BrowserGuard
from .config import Config
from .console import console_routes
from .forwarding import Upstream
from .health import gateway_health_routes
from .overload import CallsUnderWay
from .routes import json_app
from .server import bind, serving, stop_on_signal
from .telemetry.prometheus import measure_cluster, metrics_route
from .wire import Headers, Reply, signed_region

MAX_BYTES_FOR_REGION = 64 * 1024 * 1024

_logger = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, endpoints: dict[str, str]) -> None:
        self._upstreams = {region: Upstream(region, url) for region, url in endpoints.items()}
        self._under_way = CallsUnderWay("The gateway", MAX_BYTES_FOR_REGION)

    async def answer(self, headers: Headers, body: bytes) -> Reply:
        region = self._region(headers)
        self._under_way.admit(region, body)
        try:
            return await self._upstreams[region].answer(headers, body)
        finally:
            self._under_way.release(region, body)

    def _region(self, headers: Headers) -> str:
        region = signed_region(headers)
        if region in self._upstreams:
            return region
        choices = f"This cluster's regions are {', '.join(self._upstreams)}."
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
        peers, guard = Peers(config.cluster_id, config.endpoints), BrowserGuard(config)
        routes = [
            *gateway_health_routes(config.cluster_id, peers),
            metrics_route(guard, partial(measure_cluster, peers)),
            *admin_routes(config, peers),
            *console_routes(config, peers),
        ]
        forward = guard.guarding(Forwarder(config.endpoints).answer)
        async with serving(listener, json_app(routes), forward):
            _logger.info("running at %s", config.gateway_listen.url)
            await stopping.wait()

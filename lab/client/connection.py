"""Calls to a cluster's admin API."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
import msgspec

from ...regions.config.errors import SetupError
from ...regions.config.parsers import LOOPBACK, parse_endpoint
from ...regions.config.secret_files import TOKEN_VARIABLE, secrets_in, tokens_from
from ...regions.config.tls import client_context
from ...regions.serving.cross_site import PROGRAM_HEADER
from ...replicator.peers.client import why_untrusted
from ...replicator.peers.messages import Refusal
from .boto3_clients import ENDPOINT_VARIABLE as ENDPOINT_VARIABLE
from .boto3_clients import Keys

Report = TypeVar("Report")

DEFAULT_ENDPOINT = f"http://{LOOPBACK}:8000"
CA_VARIABLE = "GLOBALTABLES_CA_FILE"
CONNECT_TIMEOUT_S = 3
REPLY_TIMEOUT_S = 60
SLOW_REPLY_TIMEOUT_S = 600

_ADMIN = "/_admin/v1"


class ClusterError(Exception):
    """The cluster cannot be reached, or has refused the request."""


class NoClusterError(ClusterError):
    pass


class WaitTimeoutError(TimeoutError):
    """`waiting_for` says what was still missing."""

    def __init__(self, waiting_for: list[str]) -> None:
        super().__init__(f"replication has not caught up: {'; '.join(waiting_for)}")
        self.waiting_for = waiting_for


class Connection:
    def __init__(
        self, endpoint: str | None, token: str | None = None, ca_file: Path | None = None
    ) -> None:
        endpoint = endpoint or os.environ.get(ENDPOINT_VARIABLE) or DEFAULT_ENDPOINT
        try:
            self.endpoint = parse_endpoint(endpoint)
        except ValueError as cure:
            raise ClusterError(f"the endpoint cannot be {endpoint!r}; {cure}") from None
        # Keeps no connection, so there is nothing to close and nothing to go stale.
        limits = httpx.Limits(max_keepalive_connections=0)
        is_secure = self.endpoint.startswith("https:")  # loading the certificates takes a while
        try:
            self.keys = Keys(_token(token), ca_file or _file_named_by(CA_VARIABLE))
            trust = is_secure and (client_context(self.keys.ca_file) or True)
        except SetupError as error:
            raise ClusterError(str(error)) from None
        headers = {PROGRAM_HEADER: "1"}
        headers |= {"authorization": f"Bearer {self.keys.token}"} if self.keys.token else {}
        self._http = httpx.Client(headers=headers, limits=limits, trust_env=False, verify=trust)

    def get(self, route: str, report: type[Report], **query: Any) -> Report:
        return self._call("GET", f"{_ADMIN}/{route}", report, REPLY_TIMEOUT_S, params=_given(query))

    def post(
        self,
        route: str,
        report: type[Report],
        patience_s: float = REPLY_TIMEOUT_S,
        **body: Any,
    ) -> Report:
        """`route` is one of the admin API, or else a whole path."""
        path = route if route.startswith("/") else f"{_ADMIN}/{route}"
        return self._call("POST", path, report, patience_s, json=msgspec.to_builtins(_given(body)))

    @contextmanager
    def held(self, path: str, report: type[Report]) -> Iterator[tuple[Report, int]]:
        """Keeps a request open. Gives the first line of its answer, and its socket's descriptor."""
        with ExitStack() as stack:
            with self._translating_errors(SLOW_REPLY_TIMEOUT_S):
                url = self.endpoint + path
                response = stack.enter_context(
                    self._http.stream("POST", url, timeout=SLOW_REPLY_TIMEOUT_S)
                )
                if not response.is_success:
                    raise ClusterError(msgspec.json.decode(response.read(), type=Refusal).error)
                lines = response.iter_lines()  # which would close the request if it were dropped
                first = msgspec.json.decode(next(lines, ""), type=report)
            yield first, response.extensions["network_stream"].get_extra_info("socket").fileno()

    def own_region(self) -> str | None:
        """The region whose port this is. None for the gateway's."""
        return self._call("GET", "/_health", dict[str, Any], REPLY_TIMEOUT_S).get("region")

    def _call(
        self, method: str, path: str, report: type[Report], timeout_s: float, **request: Any
    ) -> Report:
        url = self.endpoint + path
        timeout = httpx.Timeout(timeout_s, connect=CONNECT_TIMEOUT_S)
        try:
            built = self._http.build_request(method, url, timeout=timeout, **request)
        except (ValueError, httpx.InvalidURL) as error:
            raise ClusterError(f"that cannot be sent: {error}") from None
        with self._translating_errors(timeout_s):
            response = self._http.send(built)
            if response.is_success:
                return msgspec.json.decode(response.content, type=report)
            raise ClusterError(msgspec.json.decode(response.content, type=Refusal).error)

    @contextmanager
    def _translating_errors(self, timeout_s: float) -> Iterator[None]:
        try:
            yield
        except httpx.ReadTimeout:
            raise ClusterError(f"{self.endpoint} gave no answer in {timeout_s:g} seconds") from None
        except httpx.HTTPError as error:
            if reason := why_untrusted(error):
                raise ClusterError(f"{self.endpoint}: {reason}; set {CA_VARIABLE}") from None
            if isinstance(
                error, httpx.RemoteProtocolError | httpx.ReadError
            ) and self.endpoint.startswith("http://"):
                raise NoClusterError(
                    f"{self.endpoint} hung up without an answer; if it serves TLS, write https://"
                ) from None
            raise NoClusterError(
                f"no cluster answers at {self.endpoint}; "
                "start one with `globaltables up`, or name it with --endpoint"
            ) from None
        except (msgspec.DecodeError, UnicodeError):
            raise NoClusterError(
                f"{self.endpoint} is not a globaltables cluster; name one with --endpoint"
            ) from None


def _token(given: str | None) -> str | None:
    if given is not None:
        return secrets_in(given, "the token")[0]
    return next(iter(tokens_from(os.environ, _file_named_by(f"{TOKEN_VARIABLE}_FILE"))), None)


def _file_named_by(variable: str) -> Path | None:
    return Path(os.environ[variable]) if os.environ.get(variable) else None


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}

"""Keeps other web sites from driving a cluster through their visitors' browsers.

A page can do that in two ways. It can call across sites, which `Origin` shows. Or its owner can
point its own name at this machine, which only `Host` shows.
"""

from collections.abc import Coroutine, Iterable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...dynamodb.errors import AccessDeniedError
from ..config.settings import Config
from .wire import Answer, Headers, Reply

# Nobody can register a name below these.
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".local", ".home.arpa", ".test")

PROGRAM_HEADER = "sec-globaltables-program"
"""Browsers let no page set a header that begins with `sec-`."""


class BrowserGuard:
    def __init__(self, config: Config) -> None:
        endpoints = (config.gateway.listen.url, *config.endpoints.values())
        self._names = {*config.allowed_hosts, *_names_in(endpoints)}

    def check(self, http: Request) -> None:
        """For the admin API, the console and the metrics."""
        host, origin = http.headers.get("host", ""), http.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            raise HTTPException(403, "the admin API does not answer pages from other sites")
        if PROGRAM_HEADER in http.headers:
            return
        # Programs on other machines reach us by names of their own, and are no danger. On this
        # machine nothing else proves a program: a page can replace its user agent.
        is_browser = origin is not None or "Mozilla/" in http.headers.get("user-agent", "")
        if (is_browser or _came_by_loopback(http)) and not self._knows(host):
            raise HTTPException(403, _refusal(host))

    def guarding(self, answer: Answer) -> Answer:
        """A DynamoDB call has headers that a browser sends across sites only with our consent."""

        async def refuse(host: str) -> Reply:
            raise AccessDeniedError(_refusal(host))

        def answer_unless_foreign(headers: Headers, body: bytes) -> Coroutine[Any, Any, Reply]:
            if b"origin" in headers:
                host = headers.get(b"host", b"").decode("latin-1")
                if not self._knows(host):
                    return refuse(host)
            return answer(headers, body)

        return answer_unless_foreign

    def _knows(self, host: str) -> bool:
        return any(
            name in self._names
            or "." not in name
            or name.endswith(_PRIVATE_SUFFIXES)
            or _is_address(name)
            for name in _names_in([f"//{host}"])
        )


def _names_in(urls: Iterable[str]) -> list[str]:
    try:
        return [(urlsplit(url).hostname or "").removesuffix(".") for url in urls]
    except ValueError:
        return []


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _came_by_loopback(http: Request) -> bool:
    address, _ = http.scope.get("server") or ("", 0)
    return _is_address(address) and ip_address(address).is_loopback


def _refusal(host: str) -> str:
    return (
        f"this cluster does not know itself as {host!r}; if that name is yours, "
        "add it to allowed_hosts or GLOBALTABLES_ALLOWED_HOSTS"
    )

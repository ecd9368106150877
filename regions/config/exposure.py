"""Whether an address can be reached from other machines."""

import socket
from contextlib import suppress
from ipaddress import ip_address

from .errors import SetupError


def is_loopback(host: str) -> bool:
    with suppress(OSError, ValueError):
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return all(ip_address(address[0]).is_loopback for *_, address in found)
    return False


def exposed(place: str, how_to_protect: str) -> SetupError:
    return SetupError(
        f"anyone who reaches {place} could read and delete everything; "
        f"{how_to_protect}, or accept that with --insecure"
    )

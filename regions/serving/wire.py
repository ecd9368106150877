"""DynamoDB's HTTP framing, for both region and gateway."""

import random
import re
import zlib
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, NamedTuple

import msgspec
from starlette.types import ASGIApp, Receive, Scope, Send

from ...dynamodb.errors import DynamoDBError, RequestTooLargeError
from ...dynamodb.limits import MAX_REQUEST_BYTES

Headers = dict[bytes, bytes]

_CREDENTIAL_SCOPE = re.compile(rb"/[0-9]{8}/([^/, ]{1,64})/[^/, ]{1,64}/aws4_request")


class Reply(NamedTuple):
    status: int
    headers: Iterable[tuple[bytes, bytes]]
    body: bytes


Answer = Callable[[Headers, bytes], Coroutine[Any, Any, Reply]]


class ClientGoneError(Exception):
    pass


def reply_with(content: Any, status: int = 200) -> Reply:
    body = msgspec.json.encode(content)
    headers = [
        (b"content-type", b"application/x-amz-json-1.0"),
        (b"content-length", b"%d" % len(body)),
        (b"x-amzn-requestid", b"%052X" % random.getrandbits(208)),
        (b"x-amz-crc32", b"%d" % zlib.crc32(body)),
    ]
    return Reply(status, headers, body)


def error_reply(error: DynamoDBError) -> Reply:
    return reply_with(error.envelope(), error.status)


def header_lines(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Of headers that are ours or have passed a parser, and so hold no line break."""
    return b"\r\n".join(map(b": ".join, headers)) + b"\r\n"


def signed_region(headers: Headers) -> str | None:
    scope = _CREDENTIAL_SCOPE.search(headers.get(b"authorization", b""))
    return scope[1].decode("latin-1") if scope else None


async def read_body(headers: Headers, receive: Receive) -> bytes:
    """Refuses a body that is too large as soon as that is known, and keeps none of it."""
    chunks: list[bytes] = []
    size = 0
    expected_size = int(headers.get(b"content-length", 0))
    while max(size, expected_size) <= MAX_REQUEST_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientGoneError
        chunks.append(message["body"])
        size += len(message["body"])
        if not message["more_body"] and size <= MAX_REQUEST_BYTES:
            return b"".join(chunks)
    raise RequestTooLargeError(f"The request body is over the limit of {MAX_REQUEST_BYTES} bytes")


def dynamodb_app(answer: Answer, others: ASGIApp) -> ASGIApp:
    """Passes DynamoDB calls to `answer`, and all other requests to `others`."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["path"].startswith("/_"):
            return await others(scope, receive, send)
        headers = dict(scope["headers"])
        try:
            reply = await answer(headers, await read_body(headers, receive))
        except DynamoDBError as error:
            reply = error_reply(error)
        except ClientGoneError:
            return None
        await send({"type": "http.response.start", "status": reply[0], "headers": reply[1]})
        return await send({"type": "http.response.body", "body": reply.body})

    return app

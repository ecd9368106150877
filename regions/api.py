"""Answers a region's DynamoDB calls: finds the operation, traces it, and translates failures."""

import logging
import re

from opentelemetry.trace import SpanKind, StatusCode

from ..dynamodb import errors
from ..dynamodb.shapes import decode_request, operation_names
from ..replicator.membership import Membership
from ..storage.batcher import OverloadedError
from ..storage.database import DatabaseUnavailableError
from ..storage.store import Store
from ..streams.tracing import start_span, traceparent_of
from .operations import OPERATIONS
from .operations.call import Call
from .wire import Headers, Reply, reply_with, signed_region

_TARGET_PREFIX = "DynamoDB_20120810."
_TRACEPARENT = re.compile(rb"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_logger = logging.getLogger(__name__)


class DynamoDBApi:
    def __init__(self, store: Store, membership: Membership, *, tracing: bool) -> None:
        self._store = store
        self._membership = membership
        self._tracing = tracing
        self._known_operations = operation_names()

    async def answer(self, headers: Headers, body: bytes) -> Reply:
        if (region := signed_region(headers)) not in (None, self._store.region):
            raise errors.UnrecognizedClientError(
                f"The request is signed for {region}, but this is the port of "
                f"{self._store.region}. Use the gateway's port, or sign for this region."
            )
        operation = self._operation(headers.get(b"x-amz-target", b"").decode("latin-1"))
        incoming = _TRACEPARENT.fullmatch(headers.get(b"traceparent", b""))
        traceparent = incoming[0].decode() if incoming else None
        call = Call(self._store, self._membership, decode_request(body), traceparent)
        if self._tracing:
            return await self._run_traced(operation, call)
        return await self._run(operation, call)

    def _operation(self, target: str) -> str:
        operation = target.removeprefix(_TARGET_PREFIX) if target.startswith(_TARGET_PREFIX) else ""
        if operation in OPERATIONS:
            return operation
        if operation in self._known_operations:
            raise errors.UnknownOperationError(f"globaltables does not support {operation}")
        raise errors.UnknownOperationError(f"Unknown operation in X-Amz-Target: {target!r}")

    async def _run_traced(self, operation: str, call: Call) -> Reply:
        attributes = {"db.system.name": "aws.dynamodb", "db.operation.name": operation}
        span = start_span(operation, SpanKind.SERVER, call.traceparent, attributes)
        call.traceparent = traceparent_of(span) if span.is_recording() else None
        try:
            return await self._run(operation, call)
        except errors.DynamoDBError as error:
            span.set_attribute("error.type", error.code)  # its message may quote an item
            if error.status >= 500:
                span.set_status(StatusCode.ERROR)
            raise
        finally:
            if call.table_name:
                span.set_attribute("db.collection.name", call.table_name)
            span.end()

    async def _run(self, operation: str, call: Call) -> Reply:
        try:
            return reply_with(await OPERATIONS[operation].run(operation, call))
        except errors.DynamoDBError:
            raise
        except OverloadedError as error:
            raise errors.ThrottlingError(f"{self._store.region} is overloaded: {error}") from None
        except DatabaseUnavailableError as error:
            raise errors.ServiceUnavailableError(f"{self._store.region} {error}") from None
        except Exception:
            _logger.exception("%s failed", operation)
            raise errors.InternalServerError(
                f"Internal server error; see the log of {self._store.region}"
            ) from None

"""Answers a region's DynamoDB calls: finds the operation, traces it, and translates failures."""

import re

from opentelemetry.trace import SpanKind, StatusCode

from ..dynamodb import errors
from ..dynamodb.shapes import Service, decode_request, operation_names
from ..replicator.membership import Membership
from ..storage.store import Store
from ..streams.tracing import start_span, traceparent_of
from .operations import OPERATIONS
from .operations.call import Call
from .operations.failures import as_dynamodb_error
from .wire import Headers, Reply, reply_with, signed_region

_SERVICES: dict[str, Service] = {
    "DynamoDB_20120810": "dynamodb",
    "DynamoDBStreams_20120810": "dynamodbstreams",
}
_TRACEPARENT = re.compile(rb"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class DynamoDBApi:
    def __init__(self, store: Store, membership: Membership, *, tracing: bool) -> None:
        self._store = store
        self._membership = membership
        self._tracing = tracing
        self._known_operations = {service: operation_names(service) for service in OPERATIONS}

    async def answer(self, headers: Headers, body: bytes) -> Reply:
        if (region := signed_region(headers)) not in (None, self._store.region):
            raise errors.UnrecognizedClientError(
                f"The request is signed for {region}, but this is the port of "
                f"{self._store.region}. Use the gateway's port, or sign for this region."
            )
        service, operation = self._operation(headers.get(b"x-amz-target", b"").decode("latin-1"))
        incoming = _TRACEPARENT.fullmatch(headers.get(b"traceparent", b""))
        traceparent = incoming[0].decode() if incoming else None
        host = headers.get(b"host", b"")
        call = Call(
            self._store, self._membership, decode_request(body), traceparent, host, len(body)
        )
        if self._tracing:
            return await self._run_traced(service, operation, call)
        return await self._run(service, operation, call)

    def _operation(self, target: str) -> tuple[Service, str]:
        prefix, _, operation = target.partition(".")
        service = _SERVICES.get(prefix)
        if service and operation in OPERATIONS[service]:
            return service, operation
        if service and operation in self._known_operations[service]:
            raise errors.UnknownOperationError(f"globaltables does not support {operation}")
        raise errors.UnknownOperationError(f"Unknown operation in X-Amz-Target: {target!r}")

    async def _run_traced(self, service: Service, operation: str, call: Call) -> Reply:
        attributes = {"db.system.name": "aws.dynamodb", "db.operation.name": operation}
        span = start_span(operation, SpanKind.SERVER, call.traceparent, attributes)
        call.traceparent = traceparent_of(span) if span.is_recording() else None
        try:
            return await self._run(service, operation, call)
        except errors.DynamoDBError as error:
            span.set_attribute("error.type", error.code)  # its message may quote an item
            if error.status >= 500:
                span.set_status(StatusCode.ERROR)
            raise
        finally:
            if call.table_name:
                span.set_attribute("db.collection.name", call.table_name)
            span.end()

    async def _run(self, service: Service, operation: str, call: Call) -> Reply:
        try:
            return reply_with(await OPERATIONS[service][operation].run(service, operation, call))
        except Exception as error:
            raise as_dynamodb_error(error, self._store.region) from None

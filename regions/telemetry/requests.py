"""A DynamoDB call as it is observed: its time in a histogram, and its span if it is traced."""

import logging
from functools import partial
from time import perf_counter_ns, time_ns

from opentelemetry.trace import Span, SpanKind, StatusCode

from ...dynamodb.errors import DynamoDBError
from ...storage.store import Store
from ...storage.telemetry.tracing import STEP, after_replies, log_fields, start_span, traceparent_of
from ..call import Call
from ..serving.wire import Headers
from .sampling import Sampling, caller_of

_MAY_WRITE = frozenset(
    (
        *("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"),
        *("ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction"),
    )
)
_logger = logging.getLogger(__name__)


class RequestObserver:
    """Without `sampling`, no span is made, and a caller's trace is only handed on."""

    def __init__(self, store: Store, sampling: Sampling | None) -> None:
        self._store = store
        self._sampling = sampling

    def begin(self, operation: str, headers: Headers, call: Call) -> Span | None:
        caller = caller_of(headers)
        traceparent = caller and caller.traceparent()
        if self._sampling is None:
            call.traceparent = traceparent
            return None
        budget = self._sampling.writes if operation in _MAY_WRITE else self._sampling.others
        is_decided = caller is not None and caller.is_sampled is not None
        if budget is None or not (is_decided or budget.has_room()):
            return None
        attributes = {"db.system.name": "aws.dynamodb", "db.operation.name": operation}
        span = start_span(operation, SpanKind.SERVER, traceparent, attributes)
        if not span.is_recording():
            return None
        budget.spend(1)
        call.traceparent = traceparent_of(span)
        return span

    def end(
        self,
        operation: str,
        call: Call,
        span: Span | None,
        started_ns: int,
        error: DynamoDBError | None,
    ) -> None:
        # Only tables that exist become labels, so no caller can make series without end.
        table = self._store.catalog.named(call.only_table)
        duration_us = (perf_counter_ns() - started_ns) // 1000
        code = error.code if error else ""  # its message may quote an item
        self._store.recorder.observe(
            "request", table.local_id if table else 0, operation, duration_us, code
        )
        if span is None:
            return
        if call.write_count and self._sampling:
            self._sampling.writes.spend(call.write_count - 1)
        after_replies(partial(_end_span, span, operation, call, error, time_ns(), duration_us))


def _end_span(
    span: Span,
    operation: str,
    call: Call,
    error: DynamoDBError | None,
    ended_ns: int,
    duration_us: int,
) -> None:
    if call.only_table:
        span.set_attribute("db.collection.name", call.only_table)
    if call.write_count:
        span.set_attribute(STEP, "request")
    if error:
        span.set_attributes({"error.type": error.code, "db.response.status_code": error.code})
        if error.status >= 500:
            span.set_status(StatusCode.ERROR)
    span.end(ended_ns)
    _logger.debug(
        "%s took %.1f ms: %s",
        f"{operation} {call.only_table}".strip(),
        *(duration_us / 1000, error.code if error else "ok"),
        extra=log_fields(call.traceparent),
    )

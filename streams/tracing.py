"""Carries a write's trace from its request to its apply in each peer.

The context is stored with the change as a W3C `traceparent`, so it survives batching and restarts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from .records import Record

_tracer = trace.get_tracer("globaltables")
_propagator = TraceContextTextMapPropagator()


def start_span(
    name: str,
    kind: SpanKind,
    traceparent: str | None,
    attributes: Mapping[str, str | int],
    started_ns: int | None = None,
) -> Span:
    parent = _propagator.extract({"traceparent": traceparent} if traceparent else {})
    return _tracer.start_span(name, parent, kind, attributes, start_time=started_ns)


def traceparent_of(span: Span) -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier, trace.set_span_in_context(span))
    return carrier.get("traceparent")


@dataclass
class RecordSpans:
    """A span for each traced record in a batch. They all end when the `with` block does."""

    verb: str
    kind: SpanKind
    attributes: Mapping[str, str]
    started_ns: int | None = None
    _spans: list[Span] = field(default_factory=list)

    def __enter__(self) -> "RecordSpans":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        for span in self._spans:
            if error_type:
                span.set_status(StatusCode.ERROR, error_type.__name__)
            span.end()

    def start(self, record: Record, traceparent: str) -> Span:
        attributes = {
            **self.attributes,
            "db.collection.name": record.table,
            "globaltables.origin": record.region,
            "globaltables.shard": record.shard,
            "globaltables.number": record.number,
        }
        name = f"{self.verb} {record.table}"
        span = start_span(name, self.kind, traceparent, attributes, self.started_ns)
        self._spans.append(span)
        return span

    def hand_on(self, record: Record, traceparent: str | None) -> str | None:
        """Starts the record's span if its write was traced, and gives the next hop's parent."""
        return traceparent and (traceparent_of(self.start(record, traceparent)) or traceparent)

"""The spans of a write. They name its table and its number, and never its key or its values.

The context is stored with the change as a W3C `traceparent`, so it survives batching and restarts.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..rules.tables import region_of
from .recorder import Step

Attributes = Mapping[str, str | int | float]

STEP = "globaltables.step"
WRITE_NAME = ("globaltables.replica", "globaltables.shard", "globaltables.number")
LOOP_TURNS_TO_REPLY = 3  # from a commit: its callers wake, their replies go out, and one to spare

given_span_id: ContextVar[int | None] = ContextVar("given_span_id", default=None)

_tracer = trace.get_tracer("globaltables")
_propagator = TraceContextTextMapPropagator()


def start_span(
    name: str,
    kind: SpanKind,
    traceparent: str | None,
    attributes: Attributes,
    started_us: int | None = None,
) -> Span:
    started_ns = started_us and started_us * 1000
    return _tracer.start_span(name, _context(traceparent), kind, attributes, start_time=started_ns)


@lru_cache(1)  # a write's steps share their parent
def _context(traceparent: str | None) -> Context:
    return _propagator.extract({"traceparent": traceparent} if traceparent else {})


def start_step(
    step: Step,
    kind: SpanKind,
    traceparent: str,
    table: str,
    write: tuple[str, int, int],
    attributes: Attributes,
    started_us: int | None = None,
) -> Span:
    """`write` is a replica, a shard and a number."""
    named = dict(zip(WRITE_NAME, write, strict=True))
    about = {STEP: step, "db.collection.name": table, "globaltables.origin": region_of(write[0])}
    return start_span(
        f"{step} {table}", kind, traceparent, {**attributes, **about, **named}, started_us
    )


def after_replies(record: Callable[[], None], turns: int = LOOP_TURNS_TO_REPLY) -> None:
    """A span costs a good part of a lone call, whose caller need not wait for it."""
    if turns:
        asyncio.get_running_loop().call_soon(after_replies, record, turns - 1)
    else:
        record()


@contextmanager
def span_id_given(span_id: int) -> Iterator[None]:
    """For a span that ran in another process, whose own spans name it as their parent."""
    token = given_span_id.set(span_id)
    try:
        yield
    finally:
        given_span_id.reset(token)


def traceparent_of(span: Span) -> str | None:
    ids = span.get_span_context()
    return (
        f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}" if ids.is_valid else None
    )


def log_fields(traceparent: str | None) -> dict[str, str]:
    """The `extra` that ties a log line to its trace."""
    return dict(zip(("trace_id", "span_id"), (traceparent or "").split("-")[1:], strict=False))

"""Exports traces over OTLP when the standard `OTEL_*` variables ask for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import SetupError


@contextmanager
def tracing(cluster_id: str, region: str) -> Iterator[bool]:
    """Gives whether spans are recorded. Those still queued are sent on the way out."""
    if not _is_wanted():
        yield False
        return

    # Imported here, because the SDK and its exporters would slow every start.
    from opentelemetry import trace
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    match _setting("PROTOCOL") or "http/protobuf":
        case "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        case "grpc":
            from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        case other:
            raise SetupError(f"the OTLP protocol cannot be {other!r}; use http/protobuf or grpc")

    defaults = {
        "service.name": f"globaltables-{region}",
        "service.namespace": cluster_id,
        "cloud.region": region,
    }
    try:
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ValueError as error:
        raise SetupError(f"cannot set up tracing: {error}; correct the OTEL_* variables") from None
    trace.set_tracer_provider(provider)
    try:
        yield True
    finally:
        provider.shutdown()


def _is_wanted() -> bool:
    exporter = os.environ.get("OTEL_TRACES_EXPORTER", "").strip()
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true" or exporter == "none":
        return False
    if exporter not in ("", "otlp"):
        raise SetupError(f"OTEL_TRACES_EXPORTER cannot be {exporter!r}; use otlp or none")
    return bool(exporter or _setting("ENDPOINT"))


def _setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}"
    )

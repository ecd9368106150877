"""Reads the standard `OTEL_*` variables: whether to export a signal, how, and as whom."""

import os
import threading
from collections.abc import Callable
from typing import Literal

from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from ..errors import SetupError

Signal = Literal["TRACES", "METRICS"]

MAX_LAST_EXPORT_S = 2


def is_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def protocol_for(signal: Signal) -> Literal["http/protobuf", "grpc"] | None:
    """None if the signal is not to be exported."""
    exporter = os.environ.get(f"OTEL_{signal}_EXPORTER", "").strip()
    if is_disabled() or exporter == "none":
        return None
    if signal == "METRICS" and exporter == "prometheus":  # `/metrics` is always served
        return None
    if exporter not in ("", "otlp"):
        raise SetupError(f"OTEL_{signal}_EXPORTER cannot be {exporter!r}; use otlp or none")
    if not (exporter or _setting(signal, "ENDPOINT")):
        return None
    protocol = _setting(signal, "PROTOCOL") or "http/protobuf"
    if protocol != "http/protobuf" and protocol != "grpc":
        raise SetupError(f"the OTLP protocol cannot be {protocol!r}; use http/protobuf or grpc")
    return protocol


def resource_of(cluster_id: str, region: str) -> Resource:
    defaults = {
        "service.name": f"globaltables-{region}",
        "service.namespace": cluster_id,
        "cloud.region": region,
    }
    return Resource.create(defaults).merge(OTELResourceDetector().detect())


def finish_briefly(shut_down: Callable[[], object]) -> None:
    """An exporter would go on trying a dead collector, and hold up the end of the process."""
    thread = threading.Thread(target=shut_down, daemon=True)
    thread.start()
    thread.join(MAX_LAST_EXPORT_S)


def _setting(signal: Signal, name: str) -> str | None:
    prefix = "OTEL_EXPORTER_OTLP"
    return os.environ.get(f"{prefix}_{signal}_{name}") or os.environ.get(f"{prefix}_{name}")

"""Receives real OTLP, over HTTP or gRPC."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metric_messages
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metric_services
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Metrics(metric_services.MetricsServiceServicer):
    """The latest data point of each series."""

    def __init__(self):
        self._points = {}

    def Export(self, request, context=None):  # noqa: N802
        for resource in request.resource_metrics:
            for metric in (each for scope in resource.scope_metrics for each in scope.metrics):
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    self._points[metric.name, frozenset(_values(point.attributes).items())] = point
        return metric_messages.ExportMetricsServiceResponse()

    def point(self, name, **labels):
        return self._points.get((name, frozenset(labels.items())))


class Collector(services.TraceServiceServicer):
    def __init__(self):
        self.spans = []
        self.metrics = Metrics()
        self.endpoint = None

    def Export(self, request, context=None):  # noqa: N802
        self.spans += [
            SimpleNamespace(
                service=_values(resource.resource.attributes)["service.name"],
                name=span.name,
                trace_id=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent_id=span.parent_span_id.hex(),
                duration_ms=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e6,
                attributes=_values(span.attributes),
            )
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]
        return messages.ExportTraceServiceResponse()

    def named(self, name):
        return [span for span in self.spans if span.name == name]


@contextmanager
def collecting(protocol="http/protobuf"):
    collector = Collector()
    with (_over_grpc if protocol == "grpc" else _over_http)(collector) as port:
        collector.endpoint = f"http://127.0.0.1:{port}"
        yield collector


@contextmanager
def _over_http(collector):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            receiver, request = {
                "/v1/traces": (collector, messages.ExportTraceServiceRequest),
                "/v1/metrics": (collector.metrics, metric_messages.ExportMetricsServiceRequest),
            }[self.path]
            receiver.Export(request.FromString(body))
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def _over_grpc(collector):
    server = grpc.server(ThreadPoolExecutor(1))
    services.add_TraceServiceServicer_to_server(collector, server)
    metric_services.add_MetricsServiceServicer_to_server(collector.metrics, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(None).wait()

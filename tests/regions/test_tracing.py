import pytest

from support import AP, EU, REGIONS, US
from support.collector import collecting
from support.waiting import eventually

TRACE_ID, CALLER_ID = "1234" * 8, "abcd" * 4


def traced(collector, protocol="http/protobuf"):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint,
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
    }


@pytest.mark.parametrize(("way", "protocol"), [("kafka", "http/protobuf"), ("feed", "grpc")])
def test_one_trace_runs_from_the_caller_to_each_peer(request, deploy, way, protocol):
    kafka = request.getfixturevalue("kafka") if way == "kafka" else None
    with collecting(protocol) as collector:
        regions = deploy(regions=REGIONS, kafka=kafka, environment=traced(collector, protocol))
        regions.start(*REGIONS)
        table = regions.global_table()
        regions[US].meta.events.register(
            "before-sign.dynamodb.PutItem",
            lambda request, **_: request.headers.add_header(
                "traceparent", f"00-{TRACE_ID}-{CALLER_ID}-01"
            ),
        )
        regions.put(US, table, "private key", v="private value")

        def paths():
            spans = {span.id: span for span in collector.spans if span.trace_id == TRACE_ID}
            found = {}
            for span in collector.named(f"apply {table}"):
                path = [span]
                while path[-1].parent_id in spans:
                    path.append(spans[path[-1].parent_id])
                if path[-1].parent_id == CALLER_ID:
                    found[span.service] = path[::-1]
            return len(found) == 2 and found

        for region in (EU, AP):
            path = eventually(paths)[f"globaltables-{region}"]
            assert [(span.service, span.name) for span in path] == [
                (f"globaltables-{US}", "PutItem"),
                (f"globaltables-{US}", f"publish {table}"),
                (f"globaltables-{region}", f"apply {table}"),
            ]
            assert path[-1].attributes["globaltables.way"] == way
            assert path[-1].attributes["globaltables.outcome"] == "applied"
        assert "private" not in repr(collector.spans)
        regions.close()


def test_a_trace_survives_a_restart_between_commit_and_publish(deploy, kafka):
    with collecting() as collector:
        regions = deploy(kafka=kafka, environment=traced(collector))
        (first,) = regions.start(US, roles="api,replicator")
        regions.start(EU)
        table = regions.global_table()
        regions.put(US, table, "a")
        first.stop()
        regions.start(US)
        (applied,) = eventually(lambda: collector.named(f"apply {table}"))
        assert [span.trace_id for span in collector.named("PutItem")] == [applied.trace_id]
        regions.close()

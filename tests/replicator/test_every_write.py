"""Every write replicates, shows in each replica's stream and updates its indexes."""

import time

from support import AP, EU, REGIONS, US
from support.running import index, item, refused, stream, values
from support.waiting import eventually


def write_in_every_way(client, table):
    """Returns, for each key, the events that it went through."""
    on = {"TableName": table}
    set_g = {"UpdateExpression": "SET g = :g", **values(g="x")}
    ways = ["single", "batch", "transaction", "statement", "statements", "statement transaction"]
    for way in ways:
        for verb in ("updated", "deleted"):
            client.put_item(Item=item(f"{verb} by {way}", g="before"), **on)

    def statements(way):
        return [
            {"Statement": f"INSERT INTO \"{table}\" VALUE {{'pk': 'put by {way}', 'g': 'x'}}"},
            {"Statement": f"UPDATE \"{table}\" SET g = 'x' WHERE pk = 'updated by {way}'"},
            {"Statement": f"DELETE FROM \"{table}\" WHERE pk = 'deleted by {way}'"},
        ]

    client.put_item(Item=item("put by single", g="x"), **on)
    client.update_item(Key=item("updated by single"), **set_g, **on)
    client.delete_item(Key=item("deleted by single"), **on)
    batch = [
        {"PutRequest": {"Item": item(f"{verb} by batch", g="x")}} for verb in ("put", "updated")
    ]
    batch.append({"DeleteRequest": {"Key": item("deleted by batch")}})
    client.batch_write_item(RequestItems={table: batch})
    client.transact_write_items(
        TransactItems=[
            {"Put": {"Item": item("put by transaction", g="x"), **on}},
            {"Update": {"Key": item("updated by transaction"), **set_g, **on}},
            {"Delete": {"Key": item("deleted by transaction"), **on}},
        ]
    )
    for statement in statements("statement"):
        client.execute_statement(**statement)
    client.batch_execute_statement(Statements=statements("statements"))
    client.execute_transaction(TransactStatements=statements("statement transaction"))
    histories = {
        "put": ["INSERT"],
        "updated": ["INSERT", "MODIFY"],
        "deleted": ["INSERT", "REMOVE"],
    }
    return {f"{verb} by {way}": events for way in ways for verb, events in histories.items()}


def test_every_kind_of_write_reaches_every_replica_its_stream_and_its_index(either):
    table = either.global_table(attributes={"g": "S"}, GlobalSecondaryIndexes=[index("by-g", "g")])
    either.set_time_to_live(AP, table)
    expected = write_in_every_way(either[EU], table)
    either.put(EU, table, "deleted by expiry", g="x", expires=int(time.time()) - 5)
    expected["deleted by expiry"] = ["INSERT", "REMOVE"]
    eventually(lambda: not either.get(EU, table, "deleted by expiry"))
    either.wait(table)

    left = [item(pk, g="x") for pk in sorted(expected) if not pk.startswith("deleted")]
    for region in REGIONS:
        assert sorted(either.scan(region, table), key=lambda each: each["pk"]["S"]) == left
        indexed = either.scan(region, table, IndexName="by-g")
        assert sorted(indexed, key=lambda each: each["pk"]["S"]) == left
        events, records = {}, either.records(region, table)
        for record in records:
            events.setdefault(record["dynamodb"]["Keys"]["pk"]["S"], []).append(record["eventName"])
        assert events == expected
        identities = [each["userIdentity"] for each in records if "userIdentity" in each]
        service = {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}
        assert identities == ([service] if region == EU else [])
    link = either.link(EU, US, table)
    assert (getattr(link.applied, either.way), link.conflicts) == (len(records), 0)


def test_a_write_that_loses_a_conflict_is_in_no_index(direct):
    by_g = {"attributes": {"g": "S"}, "GlobalSecondaryIndexes": [index("by-g", "g")]}
    table = direct.global_table([US, EU], **by_g)
    direct.cluster.isolate(EU)
    for region in (EU, US):  # conditions are local, so both succeed
        direct[region].put_item(
            TableName=table,
            Item=item("a", g=region),
            ConditionExpression="attribute_not_exists(pk)",
        )
    direct.cluster.heal()
    direct.wait(table)
    for region, events in ((US, ["INSERT"]), (EU, ["INSERT", "MODIFY"])):
        assert direct.scan(region, table, IndexName="by-g") == [item("a", g=US)]
        assert [each["eventName"] for each in direct.records(region, table)] == events


def test_shared_settings_reach_every_replica_and_regional_ones_stay(direct):
    table = direct.global_table([US, EU], Tags=[{"Key": "k", "Value": "v"}], **stream("KEYS_ONLY"))
    direct.put(US, table, "a", g="x")
    direct.add_index(EU, table, index("by-g", "g"), g="S")
    direct[EU].update_table(TableName=table, DeletionProtectionEnabled=True)
    direct.change_replica(US, table, "Create", AP)
    direct.wait(table)
    for region in REGIONS:
        assert direct.scan(region, table, IndexName="by-g") == [item("a", g="x")]
        described = direct.describe(region, table)
        assert described["DeletionProtectionEnabled"] is (region == EU)
        tags = direct[region].list_tags_of_resource(ResourceArn=described["TableArn"])["Tags"]
        assert bool(tags) is (region == US)

    with refused("ValidationException", "protected against deletion"):
        direct.change_replica(AP, table, "Delete", EU)
    with refused("ValidationException", "Disabling Stream is not allowed"):
        direct[AP].update_table(TableName=table, StreamSpecification={"StreamEnabled": False})
    direct.remove_index(AP, table, "by-g")
    direct.wait(table)
    assert not any("GlobalSecondaryIndexes" in direct.describe(each, table) for each in REGIONS)


def test_settings_changed_while_the_other_region_is_down_are_merged(deploy):
    regions = deploy()
    us, eu = regions.start(US, EU)
    table = regions.global_table()
    regions.put(US, table, "a", g="x", h="y")
    regions.kill(eu)
    regions.add_index(US, table, index("by-g", "g"), g="S")
    regions.kill(us)
    regions.start(EU)
    regions.add_index(EU, table, index("by-h", "h"), h="S")
    regions.start(US)
    regions.wait(table)
    for region in (US, EU):
        for name in ("by-g", "by-h"):
            assert regions.scan(region, table, IndexName=name) == [item("a", g="x", h="y")]

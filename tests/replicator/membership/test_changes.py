import threading

import pytest
from botocore.exceptions import ClientError

from support import AP, EU, REGIONS, US
from support.running import item, table_request
from support.waiting import eventually


def described(running, region, table):
    description = running[region].describe_table(TableName=table)["Table"]
    replicas = description.get("Replicas", [])
    return description["TableStatus"], {r["RegionName"]: r["ReplicaStatus"] for r in replicas}


def test_each_replica_lists_the_others_and_any_can_add_one(either):
    table = either.global_table([US, EU])
    either.change_replica(EU, table, "Create", AP)
    for region in REGIONS:
        expected = ("ACTIVE", {other: "ACTIVE" for other in REGIONS if other != region})
        eventually(lambda r=region, e=expected: described(either, r, table) == e)
        description = either[region].describe_table(TableName=table)["Table"]
        assert description["GlobalTableVersion"] == "2019.11.21"
        assert description["StreamSpecification"]["StreamViewType"] == "NEW_AND_OLD_IMAGES"


def test_a_replica_joins_a_table_that_is_taking_writes(either):
    table = either.global_table([US, EU])
    for number in range(100):
        either.put(US, table, str(number), filler="x" * 100_000 * (number < 90))
    joined = threading.Event()
    written = []

    def keep_writing():
        while not joined.is_set():
            written.append(f"later {len(written)}")
            either.put(EU, table, written[-1])

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        either.change_replica(US, table, "Create", AP)
        either.wait()
    finally:
        joined.set()
        writer.join()
    either.wait()
    keys = {each["pk"]["S"] for each in either.scan(AP, table)}
    assert keys == {*map(str, range(100)), *written}
    assert either.cluster.verify().equal


def test_a_joiner_gets_tombstones_so_an_older_write_cannot_return(either):
    table = either.global_table([US, EU])
    either.cluster.isolate(EU)
    either.put(EU, table, "a")
    either.delete(US, table, "a")
    either.change_replica(US, table, "Create", AP)
    eventually(
        lambda: described(either, AP, table)[1].get(US) and either.link(US, AP).applied.snapshot
    )
    either.cluster.heal()
    either.wait()
    assert [either.get(region, table, "a") for region in REGIONS] == [None] * 3


def test_a_replica_that_is_still_joining_takes_no_item_requests(direct):
    table = direct.local_table()
    direct.put(US, table, "a")
    direct.cluster.pause(US, EU)
    direct.change_replica(US, table, "Create", EU)
    assert described(direct, US, table) == ("UPDATING", {EU: "CREATING"})
    assert described(direct, EU, table)[0] == "CREATING"
    with pytest.raises(direct[EU].exceptions.ResourceNotFoundException):
        direct.put(EU, table, "b")
    with pytest.raises(direct[US].exceptions.ResourceInUseException):
        direct.change_replica(US, table, "Create", AP)
    with pytest.raises(direct[US].exceptions.ResourceInUseException):
        direct[US].update_table(TableName=table, TableClass="STANDARD")
    direct.cluster.heal()
    direct.wait()
    assert direct.scan(EU, table) == [item("a")]


def test_a_leaver_stays_until_its_writes_are_everywhere(either):
    table = either.global_table()
    either.cluster.pause(EU, AP)
    either.put(EU, table, "parting")
    either.change_replica(US, table, "Delete", EU)
    eventually(lambda: described(either, EU, table)[0] == "DELETING")
    with pytest.raises(either[EU].exceptions.ResourceNotFoundException):
        either.put(EU, table, "too late")

    either.cluster.heal()
    eventually(lambda: table not in either[EU].list_tables()["TableNames"])
    assert either.scan(AP, table) == [item("parting")]
    eventually(lambda: described(either, AP, table) == ("ACTIVE", {US: "ACTIVE"}))


def test_a_region_can_leave_and_join_again(either):
    table = either.global_table([US, EU])
    either.put(EU, table, "first visit")
    either[EU].delete_table(TableName=table)
    eventually(lambda: described(either, US, table) == ("ACTIVE", {}))
    either.change_replica(US, table, "Create", EU)
    either.wait()
    either.put(EU, table, "second visit")
    either.wait()
    for region in (US, EU):
        assert sorted(either.scan(region, table), key=str) == [
            item("first visit"),
            item("second visit"),
        ]


def test_a_region_that_was_down_learns_of_a_new_member(deploy):
    regions = deploy(regions=REGIONS)
    us, eu, ap = regions.start(*REGIONS)
    table = regions.global_table([US, EU])
    regions.kill(eu)
    regions.change_replica(US, table, "Create", AP)
    eventually(lambda: described(regions, US, table)[0] == "ACTIVE")
    regions.put(AP, table, "a")
    regions.kill(us)
    regions.kill(ap)
    regions.start(*REGIONS)
    regions.wait()
    assert regions.get(EU, table, "a") == item("a")


def test_a_replica_that_joins_or_leaves_tells_the_others_itself(deploy):
    regions = deploy(regions=REGIONS)
    regions.start(US, roles="api")  # so it asks nobody, unless it is called
    regions.start(EU, AP)
    table = regions.global_table([US, EU])
    regions[EU].update_table(TableName=table, DisassociationProtectionEnabled=False)
    regions.change_replica(EU, table, "Create", AP)
    eventually(lambda: regions.replicas(US, table) == {EU: "ACTIVE", AP: "ACTIVE"})
    regions[AP].delete_table(TableName=table)
    eventually(lambda: regions.replicas(US, table) == {EU: "ACTIVE"})
    regions.change_replica(EU, table, "Disassociate", EU, DisassociationMode="WAIT_FOR_REPLICATION")
    eventually(lambda: regions.replicas(US, table) == {})


@pytest.mark.parametrize(
    ("updates", "message"),
    [
        ([{"Create": {"RegionName": US}}], "Cannot add, delete, or update the local region"),
        ([{"Create": {"RegionName": EU}}], "one or more replicas already existed as tables"),
        ([{"Create": {"RegionName": "mars-1"}}], "not part of this cluster"),
        ([{"Delete": {"RegionName": AP}}], "were not part of the global table"),
        ([{"Create": {"RegionName": AP}}] * 2, "more than one create or delete"),
        ([{"Update": {"RegionName": AP}}], "does not support Update"),
        ([{"Create": {"RegionName": AP, "KMSMasterKeyId": "k"}}], "does not support KMS"),
    ],
)
def test_a_bad_replica_update_changes_nothing(direct, updates, message):
    table = direct.local_table()
    direct.local_table(EU, name=table)
    with pytest.raises(ClientError, match=f"ValidationException.*{message}"):
        direct[US].update_table(TableName=table, ReplicaUpdates=updates)
    assert described(direct, US, table) == ("ACTIVE", {})


def test_a_provisioned_table_cannot_become_global(direct):
    units = {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}
    request = table_request("fixed") | {
        "BillingMode": "PROVISIONED",
        "ProvisionedThroughput": units,
    }
    direct[US].create_table(**request)
    with pytest.raises(ClientError, match="Pay-Per-Request or AutoScaled"):
        direct.change_replica(US, "fixed", "Create", EU)

"""j5ik2o's persistence plugin on Akka 2.6, in the tables of `examples/event_journal`."""

import pytest
from event_journal.keys import ByPersistenceId, BySequenceNr
from event_journal.tables import JOURNAL, SNAPSHOT

from support import EU, US
from support.toolchains import java_command

pytestmark = pytest.mark.clients

RESOLVER = (
    "-Dj5ik2o.dynamo-db-journal.{0}-key-resolver-class-name="
    "com.github.j5ik2o.akka.persistence.dynamodb.journal.{1}"
)
BY_SEQUENCE_NR = [
    RESOLVER.format("partition", "PartitionKeyResolver$SequenceNumberBased"),
    RESOLVER.format("sort", "SortKeyResolver$SeqNr"),
]


@pytest.mark.parametrize(
    ("sharding", "options"),
    [(ByPersistenceId(), []), (BySequenceNr(), BY_SEQUENCE_NR)],
    ids=["by id", "by number"],
)
def test_an_actor_recovers_in_another_region(direct, run_client, sharding, options):
    java, *arguments = java_command("akka", "Cart.java")
    for table in (JOURNAL, SNAPSHOT):
        direct[US].create_table(**table)
        direct.cluster.replicate(table["TableName"], [EU])

    def shop(region, *things):
        printed = run_client(java, *options, *arguments, *things, AWS_DEFAULT_REGION=region)
        direct.wait()
        return printed.splitlines()

    assert shop(US, "tea", "milk", "jam", "eggs", "rice")[-1] == "cart: tea milk jam eggs rice"
    # The first three things come from the snapshot, and so are not replayed.
    assert shop(EU, "figs") == [
        *("event: eggs", "event: rice", "event: figs"),
        "cart: tea milk jam eggs rice figs",
    ]

    rows = direct.scan(US, "Journal")
    written = {int(row["sequence-nr"]["N"]): (row["pkey"]["S"], row["skey"]["S"]) for row in rows}
    assert written == {number: sharding.key("cart-42", number) for number in range(1, 7)}
    direct.cluster.assert_no_lost_writes()

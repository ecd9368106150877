"""Two customers move house just before their region goes down."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from failover.customers import TABLE, Customers
from failover.routing import FAIL_FAST, Router
from sandbox import EU, MAX_FAULT, US, sandbox

REGIONS = (US, EU)
NAME = TABLE["TableName"]


def main() -> None:
    with sandbox(REGIONS, TABLE) as cluster:
        router = Router({r: cluster.resource(r, **FAIL_FAST).Table(NAME) for r in REGIONS})
        customers = Customers(router)

        def change(customer: str, detail: str, value: str) -> None:
            customers.change(customer, detail, value)
            print(f"  {router.region}  write  {customer}: {detail} = {value}")

        def read(customer: str) -> None:
            details = sorted(customers.details(customer).items())
            shown = ", ".join(f"{detail} = {value}" for detail, value in details)
            print(f"  {router.region}  read   {customer}: {shown}")

        print("All is well")
        change("ada", "address", "Old Street")
        change("grace", "address", "Old Road")
        cluster.wait(NAME)

        with cluster.isolate(US, table=NAME, duration=MAX_FAULT):
            print(f"\n{US} is cut off, but still takes writes")
            change("ada", "address", "New Street")
            change("grace", "address", "New Road")
            with cluster.outage(US, duration=MAX_FAULT):
                print(f"\n{US} goes down")
                read("ada")
                read("grace")
                change("ada", "phone", "555-0100")

        cluster.assert_converged(NAME)
        router.fail_back()
        print(f"\n{US} is back, and replication has caught up")
        read("ada")
        read("grace")

        print("\nLost to last-writer-wins")
        for conflict in cluster.conflicts(NAME):
            lost = {name: value["S"] for name, value in (conflict.loser.item or {}).items()}
            print(f"  {conflict.loser.region}  write  {lost['id']}: address = {lost['address']}")


if __name__ == "__main__":
    main()

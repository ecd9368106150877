"""The application: each customer's contact details, in one item."""

from typing import Any

from .routing import Router

TABLE: dict[str, Any] = {
    "TableName": "Customers",
    "BillingMode": "PAY_PER_REQUEST",
    "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
    "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
}


class Customers:
    def __init__(self, router: Router) -> None:
        self._router = router

    def details(self, customer: str) -> dict[str, str]:
        """A consistent read has all that this region has, which may not be all there is."""
        answer = self._router.call(
            lambda table: table.get_item(Key={"id": customer}, ConsistentRead=True)
        )
        if "Item" not in answer:
            raise LookupError(f"{self._router.region} has no customer {customer!r}")
        return {name: value for name, value in answer["Item"].items() if name != "id"}

    def change(self, customer: str, detail: str, value: str) -> None:
        """It sets one attribute, but what replicates is the whole item."""
        self._router.call(
            lambda table: table.update_item(
                Key={"id": customer},
                UpdateExpression="SET #detail = :value",
                ExpressionAttributeNames={"#detail": detail},
                ExpressionAttributeValues={":value": value},
            )
        )

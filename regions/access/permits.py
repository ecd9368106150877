"""Authorizes one call, before any of it runs."""

from ...dynamodb.errors import AccessDeniedError
from ...dynamodb.shapes import Service
from ...dynamodb.tables import TableDefinition, table_arn
from ...storage.tables import Table
from ..operations.call import Call
from .item_needs import ITEM_NEEDS, ItemNeed
from .policies import ENCLOSING_OPERATION, REQUESTED_REGION, RETURN_CAPACITY, Need, Principal
from .table_needs import table_needs


class Permit:
    def __init__(self, principal: Principal, call: Call) -> None:
        self._principal = principal
        self._region = call.store.region
        self._context = {
            **principal.context,
            REQUESTED_REGION: (self._region,),
            RETURN_CAPACITY: (call.request.get("ReturnConsumedCapacity", "NONE"),),
        }
        self._needs: dict[str, list[ItemNeed]] = {}
        self._judged_by: dict[str, TableDefinition | None] = {}

    async def obtain(self, service: Service, operation: str, call: Call) -> None:
        catalog, call.admit = call.store.catalog, self._admit
        if operation not in ITEM_NEEDS:
            await catalog.refresh()
            for need in table_needs(service, operation, call.request, call.store):
                self._principal.authorize(need, self._context)
            return

        def find_needs() -> None:
            for need in ITEM_NEEDS[operation](call.request, self._region):
                self._needs.setdefault(need.table_name, []).append(need)

        def judge_all() -> None:
            for name, table in tables.items():
                self._judge(name, table and table.definition)

        await call.parsing(find_needs)
        if not all(map(catalog.named, self._needs)):
            await catalog.refresh()
        tables = {name: catalog.named(name) for name in self._needs}
        await call.parsing(judge_all)

    def _admit(self, table: Table) -> None:
        """No item is reached but through here. The table may be a newer one, with another key."""
        if table.name not in self._needs:
            raise AccessDeniedError(f"The call was not authorized for the table {table.name}")
        if self._judged_by[table.name] is not table.definition:
            self._judge(table.name, table.definition)

    def _judge(self, name: str, definition: TableDefinition | None) -> None:
        arn = table_arn(self._region, name)
        for action, _, context_for, index_name, enclosing in self._needs[name]:
            context = context_for(definition)
            if enclosing:
                context = {**context, ENCLOSING_OPERATION: (enclosing,)}
            resource = f"{arn}/index/{index_name}" if index_name else arn
            self._principal.authorize(Need(f"dynamodb:{action}", resource, context), self._context)
        self._judged_by[name] = definition

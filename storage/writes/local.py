"""The committer's entries for the writes that callers make in this region. No I/O."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...dynamodb.actions import Action, Effect, Image
from ...dynamodb.capacity import CONSISTENT, TRANSACTIONAL, Cost, read_cost, write_costs
from ...dynamodb.errors import (
    DynamoDBError,
    ItemCollectionTooLargeError,
    TokenMismatchError,
    TransactionCanceledError,
)
from ...dynamodb.limits import MAX_COLLECTION_BYTES, TOKEN_LIFETIME_S
from ...dynamodb.throttles import ThrottledError
from ...dynamodb.values import encode_item
from ..rules.ids import ItemId, Token
from ..rules.tables import Table
from .batch import Batch
from .mutations import Mutation


@dataclass(slots=True)
class LocalWrite(Mutation[Effect]):
    table: Table
    item_id: ItemId
    key: bytes
    action: Action
    traceparent: str | None = None

    @classmethod
    def of(cls, table: Table, action: Action, traceparent: str | None = None) -> "LocalWrite":
        """Refuses an action that does not suit the table."""
        item_id = ItemId.of(table, action.locate(table.definition))
        key = encode_item(table.definition.keys.project(action.attributes))
        return cls(table, item_id, key, action, traceparent)

    def tables(self) -> Sequence[Table]:
        return (self.table,)

    def items(self) -> Sequence[ItemId]:
        return (self.item_id,)

    def weight_bytes(self) -> int:
        return max(self.action.size, len(self.action.image.json or self.key))

    def apply(self, batch: Batch) -> Effect:
        old = batch.image(self.item_id)
        try:
            new = self.decide(batch, old)
        except DynamoDBError as failure:
            raise (failure.status == 400 and self.pay(batch, old, None)) or failure from None
        if refusal := self.pay(batch, old, new):
            raise refusal
        return self.carry_out(batch, old, new)

    def costs(self, old: Image, new: Image | None, rate: float = CONSISTENT) -> list[Cost]:
        """A write that is not made still costs what its item would, but nothing in an index."""
        if new is None:
            old = new = max(old, self.action.image, key=lambda image: image.size)
        partition_hash = self.item_id.partition_hash
        return write_costs(self.table.definition, partition_hash, self.key, (old, new), rate)

    def pay(self, batch: Batch, old: Image, new: Image | None) -> ThrottledError | None:
        return batch.tab and batch.tab.take(self.table, self.costs(old, new))

    def decide(self, batch: Batch, old: Image) -> Image | None:
        """What to write, if anything. It changes nothing, so a transaction can still refuse."""
        batch.writable_shard(self.table, self.item_id.shard)
        new = self.action.outcome(self.table.definition, old)
        growth = new.size - old.size if new else 0
        if growth > 0 and batch.collection_size(self.item_id) + growth > MAX_COLLECTION_BYTES:
            raise ItemCollectionTooLargeError("Collection size exceeded.")
        return new

    def carry_out(
        self, batch: Batch, old: Image, new: Image | None, transaction_id: str | None = None
    ) -> Effect:
        if new is not None:
            batch.write(
                self.table,
                self.item_id,
                self.key,
                new,
                self.traceparent,
                transaction_id=transaction_id,
            )
        return Effect(old, new or old, batch.collection_size(self.item_id))


_Decision = tuple[LocalWrite, Image, Image | None]
"""With the old image, and the new."""


class Committed(NamedTuple):
    effects: list[Effect | None]  # none for a write that was throttled
    is_replay: bool = False  # of a token that was used before; nothing was written


@dataclass(slots=True)
class BatchWrite(Mutation[Committed]):
    """Unconditional writes to distinct items."""

    writes: list[LocalWrite]

    def tables(self) -> Sequence[Table]:
        return [write.table for write in self.writes]

    def items(self) -> Sequence[ItemId]:
        return [write.item_id for write in self.writes]

    def weight_bytes(self) -> int:
        return sum(write.weight_bytes() for write in self.writes)

    def apply(self, batch: Batch) -> Committed:
        decisions = [(it, old, it.decide(batch, old)) for it, old in self._with_images(batch)]
        refusals = [write.pay(batch, old, new) for write, old, new in decisions]
        if all(refusals) and (first := refusals[0]):
            raise first
        done = zip(decisions, refusals, strict=True)
        return Committed(
            [None if no else it.carry_out(batch, old, new) for (it, old, new), no in done]
        )

    def _with_images(self, batch: Batch) -> list[tuple[LocalWrite, Image]]:
        return [(write, batch.image(write.item_id)) for write in self.writes]


@dataclass(slots=True)
class Transaction(BatchWrite):
    """Writes to distinct items: all of them, or none."""

    is_divisible = False
    token: Token | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def tokens(self) -> Sequence[bytes]:
        return (self.token.text,) if self.token else ()

    def apply(self, batch: Batch) -> Committed:
        for write in self.writes:
            batch.writable_shard(write.table, write.item_id.shard)
        if self.token and (digest := batch.digest_for(self.token.text)):
            if digest != self.token.digest:
                raise TokenMismatchError(
                    "The request uses the same client token as a previous, "
                    "but non-identical request"
                )
            self._pay(batch, [(write.table, [_replay_cost(batch, write)]) for write in self.writes])
            effects = [it.carry_out(batch, old, None) for it, old in self._with_images(batch)]
            return Committed([*effects], is_replay=True)
        decisions = self._decide(batch)
        if self.token:
            batch.use_token(self.token, TOKEN_LIFETIME_S)
        return Committed([it.carry_out(batch, old, new, self.id) for it, old, new in decisions])

    def _decide(self, batch: Batch) -> list[_Decision]:
        decisions: list[_Decision] = []
        failures: list[DynamoDBError | None] = []
        for write, old in self._with_images(batch):
            try:
                decisions.append((write, old, write.decide(batch, old)))
                failures.append(None)
            except DynamoDBError as failure:
                decisions.append((write, old, None))
                failures.append(failure)
        costs = [(it.table, it.costs(old, new, TRANSACTIONAL)) for it, old, new in decisions]
        self._pay(batch, costs)
        if any(failures):
            raise TransactionCanceledError(failures)
        return decisions

    def _pay(self, batch: Batch, parts: list[tuple[Table, list[Cost]]]) -> None:
        if batch.tab and any(refusals := batch.tab.take_together(parts)):
            raise TransactionCanceledError(refusals)


def _replay_cost(batch: Batch, write: LocalWrite) -> Cost:
    size = batch.image(write.item_id).size
    return read_cost(write.item_id.partition_hash, write.key, size, TRANSACTIONAL)

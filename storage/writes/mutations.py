"""What the committer runs. Its main kinds are in `local`, `replicated` and `background`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from ..postgres.batcher import MAX_INDIVISIBLE_BYTES, image_budget
from ..rules.ids import CollectionId, ItemId
from ..rules.tables import ShardId, Table
from .batch import Batch

Result_co = TypeVar("Result_co", covariant=True)


class Mutation(ABC, Generic[Result_co]):
    """One entry of a batch. It says what to lock and load, and is then applied to that."""

    __slots__ = ()
    is_divisible: ClassVar[bool] = True  # whether its caller can retry with fewer items

    @abstractmethod
    def tables(self) -> Sequence[Table]: ...

    @abstractmethod
    def items(self) -> Sequence[ItemId]: ...

    @abstractmethod
    def apply(self, batch: Batch) -> Result_co:
        """Refuses, if it must, before it changes the batch: the other entries go on."""

    def shards(self) -> Sequence[ShardId]:
        """Any that it needs besides those of its items."""
        return ()

    def tokens(self) -> Sequence[bytes]:
        return ()

    def weight_bytes(self) -> int:
        return 0


class Needs(NamedTuple):
    """Of a batch's mutations together. Shards and tokens are sorted, as they are locked in turn."""

    mutations: Sequence[Mutation[Any]]
    tables: dict[int, Table]
    shards: list[ShardId]
    items: list[ItemId]
    collections: list[CollectionId]
    tokens: list[bytes]
    budget: int  # for the bytes of the images that it loads, and of those that it saves

    @classmethod
    def of(cls, mutations: Sequence[Mutation[Any]]) -> "Needs":
        tables = {table.local_id: table for each in mutations for table in each.tables()}
        named = [item_id for each in mutations for item_id in each.items()]
        items = list(set(named))
        shards = {item_id[:2] for item_id in items}
        shards.update([shard for each in mutations for shard in each.shards()])
        measured = {key for key, table in tables.items() if table.definition.has_local_indexes}
        collections = {it.collection_id for it in items if it.local_id in measured}
        tokens = {token for each in mutations for token in each.tokens()}
        budget = image_budget(len(named))
        if len(mutations) == 1 and not mutations[0].is_divisible:
            budget = max(budget, MAX_INDIVISIBLE_BYTES)
        return cls(mutations, tables, sorted(shards), items, [*collections], sorted(tokens), budget)

"""The nodes of an expression."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from ..values import Value

Step = str | int
"""A map's key, or a list's index."""


class Path(Struct, frozen=True):
    """Until the tree is bound, a step that begins with `#` stands for a name."""

    steps: tuple[Step, ...]

    @property
    def attribute(self) -> str:
        return str(self.steps[0])

    def __str__(self) -> str:
        shown = (f"[{step}]" if isinstance(step, int) else step for step in self.steps)
        return f"[{', '.join(shown)}]"


class Constant(Struct, frozen=True):
    value: Value


class Placeholder(Struct, frozen=True):
    """Stands for a value, until the tree is bound."""

    name: str


class Call(Struct, frozen=True):
    """An operator or a function: `AND`, `<=`, `+`, `begins_with`."""

    name: str
    operands: tuple["Node", ...]


Node: TypeAlias = Path | Constant | Placeholder | Call


class Edit(Struct, frozen=True):
    """One action of an update. `REMOVE` has no operand."""

    verb: Literal["SET", "REMOVE", "ADD", "DELETE"]
    path: Path
    operand: Node | None = None


COMPARATORS = ("=", "<>", "<", "<=", ">", ">=")
CONNECTIVES = ("AND", "OR", "NOT")


def attribute(name: str) -> Path:
    return Path((name,))


def call(name: str, *operands: Node) -> Call:
    return Call(name, operands)


def walk(*roots: Node | None) -> Iterator[Node]:
    """Every node, from left to right. It does not recurse, so any depth is safe."""
    stack = [root for root in reversed(roots) if root is not None]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Call):
            stack += reversed(node.operands)


def paths_in(*roots: Node | None) -> list[Path]:
    return [node for node in walk(*roots) if isinstance(node, Path)]


def terms_of(node: Node, connective: str) -> list[Node]:
    """The operands of a run of `AND` or of `OR`, however it is grouped."""
    terms: list[Node] = []
    stack = [node]
    while stack:
        node = stack.pop()
        if isinstance(node, Call) and node.name == connective:
            stack += reversed(node.operands)
        else:
            terms.append(node)
    return terms

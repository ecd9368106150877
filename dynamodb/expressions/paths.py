"""Finding the values that document paths name, and projecting items to them."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from ..errors import ValidationError
from ..values import Item, Value
from .tree import Path, Step

Leaf = TypeVar("Leaf")


class PathTree(Generic[Leaf]):
    """Paths merged by their common beginnings. None may lead into another."""

    __slots__ = ("branches", "first_path", "leaf")

    def __init__(self, first_path: Path) -> None:
        self.first_path = first_path
        self.branches: dict[Step, PathTree[Leaf]] = {}
        self.leaf: Leaf | None = None

    @classmethod
    def of(cls, leaves: Iterable[tuple[Path, Leaf]]) -> "PathTree[Leaf]":
        root = cls(Path(()))
        for path, leaf in leaves:
            root._add(path, leaf)
        return root

    @property
    def is_list(self) -> bool:
        return isinstance(next(iter(self.branches), None), int)

    def _add(self, path: Path, leaf: Leaf) -> None:
        tree = self
        for step in path.steps:
            if tree.leaf is not None:
                raise _clash("overlap", tree.first_path, path)
            if tree.branches and tree.is_list != isinstance(step, int):
                raise _clash("conflict", tree.first_path, path)
            if step not in tree.branches:
                tree.branches[step] = PathTree(path)
            tree = tree.branches[step]
        if tree.branches or tree.leaf is not None:
            raise _clash("overlap", tree.first_path, path)
        tree.leaf = leaf


class Projection:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = tuple(paths)
        self._tree = PathTree.of((path, True) for path in self.paths)

    def __call__(self, item: Item) -> Item:
        return _project_map(self._tree, item)


def find(path: Path, item: Item) -> Value | None:
    value = item.get(path.attribute)
    for step in path.steps[1:]:
        if value is None:
            break
        if isinstance(step, int):
            elements = value.get("L", ())
            value = elements[step] if step < len(elements) else None
        else:
            value = value["M"].get(step) if "M" in value else None
    return value


def _project(tree: PathTree[bool], value: Value) -> Value | None:
    if tree.leaf:
        return value
    if not tree.is_list:
        members = _project_map(tree, value.get("M", {}))
        return {"M": members} if members else None
    elements = value.get("L", ())
    indexes = sorted(index for index in map(int, tree.branches) if index < len(elements))
    kept = [part for index in indexes if (part := _project(tree.branches[index], elements[index]))]
    return {"L": kept} if kept else None


def _project_map(tree: PathTree[bool], members: Item) -> Item:
    return {
        str(name): part
        for name, branch in tree.branches.items()
        if name in members and (part := _project(branch, members[name]))
    }


def _clash(verb: str, first: Path, second: Path) -> ValidationError:
    return ValidationError(
        f"Two document paths {verb} with each other; must remove or rewrite one of these paths; "
        f"path one: {first}, path two: {second}"
    )

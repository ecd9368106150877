"""Tells whether two requests mean the same, for idempotency and page tokens."""

import hashlib
from typing import Any

import msgspec

from .values import SET_TYPES


def digest_of(parameters: Any) -> bytes:
    """Its values must be normalized. The order of map keys and of set members has no meaning."""
    return hashlib.sha256(
        msgspec.json.encode(_with_sorted_sets(parameters), order="sorted")
    ).digest()


def _with_sorted_sets(part: Any) -> Any:
    if isinstance(part, list):
        return [_with_sorted_sets(element) for element in part]
    if not isinstance(part, dict):
        return part
    return {
        name: sorted(value)
        if name in SET_TYPES and isinstance(value, list)
        else _with_sorted_sets(value)
        for name, value in part.items()
    }

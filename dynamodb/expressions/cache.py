"""Keeps parsed texts for the next request that sends them."""

import functools
from collections.abc import Callable
from typing import TypeVar

Tree = TypeVar("Tree")

MAX_SHORT_TEXT_CHARACTERS = 400
MAX_SHORT_TEXTS = 1024
MAX_LONG_TEXTS = 32  # a tree takes a hundred times the memory of its text


def cached(parse: Callable[[str], Tree]) -> Callable[[str], Tree]:
    parse_short = functools.lru_cache(MAX_SHORT_TEXTS)(parse)
    parse_long = functools.lru_cache(MAX_LONG_TEXTS)(parse)

    @functools.wraps(parse)
    def parse_once(text: str) -> Tree:
        return parse_short(text) if len(text) <= MAX_SHORT_TEXT_CHARACTERS else parse_long(text)

    return parse_once

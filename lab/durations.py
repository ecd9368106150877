"""Durations as people type them."""

import re

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


def parse_seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|s|m|h|)", text.strip())
    if match is None:
        raise ValueError("write a duration such as 800ms, 30s or 2m")
    return float(match[1]) * _SECONDS_IN[match[2]]

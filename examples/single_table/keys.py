"""The hierarchical sort key, ORG#TYPE#STATUS#…, and dates as integers."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
DATE_DIGITS = 15  # enough for the year 9999


def path(*parts: str) -> str:
    """Every part ends in `#`, so the prefix for acme does not match acme-labs."""
    if not all(parts):
        raise ValueError(f"no part of a key can be empty, as in {parts}")
    # A `#` in someone's text must not begin a level. `%` goes first, or "%23" would equal "#".
    return "".join(part.replace("%", "%25").replace("#", "%23") + "#" for part in parts)


def to_millis(moment: datetime) -> int:
    if moment.tzinfo is None or moment < EPOCH:
        raise ValueError(f"{moment} must have a zone, and be in 1970 or later")
    return (moment - EPOCH) // MILLISECOND


def from_millis(millis: int) -> datetime:
    return EPOCH + millis * MILLISECOND


def sortable(moment: datetime) -> str:
    """A sort key compares as text, in which 10 comes before 9."""
    return f"{to_millis(moment):0{DATE_DIGITS}}"

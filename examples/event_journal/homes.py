"""A home region for each entity. All its writes go there, where one condition sees them all."""

from collections.abc import Collection
from hashlib import sha256


def home_region(persistence_id: str, regions: Collection[str]) -> str:
    """Every caller gets the same answer, in whatever order it lists the regions."""
    if isinstance(regions, str):
        raise ValueError(f"regions are a list, such as [{regions!r}]")
    if not regions:
        raise ValueError("an entity needs at least one region to be its home")
    return max(regions, key=lambda region: sha256(f"{region} {persistence_id}".encode()).digest())

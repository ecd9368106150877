"""The tags of tables and of scalable targets."""

import re
from collections.abc import Mapping

from .errors import ValidationError, invalid_parameter
from .limits import MAX_TAGS
from .shapes import Request

_ALLOWED_TEXT = re.compile(r"[\w\s+\-=.:/@]*")


def with_tags(tags: Mapping[str, str], listed: list[Request]) -> dict[str, str]:
    added = {tag["Key"]: tag["Value"] for tag in listed}
    if len(added) < len(listed):
        raise ValidationError("Duplicate Tag Keys provided as input")
    check_tags(added)
    merged = {**tags, **added}
    if len(merged) > MAX_TAGS:
        raise invalid_parameter(f"Number of Tags exceed the limit of {MAX_TAGS} for the resource")
    return merged


def check_tags(tags: Mapping[str, str]) -> None:
    for key, value in tags.items():
        if key.lower().startswith("aws:"):
            raise ValidationError(f"Tag Key cannot be prefixed with aws:, Key: {key}")
        for part, text in (("Key", key), ("Value", value)):
            if not _ALLOWED_TEXT.fullmatch(text):
                raise ValidationError(f"The Tag {part} provided is invalid, {part}: {text}")

"""Reading a file that a person has saved."""

import json
import re
from pathlib import Path

from .errors import SetupError


class NotTextError(SetupError):
    pass


def read_text(path: Path, max_bytes: int, encoding: str | None = None, hint: str = "") -> str:
    """With every line ending made \\n. Unless told otherwise, it takes UTF-8, -16 or -32."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}{hint}") from None
    if len(data) > max_bytes:
        raise SetupError(f"{path} is over {max_bytes:,} bytes{hint}")
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotTextError(
            f"{path}:{line}: this is not {encoding or 'UTF-8'} text; save it as UTF-8"
        ) from None
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))

"""Named SQL statements. In a file here, each begins with a line `-- name: its_name`."""

import re
from importlib import resources


def statements(file_stem: str) -> dict[str, str]:
    text = resources.files(__name__).joinpath(f"{file_stem}.sql").read_text("utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))

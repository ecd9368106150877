import re
import sys

from support import CHECKOUT
from support.commands import run


def test_the_example_prints_what_it_says(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)
    result = run("-c", example, program=sys.executable, cwd=tmp_path)
    assert result.stdout.splitlines() == re.findall(r"print\(.*  # (.*)", example), result
    assert (result.returncode, result.stderr) == (0, "")

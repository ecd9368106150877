import os
import subprocess
import sys
from pathlib import Path

GLOBALTABLES = Path(sys.executable).with_name("globaltables")


def run(*arguments, program=GLOBALTABLES, cwd=None, **environment):
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=300,
    )


def refusal(*arguments, **options):
    """The one line with which the command refuses to run."""
    result = run(*arguments, **options)
    assert result.returncode == 2, result
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    return line

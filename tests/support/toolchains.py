"""The programs and libraries of other ecosystems, fetched once into the cache."""

import hashlib
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from globaltables.lab import SetupError
from globaltables.lab.local.cache import cached, from_conda_forge
from globaltables.lab.local.java import COPY_JARS, find_java, find_maven, maven_environment
from support import CHECKOUT
from support.servers import skip_unless_in_ci

CLIENTS = CHECKOUT / "tests/clients"

_CURE = "check the network"


@contextmanager
def _fetching():
    try:
        yield
    except SetupError as error:
        skip_unless_in_ci(str(error))


@_fetching()
def conda_prefix(package, major):
    return from_conda_forge(package, major, _CURE)


def installed_or_fetched(program, package, major):
    return Path(shutil.which(program) or conda_prefix(package, major) / "bin" / program)


def built(project, program, *arguments, environment=os.environ):
    """A copy of `clients/<project>` in which the command has run. An edit makes a new one."""
    sources = sorted(path for path in (CLIENTS / project).iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    beside_it = {**environment, "PATH": f"{program.parent}:{os.environ['PATH']}"}

    def build(folder):
        folder.mkdir()
        for source in sources:
            shutil.copy(source, folder)
        result = subprocess.run(
            [program, *arguments], cwd=folder, env=beside_it, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr

    return cached(f"client-{project}-{digest[:12]}", build)


@_fetching()
def java_command(project, source):
    """Runs one source file, with the libraries that the project's pom.xml names."""
    java = find_java()
    folder = built(project, find_maven(_CURE), *COPY_JARS, environment=maven_environment(java))
    return java, "-XX:TieredStopAtLevel=1", "-cp", f"{folder}:{folder}/libs/*", folder / source

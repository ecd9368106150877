"""Programs that were not installed, fetched once and kept."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from ...regions.config.errors import SetupError
from .processes import run_coroutine

CACHE_VARIABLE = "GLOBALTABLES_CACHE_DIR"
MAX_REASON_CHARACTERS = 300

_COMPLETE = ".complete"


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).absolute()
    # For root, PostgreSQL runs as another user, who cannot look into root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/globaltables")
    return platformdirs.user_cache_path("globaltables")


def is_cached(name: str) -> bool:
    return (cache_folder() / name / _COMPLETE).exists()


def cached(name: str, fetch: Callable[[Path], None]) -> Path:
    """The cache's folder of that name. `fetch` fills it, unless that was done to the end before."""
    folder = cache_folder() / name
    complete = folder / _COMPLETE
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = (folder.parent / f"{name}.lock").open("w")
    except OSError as error:
        raise SetupError(
            f"cannot write to {folder.parent}: {error.strerror}; set {CACHE_VARIABLE}"
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            complete.touch()
    return folder


def from_conda_forge(package: str, major: int, cure: str) -> Path:
    """The prefix that holds the package and all that it needs."""

    async def install(prefix: Path) -> None:
        import rattler  # slow to import, and needed only once

        records = await rattler.solve(
            ["conda-forge"],
            [f"{package} {major}.*"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages")

    def fetch(prefix: Path) -> None:
        print(f"Fetching {package} {major} from conda-forge, once, into {prefix}", file=sys.stderr)
        try:
            run_coroutine(install(prefix))
        except Exception as error:  # rattler's errors share no base class
            reason = " ".join(str(error).split())[:MAX_REASON_CHARACTERS]
            raise SetupError(f"cannot fetch {package} {major}: {reason}; {cure}") from None

    return cached(f"{package}-{major}", fetch)

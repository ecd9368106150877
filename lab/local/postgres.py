"""A real PostgreSQL server for a local cluster, and a database on it for each region."""

import asyncio
import errno
import glob
import os
import pwd
import re
import secrets
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...regions.config.errors import SetupError
from ...regions.config.parsers import MAX_REGIONS, Address
from ...storage.postgres import server_admin
from ...storage.postgres.database import DatabaseUnavailableError
from .cache import CACHE_VARIABLE, from_conda_forge
from .postgres_template import Template
from .processes import Child, Result, Workspace, run_coroutine

OLDEST_MAJOR = 14
FETCHED_MAJOR = 17
MAX_CONNECTIONS = 24 * MAX_REGIONS

INSTALLED_AT = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)

_USER = "globaltables"
_INITDB_FLAGS = (f"--username={_USER}", "--auth=scram-sha-256", "--locale=C", "-EUTF8")


class LocalPostgres:
    def __init__(self, folder: Path, address: Address, password: str, workspace: Workspace) -> None:
        self.dsn = f"postgresql://{_USER}:{password}@{address}/postgres?sslmode=disable"
        self._folder = folder
        self._address = address
        self._password = password
        self._workspace = workspace

    @contextmanager
    def running(self) -> Iterator[Child]:
        """Starts the server, without waiting until it `answers`."""
        version_file = self._folder / "PG_VERSION"
        programs = find_programs(int(version_file.read_text()) if version_file.exists() else None)
        if not version_file.exists():
            self._initialize(programs)
        settings = {
            "listen_addresses": self._address.host,
            "port": self._address.port,
            "unix_socket_directories": "",
            "max_connections": MAX_CONNECTIONS,
        }
        with _as_its_owner(self._folder) as (path, options):
            command = [programs / "postgres", "-D", path]
            command += [f"--{name}={value}" for name, value in settings.items()]
            with self._child("postgres", command, options) as server:
                yield server

    def answers(self) -> bool:
        return answers(self.dsn)

    def _initialize(self, programs: Path) -> None:
        """Beside the real folder, so that an interrupted run leaves no half-made one."""
        draft = self._folder.with_name(f"{self._folder.name}.new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        template = Template(programs, _INITDB_FLAGS)
        if not template.unpack(draft / "data"):
            self._run_initdb(programs, draft)
            template.keep(draft / "data")
        self._set_password(programs, draft)
        with _as_its_owner(draft) as (path, options):
            command = [programs / "initdb", f"--pgdata={path}/data", "--sync-only"]
            self._child("initdb", command, options).run_to_end()
        (draft / "data").rename(self._folder)
        _sync_entries(self._folder.parent)
        shutil.rmtree(draft)

    def _run_initdb(self, programs: Path, draft: Path) -> None:
        """With a password that nobody keeps, as other clusters will start from the same files."""
        (draft / "password").write_text(secrets.token_hex(16))
        (draft / "password").chmod(0o644)  # the folder guards it
        with _as_its_owner(draft) as (path, options):
            command = [programs / "initdb", f"--pgdata={path}/data", f"--pwfile={path}/password"]
            self._child("initdb", [*command, *_INITDB_FLAGS, "--no-sync"], options).run_to_end()

    def _set_password(self, programs: Path, draft: Path) -> None:
        """In single-user mode, which needs no login."""
        quoted = self._password.replace("'", "''")
        with _as_its_owner(draft) as (path, options), tempfile.TemporaryFile("w+") as script:
            script.write(f"ALTER ROLE {_USER} PASSWORD '{quoted}'\n")
            script.seek(0)
            command = [programs / "postgres", "--single", "-D", f"{path}/data"]
            command += ["--exit_on_error=on", "--log_min_error_statement=panic", "postgres"]
            descriptors = [*options.get("pass_fds", ()), script.fileno()]
            options |= {"stdin": script.fileno(), "pass_fds": descriptors}
            self._child("initdb", command, options).run_to_end()

    def _child(self, name: str, command: list[Any], options: dict[str, Any]) -> Child:
        # The user's PG* variables are about their own server. SIGINT is the fast, clean shutdown.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
        environment["LC_ALL"] = "C"
        return Child(name, self._workspace, command, environment, signal.SIGINT, options)


def find_programs(major: int | None) -> Path:
    """The folder of `postgres` and `initdb`. Existing data needs the `major` that made it."""
    on_path = shutil.which("initdb")
    folders = [Path(on_path).resolve().parent] if on_path else []
    folders += [Path(each) for pattern in INSTALLED_AT for each in glob.glob(pattern)]
    usable = {_major_of(folder): folder for folder in reversed(folders) if _can_run(folder)}
    wanted = major or max(usable, default=0)
    if wanted >= OLDEST_MAJOR and wanted in usable:
        return usable[wanted]
    major = major or FETCHED_MAJOR
    cure = f"install PostgreSQL {major}, or name a running server with --postgres"
    fetched = from_conda_forge("postgresql", major, cure) / "bin"
    if not _can_run(fetched):
        raise SetupError(
            f"PostgreSQL will not run as root, and other users cannot reach {fetched}; "
            f"set {CACHE_VARIABLE} to a folder that they can"
        )
    return fetched


def answers(dsn: str) -> bool:
    try:
        _run(server_admin.ping(dsn))
    except SetupError:
        return False
    return True


def database_dsn(server_dsn: str, database: str) -> str:
    parts = urlsplit(server_dsn)
    return f"{parts.scheme}://{parts.netloc}/{database}{'?' if parts.query else ''}{parts.query}"


def list_databases(server_dsn: str) -> set[str]:
    return _run(server_admin.list_databases(server_dsn))


def create_databases(server_dsn: str, names: Iterable[str]) -> None:
    async def create_all() -> None:
        await asyncio.gather(*(server_admin.create_database(server_dsn, name) for name in names))

    _run(create_all())


def drop_databases(server_dsn: str, names: Iterable[str]) -> None:
    for name in names:
        _run(server_admin.drop_database(server_dsn, name))


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    try:
        return run_coroutine(work)
    except DatabaseUnavailableError as error:
        raise SetupError(f"{error}; start that server, or correct --postgres") from None
    except server_admin.StatementRefusedError as error:
        raise SetupError(f"{error}; give --postgres a user that may create databases") from None


def _sync_entries(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EBADF, errno.EINVAL):  # some file systems cannot do this
            raise
    finally:
        os.close(descriptor)


def _major_of(folder: Path) -> int:
    banner = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True)
    match = re.search(r"\) (\d+)", banner.stdout)
    return int(match[1]) if match else 0


def _can_run(folder: Path) -> bool:
    if not all(os.access(folder / name, os.X_OK) for name in ("postgres", "initdb")):
        return False
    server = (folder / "postgres").resolve()
    return os.geteuid() != 0 or all(
        each.stat().st_mode & stat.S_IXOTH for each in (server, *server.parents)
    )


@contextmanager
def _as_its_owner(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path by which PostgreSQL reaches its folder, and the options to start it with.

    It refuses to run as root, so root hands the folder to an unprivileged user. That user may be
    unable to reach it by name, as in root's home, and so inherits an open descriptor instead.
    """
    if os.geteuid() != 0:
        yield str(folder), {}
        return
    user = _unprivileged_user(folder.stat().st_uid)
    if folder.stat().st_uid != user.pw_uid:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    descriptor = os.open(folder, os.O_RDONLY)
    options = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"}
    try:
        path = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else str(folder)
        yield path, {**options, "pass_fds": [descriptor]}
    finally:
        os.close(descriptor)


def _unprivileged_user(owner: int) -> pwd.struct_passwd:
    """The folder's owner if that is not root, so that they can still use it afterwards."""
    if owner != 0:
        with suppress(KeyError):
            return pwd.getpwuid(owner)
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise SetupError("PostgreSQL will not run as root; add a user called postgres, or drop root")

"""The servers that are compared: ours, and the emulators, which are installed into the cache."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from globaltables.lab.local.cache import cached
from globaltables.lab.local.launch import LocalCluster, launch
from globaltables.lab.local.options import Options
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.processes import Child, Workspace
from globaltables.regions.config.parsers import Address

from .calls import Client

Emulator = Literal["dynalite", "dynoxide", "ministack", "moto"]

VERSIONS: dict[Emulator, str] = {
    "dynalite": "4.0.0",
    "dynoxide": "3.2.0",
    "ministack": "1.5.33",
    "moto": "5.2.7",
}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Below the checkout, because /tmp may be in memory, where a flush costs nothing."""
    parent = Path(__file__).parent.parent / "build"
    parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as folder:
        yield Path(folder)


@contextmanager
def ours(**options: object) -> Iterator[LocalCluster]:
    """As `globaltables up` runs it."""
    with scratch_folder() as folder, launch(Options(data_dir=folder, **options)) as cluster:
        yield cluster


def installed(name: Emulator) -> Path:
    """The emulator's program."""
    version = VERSIONS[name]

    def install(folder: Path) -> None:
        print(f"Installing {name} {version}, once, into {folder}", file=sys.stderr)
        if name == "dynalite":
            options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.check_call(
                ["npm", "install", *options, "--prefix", folder, f"{name}@{version}"]
            )
            return
        if name == "dynoxide":
            options = ["--quiet", "--locked", "--no-default-features"]
            options += ["--features=native-sqlite,http-server,cli", f"--version={version}"]
            subprocess.check_call(["cargo", "install", *options, "--root", folder, "dynoxide-rs"])
            return
        subprocess.check_call([sys.executable, "-m", "venv", folder])
        wanted = f"{name}{'[server]' if name == 'moto' else ''}=={version}"
        options = ["--quiet", "--disable-pip-version-check"]
        subprocess.check_call([folder / "bin/pip", "install", *options, wanted])

    program = {"dynalite": "node_modules/.bin/dynalite", "moto": "bin/moto_server"}
    return cached(f"{name}-{version}", install) / program.get(name, f"bin/{name}")


@contextmanager
def emulator(name: Emulator) -> Iterator[str]:
    """Gives its endpoint once it answers."""
    program = installed(name)
    with scratch_folder() as folder:
        with Ports() as ports:
            address = ports.take()
        arguments, variables = _settings(name, address, folder)
        environment = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", **variables}
        with Child(name, Workspace(folder), [program, *arguments], environment) as server:
            server.wait_until_ready(lambda: _answers(address.url))
            yield address.url


def _settings(name: Emulator, address: Address, folder: Path) -> tuple[list[str], dict[str, str]]:
    place = ["--host", address.host, "--port", str(address.port)]
    if name == "dynalite":
        return [*place, "--path", str(folder / "data"), "--createTableMs", "0"], {}
    if name == "dynoxide":
        return [*place, "--db-path", str(folder / "data.db")], {}
    if name == "moto":
        return place, {}
    return [], {
        "BIND_HOST": address.host,
        "GATEWAY_PORT": str(address.port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "TMPDIR": str(folder),
        # Given a Docker engine, it would remove the containers of any other ministack.
        "DOCKER_HOST": f"unix://{folder}/no-engine",
    }


def _answers(endpoint: str) -> bool:
    try:
        Client(endpoint)("ListTables")
    except OSError:
        return False
    return True

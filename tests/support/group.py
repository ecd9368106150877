"""Real etcd, Patroni and PostgreSQL processes, set up by the shipped overlay and patroni.yml."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

from globaltables.lab import SetupError
from globaltables.lab.local.cache import cached, from_conda_forge
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import find_programs
from globaltables.lab.local.processes import Child, Workspace
from support import CHECKOUT
from support.network import Network
from support.servers import skip_unless_in_ci
from support.waiting import eventually

DEPLOY = CHECKOUT / "deploy"
OVERLAY = DEPLOY / "failover.compose.yml"
NODES = ("node-1", "node-2", "node-3")
PATIENCE_S = 120

SERVICES = yaml.safe_load(OVERLAY.read_text().replace("!reset ", ""))["services"]


def _patroni():
    """The image's release. Under root it needs a Python that PostgreSQL's user can reach."""
    (wanted,) = re.findall(r"'(patroni\[.*)'", (DEPLOY / "patroni.Dockerfile").read_text())

    def install(folder):
        python = sys.executable
        if os.geteuid() == 0:
            python = from_conda_forge("python", 3, "check the network") / "bin" / "python"
        subprocess.check_call([python, "-m", "venv", folder])
        subprocess.check_call([folder / "bin/pip", "install", "--quiet", wanted])

    return cached(f"patroni-{wanted.partition('==')[2]}", install) / "bin" / "patroni"


class Group:
    def __init__(self, stack, logs):
        try:
            etcd = from_conda_forge("etcd", 3, "check the network") / "bin" / "etcd"
            patroni = _patroni()
        except (SetupError, subprocess.CalledProcessError) as error:
            skip_unless_in_ci(f"etcd or Patroni is not available: {error}")
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="group-")))
        self._network = Network(stack.enter_context(Ports()), SERVICES)
        options = {"cwd": str(self._folder)}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self._folder, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        settings = shutil.copy(DEPLOY / "patroni.yml", self._folder)
        commands = {"etcd": [etcd], "node": [patroni, settings]}
        self.processes = {
            name: Child(name, Workspace(logs), command, self._environment(name), options=options)
            for name in SERVICES
            if (command := commands.get(name.partition("-")[0]))
        }
        for name, process in self.processes.items():
            stack.enter_context(process)
            if name in NODES:
                stack.callback(self.signal, name, signal.SIGKILL)
        (dsn,) = SERVICES["storage-us-east-1"]["environment"].values()
        self.dsn = self._network.seen_from("storage-us-east-1", dsn)
        self.wait_until_whole()

    def _environment(self, name):
        given = SERVICES[name]["environment"]
        environment = {key: self._network.seen_from(name, value) for key, value in given.items()}
        environment |= {key: str(self._folder / name) for key in given if key.endswith("DATA_DIR")}
        assert "0.0.0.0" not in str(environment)
        path = f"{find_programs(None)}:/usr/bin:/bin"
        return {**environment, "PATH": path, "HOME": str(self._folder), "LC_ALL": "C"}

    def dsn_of(self, node):
        return re.sub(r"@.*/", f"@{self._network.address(node, 5432)}/", self.dsn)

    def _is(self, node, role):
        url = f"{self._network.address(node, 8008).url}/{role}"
        try:
            return httpx.get(url, timeout=1, trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False

    def leader(self):
        return eventually(lambda: next((n for n in NODES if self._is(n, "primary")), 0), PATIENCE_S)

    def wait_until_whole(self):
        eventually(lambda: sum(self._is(each, "quorum") for each in NODES) == 2, PATIENCE_S)

    def servers_of(self, node):
        """The processes of its PostgreSQL, which Patroni detaches from itself."""
        with suppress(OSError, psutil.Error):
            pid = (self._folder / node / "postmaster.pid").read_text().split()[0]
            if (server := psutil.Process(int(pid))).cwd() == str(self._folder / node):
                return [server, *server.children()]
        return []

    def signal(self, node, number, *, spares_patroni=False):
        """As if its machine had met that fate."""
        patroni = self.processes[node]
        if patroni.is_running and not spares_patroni:
            os.kill(patroni.pid, number)
        for each in self.servers_of(node):
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)


@contextmanager
def running_group(logs):
    with ExitStack() as stack:
        yield Group(stack, logs)

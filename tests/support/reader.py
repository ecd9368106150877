"""Follows a page of the manual as its reader would, in a folder of its own."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack

from globaltables.lab import Cluster
from globaltables.lab.local.processes import Child, Workspace
from support import CHECKOUT
from support.commands import GLOBALTABLES

COMMAND_TIMEOUT_S = 300
DEFAULT_ENDPOINT = "http://127.0.0.1:8000"

_UP = re.compile(r"(\w+=\S+ )*globaltables up\b")
_ENDLESS = re.compile(r"globaltables (serve|gateway|status --watch)\b")
_VARYING = re.compile(r"\d{4}-\d\d-\d\dT\S+Z|<?\b[\d.]+m?s\b|\b0 |█+|\b[0-9a-f]{32}\b")


def commands(page):
    """Each command on the page, and the output that is shown for it, if any can be."""
    text = (CHECKOUT / page).read_text().replace("\\\n", "")
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", text, re.S):
        if language == "sh":
            yield from ((line.split("  # ")[0].strip(), None) for line in block.splitlines())
        else:
            yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def gist(output):
    """Its lines, without the times, the ids, the bars and the padding that differ in each run."""
    return [" ".join(_VARYING.sub("", line).split()) for line in output.splitlines()]


class Reader(ExitStack):
    """`stand_ins` replace text in what it types, such as the default port by a free one."""

    def __init__(self, folder, environment):
        super().__init__()
        self.folder = folder
        self.environment = {**environment, "PATH": f"{GLOBALTABLES.parent}:{environment['PATH']}"}
        self.stand_ins = {}
        self.cluster = None
        self._up = None

    def attach(self, cluster):
        self.cluster = cluster
        self.environment["GLOBALTABLES_ENDPOINT"] = cluster.endpoint
        self.stand_ins[DEFAULT_ENDPOINT] = cluster.endpoint

    def save(self, name, text):
        (self.folder / name).write_text(self._localised(text))

    def type(self, command):
        """Gives what it printed. One that runs until Ctrl-C goes on in the background."""
        command = self._localised(command)
        if command.startswith("export "):
            self.environment |= dict(each.split("=", 1) for each in shlex.split(command)[1:])
        elif _UP.match(command):
            self._restart_cluster(command)
        elif _ENDLESS.match(command):
            child = self.start(command.removesuffix(" &"))
            child.wait_until_ready(child.log.read_text)
        else:
            return self._run(command)
        return ""

    def start(self, command):
        logs = self.folder / "terminals"
        name = str(len(list(logs.glob("*"))))
        words, inside = ["env", *shlex.split(command)], {"cwd": str(self.folder)}
        environment = {**self.environment, "PYTHONUNBUFFERED": "1"}
        return self.enter_context(Child(name, Workspace(logs), words, environment, options=inside))

    def _run(self, command):
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT_S,
        )
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def _restart_cluster(self, command):
        if self._up:
            self._up.stop()
        self._up = up = self.start(f"{command} --port 0")
        up.wait_until_ready(lambda: "Ready" in up.log.read_text())
        (listing,) = self.folder.glob("*/cluster.json")
        token = listing.with_name("token")
        endpoint = json.loads(listing.read_text())["endpoint"]
        self.attach(Cluster(endpoint, token=token.read_text().strip() if token.exists() else None))

    def _localised(self, text):
        for shown, real in self.stand_ins.items():
            text = text.replace(shown, real)
        return text

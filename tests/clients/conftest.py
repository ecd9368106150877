import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import US
from support.servers import DUMMY_KEY

CLIENT_TIMEOUT_S = 600


class _Tripwire(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.calls.append(f"{self.requestline} {self.headers.get('x-amz-target', '')}")
        self.send_error(403)

    do_CONNECT = do_GET = do_POST = do_PUT = refuse  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def tripwire():
    """A port that stands for every other service and host. A call to it fails the test."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Tripwire) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server.server_port
        server.shutdown()
    assert server.calls == []


@pytest.fixture
def environment_for(tripwire, tmp_path):
    """Gives a client's whole environment, so that none of the developer's settings reach it."""
    elsewhere = f"http://127.0.0.1:{tripwire}"
    java_proxies = [
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={tripwire}"
        for scheme in ("http", "https")
    ]

    def environment(cluster):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "GLOBALTABLES_ENDPOINT": cluster.endpoint,
            "AWS_ENDPOINT_URL_DYNAMODB": cluster.endpoint,
            "AWS_DEFAULT_REGION": US,
            "AWS_EC2_METADATA_DISABLED": "true",
            **DUMMY_KEY,
            **dict.fromkeys(["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"], elsewhere),
            "NO_PROXY": "127.0.0.1",
            "JDK_JAVA_OPTIONS": " ".join(
                [*java_proxies, "-Dhttp.nonProxyHosts=127.0.0.1", f"-Duser.home={tmp_path}"]
            ),
        }

    return environment


@pytest.fixture
def run_client(direct, environment_for, tmp_path):
    """Runs a program against the shared cluster, and gives what it printed."""

    def run(*command, **variables):
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment_for(direct.cluster) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=CLIENT_TIMEOUT_S,
        )
        assert result.returncode == 0, f"{Path(command[0]).name}:\n{result.stdout}{result.stderr}"
        return result.stdout

    return run

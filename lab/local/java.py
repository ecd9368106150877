"""Java and Maven: the installed ones, or else fetched."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from .cache import cache_folder, from_conda_forge

OLDEST_JAVA = 17
FETCHED_JAVA = 21
FETCHED_MAVEN = 3

COPY_JARS = (
    *("-B", "-q", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"),
    *("-DoutputDirectory=libs", "-DincludeScope=runtime"),
)
"""Maven's arguments to put all that a `pom.xml` needs into `libs`."""

_SYSTEM_TRUST_STORES = ("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts")


def find_java() -> Path:
    home = os.environ.get("JAVA_HOME")
    for candidate in (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")):
        if candidate and _java_major(candidate) >= OLDEST_JAVA:
            return Path(candidate).absolute()
    cure = f"install Java {OLDEST_JAVA} or later, or use --transport direct"
    return from_conda_forge("openjdk", FETCHED_JAVA, cure) / "bin" / "java"


def find_maven(cure: str) -> Path:
    installed = shutil.which("mvn")
    return Path(installed or from_conda_forge("maven", FETCHED_MAVEN, cure) / "bin" / "mvn")


def maven_environment(java: Path) -> dict[str, str]:
    environment = {**os.environ, "JAVA_HOME": str(java.resolve().parent.parent)}
    # A fetched Java knows only public authorities, and not one that this machine has added.
    stores = [store for store in _SYSTEM_TRUST_STORES if os.path.exists(store)]
    if stores and java.is_relative_to(cache_folder()):
        users_options = environment.get("MAVEN_OPTS", "")
        environment["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore={stores[0]} {users_options}"
    return environment


def _java_major(java: str) -> int:
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace")
    match = re.search(r'version "(\d+)', banner.stderr)
    return int(match[1]) if match else 0

"""The package works away from its checkout."""

import shutil
import subprocess
import sys

import pytest

from support import CHECKOUT
from support.commands import run

pytestmark = pytest.mark.long

PACKAGES = ("dynamodb", "storage", "streams", "replicator", "regions", "lab")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(
            CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_beside_a_users_own_modules(tmp_path, source, environment, origin):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        build = [sys.executable, "-m", "build", "--outdir", tmp_path, source]
        subprocess.run(build, check=True, capture_output=True)
        (requirement,) = tmp_path.glob("*.whl")
    pip = environment / "pip"
    subprocess.run([pip, "uninstall", "-qy", "globaltables"], check=True)
    constraints = CHECKOUT / "constraints.txt"
    subprocess.run([pip, "install", "-q", "-c", constraints, requirement], check=True)

    for name in (*PACKAGES, "globaltables", "httpx"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported a module of the user')")
    result = run("demo", program=environment / "globaltables", cwd=tmp_path)
    assert result.returncode == 0, result
    assert "orders: equal" in result.stdout
    assert (
        "did you mean"
        in run("serve", "--region", "us-east", program=environment / "globaltables").stderr
    )

"""The manual's walk-through, which has the steps of AWS's."""

import pytest

from support import AP, EU, US
from support.reader import Reader, commands
from support.toolchains import conda_prefix

pytestmark = pytest.mark.clients


def test_it_adds_replicas_reads_there_and_removes_one(direct, environment_for, tmp_path):
    environment = environment_for(direct.cluster)
    environment["PATH"] = f"{conda_prefix('awscli', 2) / 'bin'}:{environment['PATH']}"
    with Reader(tmp_path, environment) as reader:
        reader.attach(direct.cluster)
        for command, shown in commands("docs/clients.md"):
            assert reader.type(command) == (shown or ""), command
    assert direct.replicas(AP, "songs") == {US: "ACTIVE"}
    assert not direct.holds(EU, "songs")

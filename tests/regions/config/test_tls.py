"""Two regions and a gateway with TLS on every connection, and a login at Kafka."""

import os
import ssl
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from globaltables.lab import Cluster, ClusterError
from globaltables.lab.local.kafka import LocalKafka
from globaltables.lab.local.ports import Ports
from globaltables.lab.local.postgres import LocalPostgres, create_databases
from globaltables.lab.local.processes import Workspace
from globaltables.lab.local.services import service
from support import EU, US
from support.access import TOKEN
from support.commands import refusal, run
from support.early_clients import run_guarded
from support.running import sql
from support.waiting import eventually

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("local_kafka_is_available")]

KAFKA_PASSWORD, POSTGRES_PASSWORD = "kafkas-password", "postgres-password"


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class GuardedBroker(LocalKafka):
    def _properties(self):
        pair = "".join((self._folder.parent / f"ours.{end}").read_text() for end in ("key", "pem"))
        (self._folder / "pair.pem").write_text(pair)
        login = f'username="us" password="{KAFKA_PASSWORD}" user_us="{KAFKA_PASSWORD}"'
        settings = {
            "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": "org.apache.kafka.common.security."
            f"plain.PlainLoginModule required {login};",
            **{f"ssl.{store}store.type": "PEM" for store in ("key", "trust")},
            "ssl.keystore.location": "pair.pem",
            "ssl.truststore.location": "../ours.pem",
        }
        text = super()._properties().replace("PLAINTEXT://", "SASL_SSL://")
        return text + "".join(f"{name}={value}\n" for name, value in settings.items())


def start_postgres(stack, folder, address):
    server = LocalPostgres(folder / "postgres", address, POSTGRES_PASSWORD, Workspace(folder))
    stack.enter_context(server.running()).wait_until_ready(server.answers)
    create_databases(server.dsn, [US, EU])
    owner = (folder / "postgres").stat()
    for ours, theirs in (("ours.pem", "server.crt"), ("ours.key", "server.key")):
        (path := folder / "postgres" / theirs).write_text((folder / ours).read_text())
        path.chmod(0o600)
        os.chown(path, owner.st_uid, owner.st_gid)
    (folder / "postgres/pg_hba.conf").write_text("hostssl all all all scram-sha-256\n")
    sql(server.dsn, "ALTER SYSTEM SET ssl = on")
    sql(server.dsn, "SELECT pg_reload_conf()")
    eventually(lambda: not server.answers())


def test_a_write_replicates_with_every_connection_guarded(tmp_path):
    ours, _ = make_certificate(tmp_path, "ours")
    foreign, _ = make_certificate(tmp_path, "foreign")
    (tmp_path / "token").write_text(f"{TOKEN}\nthe-token-that-comes-next\n")
    (tmp_path / "kafka-password").write_text(f"{KAFKA_PASSWORD}\n")
    workspace = Workspace(tmp_path / "logs")
    with ExitStack() as stack:
        ports = stack.enter_context(Ports())
        broker = GuardedBroker(tmp_path / "kafka", ports.take(), ports.take(), Workspace(tmp_path))
        java = stack.enter_context(broker.running())
        start_postgres(stack, tmp_path, postgres := ports.take())
        java.wait_until_ready(broker.answers)

        addresses = {name: ports.take() for name in (US, EU, "gateway")}
        text = 'token_file = "token"\nca_file = "ours.pem"\n'
        text += '[tls]\ncertificate = "ours.pem"\nkey = "ours.key"\n'
        text += f'[gateway]\nlisten = "{addresses["gateway"]}"\n'
        for name in (US, EU):
            text += f"""[regions.{name}]
                endpoint = "https://{addresses[name]}"
                postgres = "postgresql://globaltables@{postgres}/{name}?sslmode=verify-full&sslrootcert={ours}"
                archive = "archive"
                kafka = "{broker.address}"
                kafka_tls = "true"
                kafka_user = "us"
                kafka_password_file = "kafka-password"
                """
        (config := tmp_path / "cluster.toml").write_text(text)
        trust, password = ssl.create_default_context(cafile=ours), {"PGPASSWORD": POSTGRES_PASSWORD}

        def start(name, **variables):
            child = service(name, workspace, config, password | variables)

            def is_up():
                try:
                    url = f"https://{addresses[name]}/_health"
                    return httpx.get(url, verify=trust, trust_env=False).is_success
                except httpx.TransportError:
                    return False

            stack.enter_context(child).wait_until_ready(is_up)
            return child

        _, europe, _ = map(start, addresses)
        endpoint = f"https://{addresses['gateway']}"
        cluster = Cluster(endpoint, token="the-token-that-comes-next", ca_file=ours)
        tables = cluster.create_table("orders", "id")
        tables[US].put_item(Item={"id": "a", "text": "x" * 300_000})
        cluster.wait()
        assert "Item" in tables[EU].get_item(Key={"id": "a"})
        assert cluster.status().link(US, EU).applied.kafka == 1

        keys = {"GLOBALTABLES_TOKEN": TOKEN, "GLOBALTABLES_ENDPOINT": endpoint}
        assert run("status", **keys, GLOBALTABLES_CA_FILE=str(ours)).returncode == 0
        assert "its certificate is not trusted" in refusal("status", **keys)
        early = ("-p", "before_the_plugin", "before_the_plugin.py")
        output = run_guarded(
            tmp_path / "project", endpoint, *early, **keys, GLOBALTABLES_CA_FILE=str(ours)
        )
        assert "1 passed" in output, output
        with pytest.raises(ClusterError, match="if it serves TLS, write https://"):
            Cluster(addresses["gateway"].url).status()
        serve = ("serve", "--config", config, "--region", EU, "--listen", ports.take())
        for variables, problem in (
            ({"GLOBALTABLES_TLS_KEY": str(tmp_path / "foreign.key")}, "key values mismatch"),
            ({"GLOBALTABLES_CA_FILE": str(config)}, "cannot trust"),
            ({"GLOBALTABLES_EU_WEST_1_ENDPOINT": addresses[EU].url}, "endpoint must be https"),
            (
                {"GLOBALTABLES_EU_WEST_1_POSTGRES": f"postgresql://a:hidden/x@{postgres}/b"},
                "not well formed",
            ),
        ):
            assert problem in (line := refusal(*serve, **password, **variables))
            assert "hidden" not in line

        def eventually_says(words):
            eventually(lambda: words in str(cluster.status()))

        for variables, words in (
            ({"GLOBALTABLES_US_EAST_1_KAFKA_PASSWORD": "a-wrong-password"}, "cannot use Kafka"),
            ({"GLOBALTABLES_CA_FILE": str(foreign)}, "its certificate is not trusted"),
            ({"GLOBALTABLES_TOKEN": "a-token-of-its-own"}, "not the cluster's token"),
        ):
            europe.stop()
            europe = start(EU, **variables)
            eventually_says(words)
        shown = "".join(each.read_text() for each in workspace.logs.iterdir())
        secrets = TOKEN, KAFKA_PASSWORD, POSTGRES_PASSWORD, "a-wrong-password", "a-token-of-its-own"
        assert not any(each in shown for each in secrets)

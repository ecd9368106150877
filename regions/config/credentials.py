"""What a process needs to prove itself and to trust others: the token, TLS and Kafka's login."""

import logging
import ssl
from collections.abc import Mapping

from ...replicator.peers.client import Peers
from ...storage.journal.etcd import EtcdSettings
from ...streams.kafka import Login
from .errors import SetupError
from .exposure import exposed, is_loopback
from .parsers import Address
from .secret_files import TOKEN_VARIABLE, read_password, tokens_from
from .settings import Config
from .tls import client_context, etcd_context, server_context

_logger = logging.getLogger(__name__)


class Credentials:
    def __init__(self, config: Config, environment: Mapping[str, str]) -> None:
        self._config = config
        self._environment = environment
        self.tokens = tokens_from(environment, config.token_file)
        self.token = next(iter(self.tokens), None)  # the one that is sent
        self.server_tls = server_context(config.tls.certificate, config.tls.key)
        self.client_tls = client_context(config.ca_file)
        if config.principals and not self.tokens:
            raise SetupError(
                "principals need a token too, or the admin API would be open; "
                f"set token_file in {config.path}, or {TOKEN_VARIABLE}"
            )

    def peers(self) -> Peers:
        return Peers(self._config.cluster_id, self._config.endpoints, self.token, self.client_tls)

    def check_exposure(self, address: Address) -> None:
        if is_loopback(address.host):
            return
        if not self.tokens and not self._config.is_insecure:
            raise exposed(
                str(address), f"set token_file in {self._config.path}, or {TOKEN_VARIABLE}"
            )
        if self.tokens and not self.server_tls:
            _logger.warning("%s serves without TLS, so the token crosses the network bare", address)

    def url_of(self, address: Address) -> str:
        return address.url.replace("http", "https", 1) if self.server_tls else address.url

    def etcd(self, region: str) -> EtcdSettings:
        given, config = self._config.region(region), self._config
        how_to_set, tls = config.how_to_set(region, "etcd"), None
        if given.etcd_key and not given.etcd_certificate:
            raise SetupError(f"etcd_key of {region} is of no use without etcd_certificate")
        if any(each.startswith("https:") for each in given.etcd):
            tls = etcd_context(config.ca_file, given.etcd_certificate, given.etcd_key)
        elif given.etcd_certificate:
            raise SetupError(f"etcd_certificate needs https addresses; set {how_to_set}")
        return EtcdSettings(given.etcd, tls, config.etcd_request_file, how_to_set)

    def kafka_login(self, origin: str) -> Login:
        given, how_to_set = self._config.region(origin), self._config.how_to_set
        tls = (self.client_tls or ssl.create_default_context()) if given.kafka_tls else None
        if not given.kafka_user:
            return Login(tls)
        password = self._environment.get(given.kafka_password_variable) or (
            given.kafka_password_file and read_password(given.kafka_password_file)
        )
        if not password:
            setting = how_to_set(origin, "kafka_password_file")
            cure = f"set {setting}, or {given.kafka_password_variable}"
            raise SetupError(f"{given.kafka_user} needs a password; {cure}")
        return Login(tls, given.kafka_mechanism, given.kafka_user, password)

"""boto3 clients that take nothing from the user's AWS profile, and so can never reach AWS."""

import functools
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...regions.config.secret_files import ADMIN_KEY_ID

NO_RETRIES = {"retries": {"total_max_attempts": 1}}
ENDPOINT_VARIABLE = "GLOBALTABLES_ENDPOINT"
SDK_ENDPOINT_VARIABLES = (
    "AWS_ENDPOINT_URL_DYNAMODB",
    "AWS_ENDPOINT_URL_DYNAMODB_STREAMS",
    "AWS_ENDPOINT_URL_APPLICATION_AUTO_SCALING",
)

_session_in_use = threading.Lock()  # a session is not safe among threads, though its clients are


@dataclass(frozen=True)
class Keys:
    """To a cluster that has a token, or a certificate of its own authority."""

    token: str | None = field(default=None, repr=False)
    ca_file: Path | None = None


NO_KEYS = Keys()


def credentials_for(keys: Keys) -> tuple[str, str]:
    return (ADMIN_KEY_ID, keys.token) if keys.token else ("local", "local")


def sdk_variables(endpoint: str, keys: Keys, first_region: str) -> dict[str, str | None]:
    """With which any SDK reaches the cluster. Those that are None must not be set."""
    key_id, secret = credentials_for(keys)
    return {
        **dict.fromkeys(SDK_ENDPOINT_VARIABLES, endpoint),
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "AWS_DEFAULT_REGION": os.environ.get("AWS_DEFAULT_REGION") or first_region,
        "AWS_ACCESS_KEY_ID": key_id,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(
            ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")
        ),
    }


def boto3_client(
    endpoint: str, service: str, region: str, keys: Keys = NO_KEYS, **config: Any
) -> Any:
    with _session_in_use:
        return _session().client(service, **_arguments(endpoint, region, keys, config))


def boto3_resource(endpoint: str, region: str, keys: Keys = NO_KEYS, **config: Any) -> Any:
    with _session_in_use:
        return _session().resource("dynamodb", **_arguments(endpoint, region, keys, config))


def aws_regions() -> list[str]:
    """From botocore's own files."""
    with _session_in_use:
        session = _session()
        partitions = session.get_available_partitions()
        return [
            name for each in partitions for name in session.get_available_regions("dynamodb", each)
        ]


@functools.cache
def _session() -> Any:
    """One for all, because a new one reads the service models again."""
    import boto3
    from botocore.session import Session

    no_file = (None, None, os.devnull, None)
    without_users_profile = Session(
        {"profile": (None,) * 4, "config_file": no_file, "credentials_file": no_file}
    )
    return boto3.Session("local", "local", botocore_session=without_users_profile)


def _arguments(endpoint: str, region: str, keys: Keys, config: dict[str, Any]) -> dict[str, Any]:
    from botocore.config import Config

    # The mode "auto" would ask EC2's metadata.
    settings = Config(**{"proxies": {}, "defaults_mode": "legacy", **config})
    arguments = {"region_name": region, "endpoint_url": endpoint, "config": settings}
    if keys.token:
        arguments |= {"aws_access_key_id": ADMIN_KEY_ID, "aws_secret_access_key": keys.token}
    return arguments | ({"verify": str(keys.ca_file)} if keys.ca_file else {})

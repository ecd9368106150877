"""boto3 clients that take nothing from the user's AWS profile, and so can never reach AWS."""

import os
from typing import Any


def boto3_client(endpoint: str, service: str, region: str, **config: Any) -> Any:
    import boto3
    from botocore.config import Config
    from botocore.session import Session

    no_file = (None, None, os.devnull, None)
    without_users_profile = Session(
        {"profile": (None,) * 4, "config_file": no_file, "credentials_file": no_file}
    )
    session = boto3.Session("local", "local", botocore_session=without_users_profile)
    return session.client(
        service,
        region_name=region,
        endpoint_url=endpoint,
        # The mode "auto" would ask EC2's metadata.
        config=Config(proxies={}, defaults_mode="legacy", **config),
    )

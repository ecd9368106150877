"""Principals and policies, written as a user would."""

import json

import boto3
from botocore.config import Config

from support import US

TOKEN = "the-token-of-the-cluster"
TABLES = "arn:aws:dynamodb:*:*:table/"


def secret_of(name):
    return f"{name}-has-this-secret"


def statement(effect, actions, resources="*", **conditions):
    """An operator's colon is written as an underscore."""
    named = [each if ":" in each else f"dynamodb:{each}" for each in actions.split()]
    given = {"Effect": effect, "Action": named, "Resource": resources}
    return given | {"Condition": {k.replace("_", ":"): v for k, v in conditions.items()}}


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def write_principals(folder, **statements):
    """Each one's user id is its name."""
    text = ""
    for name, its in statements.items():
        (folder / f"{name}.secret").write_text(f"{secret_of(name)}\n")
        (folder / f"{name}.json").write_text(policy(*its))
        text += f'[{name}]\nsecret_file = "{name}.secret"\npolicies = ["{name}.json"]\n'
        text += f'variables = {{ "www.amazon.com:user_id" = "{name}" }}\n'
    (folder / "principals.toml").write_text(text)
    return folder / "principals.toml"


def client_of(name, endpoint, region=US, service="dynamodb", secret=None, **more):
    assert endpoint.partition("://")[2].startswith("127.0.0.1:")
    keys = {"aws_access_key_id": name, "aws_secret_access_key": secret or secret_of(name)}
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    return boto3.client(service, region, endpoint_url=endpoint, config=config, **keys, **more)

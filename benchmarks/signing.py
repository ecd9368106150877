"""GetItem with its signature and a policy checked, beside the same requests unchecked."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from globaltables.lab import Cluster

from .calls import HOME, PARTITION_ITEMS, headers, item, key
from .results import Comparison, Plan, Result, in_turns
from .servers import ours, scratch_folder
from .wrk import loads, run_wrk

TABLE = "customer"
SECRET = "a-secret-for-the-benchmark"

_OWN_KEY = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": "${www.amazon.com:user_id}"}}
_STATEMENT = {
    "Effect": "Allow",
    "Action": "dynamodb:GetItem",
    "Resource": f"arn:aws:dynamodb:*:*:table/{TABLE}",
    "Condition": _OWN_KEY,
}


def signing(plan: Plan) -> Iterator[Result]:
    def rate(endpoint: str) -> float:
        (prepared := folder / "requests").write_bytes(b"".join(_signed_requests(endpoint)))
        load = loads(TABLE)["GetItem"]
        return run_wrk(endpoint, load, plan.seconds, items=0, prepared=prepared).checked().rate

    with scratch_folder() as folder, ours(principals=_principals(folder)) as on, ours() as off:
        for cluster in (on, off):
            lab = Cluster(cluster.endpoint, token=cluster.token)
            lab.create_table(TABLE, "pk", ("sk", next(iter(key(0, 0)["sk"]))), regions=[HOME])
            client = lab.client(HOME)
            for sort in range(PARTITION_ITEMS):
                client.put_item(TableName=TABLE, Item=item(0, sort))
        endpoints = {"on": on.region_endpoints[HOME], "off": off.region_endpoints[HOME]}
        rates = in_turns(plan.rounds, {name: partial(rate, it) for name, it in endpoints.items()})
    work = "GetItem with a signature and a policy checked"
    yield Comparison(work, "unchecked", "/s", rates["on"], rates["off"], must=0.8)


def _principals(folder: Path) -> Path:
    (folder / "secret").write_text(SECRET)
    (folder / "own.json").write_text(json.dumps({"Version": "2012-10-17", "Statement": _STATEMENT}))
    (path := folder / "principals.toml").write_text(
        '[dummy]\nsecret_file = "secret"\npolicies = ["own.json"]\n'
        f'variables = {{ "www.amazon.com:user_id" = "{key(0, 0)["pk"]["S"]}" }}\n'
    )
    return path


def _signed_requests(endpoint: str) -> Iterator[bytes]:
    """wrk cannot sign. The server remembers no request, so repeating them saves it nothing."""
    for sort in range(PARTITION_ITEMS):
        body = json.dumps({"TableName": TABLE, "Key": key(0, sort)})
        given = {**headers("GetItem"), "Host": urlsplit(endpoint).netloc}
        request = AWSRequest("POST", endpoint, given, body.encode())
        SigV4Auth(Credentials("dummy", SECRET), "dynamodb", HOME).add_auth(request)
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        yield f"POST / HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}\0".encode()

"""Application Auto Scaling, for tables and their global indexes."""

import re
import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ...dynamodb.errors import (
    InvalidNextTokenError,
    ObjectNotFoundError,
    ValidationError,
    unsupported,
)
from ...dynamodb.provisioning import TABLE, Access, Dimension, Policy, Scaling
from ...dynamodb.scaling import (
    SERVICE_ROLE,
    dimensions,
    parse_policy,
    policy_configuration,
    with_scaling,
)
from ...dynamodb.shapes import Request, refuse_other_members, show
from ...dynamodb.tables import ACCOUNT_ID, TableDefinition
from ...replicator.auto_scaler import AutoScaler
from ...storage.capacity.activities import Activity, latest_activities
from ...storage.tables import Table, region_of
from .call import Call, Response

MAX_RESULTS = 50

_RESOURCE_ID = re.compile(r"table/([^/]+)(?:/index/([^/]+))?")
_DIMENSION = re.compile(r"dynamodb:(table|index):(Read|Write)CapacityUnits")
_SUSPENSIONS = ("DynamicScalingIn", "DynamicScalingOut", "ScheduledScaling")
_POLICY_MEMBERS = frozenset(
    (
        *("TargetValue", "PredefinedMetricSpecification"),
        *("ScaleOutCooldown", "ScaleInCooldown", "DisableScaleIn"),
    )
)


class _Target(NamedTuple):
    table: Table
    dimension: Dimension

    @property
    def names(self) -> Response:
        name, access = self.dimension
        return {
            "ServiceNamespace": "dynamodb",
            "ResourceId": f"table/{self.table.name}{f'/index/{name}' if name else ''}",
            "ScalableDimension": f"dynamodb:{'index' if name else 'table'}:{access}CapacityUnits",
        }

    @property
    def arn(self) -> str:
        prefix = f"arn:aws:application-autoscaling:{region_of(self.table.replica)}:{ACCOUNT_ID}"
        return f"{prefix}:scalable-target/{self._id.hex}"

    def policy_arn(self, policy: Policy) -> str:
        return (
            f"arn:aws:autoscaling:{region_of(self.table.replica)}:{ACCOUNT_ID}:scalingPolicy:"
            f"{self._id}:resource/dynamodb/{self.names['ResourceId']}:policyName/{policy.name}"
        )

    @property
    def _id(self) -> uuid.UUID:
        return uuid.uuid5(uuid.NAMESPACE_OID, "/".join((self.table.replica, *self.dimension)))


async def register_target(call: Call) -> Response:
    request, target = call.request, await _named_target(call)
    if target is None:
        kind = "index" if "/index/" in request["ResourceId"] else "table"
        raise ValidationError(f"DynamoDB {kind} does not exist: {show(request['ResourceId'])}")
    if target.table.definition.throughput is None:
        raise ValidationError(
            "Validation failed for scalable target. Reason: PAY_PER_REQUEST table mode is not "
            f"scalable: {request['ResourceId']}"
        )

    def registered(before: Scaling | None) -> Scaling:
        if before is None and not request.keys() >= {"MinCapacity", "MaxCapacity"}:
            raise ValidationError(
                "Both MinCapacity and MaxCapacity must be given for a new scalable target"
            )
        scaling = before or Scaling(0, 0, SERVICE_ROLE, call.store.clock_us() / 1e6)
        return replace(
            scaling,
            minimum=request.get("MinCapacity", scaling.minimum),
            maximum=request.get("MaxCapacity", scaling.maximum),
            role_arn=request.get("RoleARN", scaling.role_arn),
            suspended=scaling.suspended | request.get("SuspendedState", {}),
        )

    table = await _change(call, target, registered)
    await AutoScaler(call.store, call.membership).scale(table)
    return {"ScalableTargetARN": target.arn}


async def deregister_target(call: Call) -> Response:
    await _change_registered(call, lambda _: None)
    return {}


async def put_policy(call: Call) -> Response:
    request = call.request
    configuration = request.get("TargetTrackingScalingPolicyConfiguration")
    if request.get("PolicyType") != "TargetTrackingScaling" or configuration is None:
        raise ValidationError(
            "DynamoDB takes only the PolicyType TargetTrackingScaling, "
            "with a TargetTrackingScalingPolicyConfiguration"
        )
    refuse_other_members(configuration, _POLICY_MEMBERS, "a scaling policy")
    metric = _metric(_parse_dimension(request["ScalableDimension"])[1])
    if configuration.get("PredefinedMetricSpecification") != metric:
        raise ValidationError(
            f"The PredefinedMetricSpecification for {request['ScalableDimension']} "
            f"must be {show(metric)}"
        )
    policy = parse_policy(request["PolicyName"], configuration, call.store.clock_us() / 1e6)

    def with_policy(scaling: Scaling) -> Scaling:
        if (before := scaling.policy) and before.name != policy.name:
            raise ValidationError(
                "Only one TargetTrackingScaling policy for a given metric specification is allowed."
            )
        return replace(
            scaling, policy=replace(policy, created_at_s=(before or policy).created_at_s)
        )

    target = await _change_registered(call, with_policy)
    return {"PolicyARN": target.policy_arn(policy), "Alarms": []}


async def delete_policy(call: Call) -> Response:
    def without_policy(scaling: Scaling) -> Scaling:
        if scaling.policy is None or scaling.policy.name != call.request["PolicyName"]:
            name = show(call.request["PolicyName"])
            raise ObjectNotFoundError(
                f"No scaling policy found for {_in_words(call)}, policy name: {name}"
            )
        return replace(scaling, policy=None)

    await _change_registered(call, without_policy)
    return {}


async def describe_targets(call: Call) -> Response:
    found = [
        {
            **target.names,
            "MinCapacity": scaling.minimum,
            "MaxCapacity": scaling.maximum,
            "RoleARN": scaling.role_arn,
            "CreationTime": scaling.created_at_s,
            "SuspendedState": {f"{it}Suspended": False for it in _SUSPENSIONS} | scaling.suspended,
            "ScalableTargetARN": target.arn,
        }
        for target, scaling in await _matching(call, call.request.get("ResourceIds", []))
    ]
    return _page(call.request, "ScalableTargets", found)


async def describe_policies(call: Call) -> Response:
    names, resource_id = call.request.get("PolicyNames"), call.request.get("ResourceId")
    found = [
        {
            **target.names,
            "PolicyARN": target.policy_arn(policy),
            "PolicyName": policy.name,
            "PolicyType": "TargetTrackingScaling",
            "TargetTrackingScalingPolicyConfiguration": {
                **policy_configuration(policy),
                "PredefinedMetricSpecification": _metric(target.dimension.access),
            },
            "Alarms": [],
            "CreationTime": policy.created_at_s,
        }
        for target, scaling in await _matching(call, [resource_id] if resource_id else [])
        if (policy := scaling.policy) and (not names or policy.name in names)
    ]
    return _page(call.request, "ScalingPolicies", found)


async def describe_activities(call: Call) -> Response:
    request, catalog = call.request, call.store.catalog
    _require_namespace(request)
    await catalog.refresh()
    tables, index_name, access, of_indexes = list(catalog.tables()), None, None, None
    if "ResourceId" in request:
        name, index_name = _parse_resource_id(request["ResourceId"])
        tables = [table for table in tables if table.name == name]
    if "ScalableDimension" in request:
        of_indexes, access = _parse_dimension(request["ScalableDimension"])
    limit, before_id = _limit(request), _position(request) or None
    found = await latest_activities(
        *(call.store.database, tables, index_name, access),
        of_indexes=of_indexes,
        before_id=before_id,
        limit=limit + 1,
    )
    by_id = {table.local_id: table for table in tables}
    page = [_activity(by_id[each.local_id], each) for each in found[:limit]]
    more = {"NextToken": str(found[limit - 1].id)} if found[limit:] else {}
    return {"ScalingActivities": page, **more}


def _activity(table: Table, activity: Activity) -> Response:
    change = f"{activity.access.lower()} capacity units to {activity.units}"
    return {
        **_Target(table, Dimension(activity.index_name, activity.access)).names,
        "ActivityId": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{table.replica}/{activity.id}")),
        "Description": f"Setting {change}.",
        "Cause": activity.cause,
        "StartTime": activity.at_us / 1e6,
        "EndTime": activity.at_us / 1e6,
        "StatusCode": "Successful",
        "StatusMessage": f"Successfully set {change}.",
    }


async def _named_target(call: Call) -> _Target | None:
    _require_namespace(call.request)
    name, index_name = _parse_resource_id(call.request["ResourceId"])
    of_index, access = _parse_dimension(call.request["ScalableDimension"])
    if of_index != bool(index_name):
        raise _unknown_kind()
    await call.store.catalog.refresh()
    table = call.store.catalog.named(name)
    if table is None or index_name not in table.definition.resources:
        return None
    return _Target(table, Dimension(index_name, access))


async def _change(
    call: Call, target: _Target, change: Callable[[Scaling | None], Scaling | None]
) -> Table:
    def edit(definition: TableDefinition) -> TableDefinition:
        before = definition.scaling.get(target.dimension.key(call.store.region))
        return with_scaling(definition, call.store.region, target.dimension, change(before))

    return await call.membership.provision(target.table, edit)


async def _change_registered(call: Call, change: Callable[[Scaling], Scaling | None]) -> _Target:
    def changed(before: Scaling | None) -> Scaling | None:
        if before is None:
            raise absent
        return change(before)

    absent = ObjectNotFoundError(f"No scalable target registered for {_in_words(call)}")
    if (target := await _named_target(call)) is None:
        raise absent
    await _change(call, target, changed)
    return target


async def _matching(call: Call, resource_ids: list[str]) -> Iterator[tuple[_Target, Scaling]]:
    _require_namespace(call.request)
    await call.store.catalog.refresh()
    tables = sorted(call.store.catalog.tables(), key=lambda table: table.name)
    targets = (_Target(table, each) for table in tables for each in dimensions(table.definition))
    return (
        (target, scaling)
        for target in targets
        if (scaling := target.table.definition.scaling.get(target.dimension.key(call.store.region)))
        and (not resource_ids or target.names["ResourceId"] in resource_ids)
        and call.request.get("ScalableDimension") in (None, target.names["ScalableDimension"])
    )


def _page(request: Request, member: str, found: list[Response]) -> Response:
    start = _position(request)
    end = start + _limit(request)
    return {member: found[start:end], **({"NextToken": str(end)} if found[end:] else {})}


def _limit(request: Request) -> int:
    if not 1 <= (limit := request.get("MaxResults", MAX_RESULTS)) <= MAX_RESULTS:
        raise ValidationError(f"MaxResults must be between 1 and {MAX_RESULTS}")
    return limit


def _position(request: Request) -> int:
    if not re.fullmatch("[0-9]{1,18}", token := request.get("NextToken", "0")):
        raise InvalidNextTokenError("The next token supplied was invalid")
    return int(token)


def _require_namespace(request: Request) -> None:
    if request["ServiceNamespace"] != "dynamodb":
        raise unsupported(f"the ServiceNamespace {request['ServiceNamespace']}")


def _parse_resource_id(text: str) -> tuple[str, str]:
    if (match := _RESOURCE_ID.fullmatch(text)) is None:
        raise _unknown_kind()
    return match[1], match[2] or TABLE


def _parse_dimension(text: str) -> tuple[bool, Access]:
    """Whether it is an index's, and of which access."""
    if (match := _DIMENSION.fullmatch(text)) is None:
        raise _unknown_kind()
    return match[1] == "index", "Read" if match[2] == "Read" else "Write"


def _metric(access: Access) -> Request:
    return {"PredefinedMetricType": f"DynamoDB{access}CapacityUtilization"}


def _in_words(call: Call) -> str:
    return (
        f"service namespace: dynamodb, resource ID: {show(call.request['ResourceId'])}, "
        f"scalable dimension: {call.request['ScalableDimension']}"
    )


def _unknown_kind() -> ValidationError:
    return ValidationError("Unsupported service namespace, resource type or scalable dimension")

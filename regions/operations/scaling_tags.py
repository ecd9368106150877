"""The tags of scalable targets. Terraform reads them with every target."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from ...dynamodb.errors import TargetNotFoundError, TooManyTagsError
from ...dynamodb.limits import MAX_TAGS
from ...dynamodb.provisioning import Scaling
from ...dynamodb.shapes import show
from ...dynamodb.tags import check_tags
from .call import Call, Response
from .scaling_targets import Target, change_target, registered_targets


async def tag_target(call: Call) -> Response:
    added = call.request["Tags"]
    await _retag(call, lambda scaling: with_target_tags(scaling, call.store.region, added))
    return {}


async def untag_target(call: Call) -> Response:
    removed = call.request["TagKeys"]
    await _retag(call, lambda scaling: with_target_tags(scaling, call.store.region, {}, removed))
    return {}


async def list_target_tags(call: Call) -> Response:
    _, scaling = await _tagged_target(call)
    return {"Tags": scaling.tags.get(call.store.region, {})}


def with_target_tags(
    scaling: Scaling, region: str, added: Mapping[str, str], removed: Iterable[str] = ()
) -> Scaling:
    check_tags(added)
    tags = {**scaling.tags.get(region, {}), **added}
    for key in removed:
        tags.pop(key, None)
    if len(tags) > MAX_TAGS:
        raise TooManyTagsError(f"A scalable target can have at most {MAX_TAGS} tags")
    by_region = {**scaling.tags, region: tags}
    return replace(scaling, tags={name: each for name, each in by_region.items() if each})


async def _retag(call: Call, edit: Callable[[Scaling], Scaling]) -> None:
    def edit_if_registered(scaling: Scaling | None) -> Scaling:
        if scaling is None:
            raise _absent(call)
        return edit(scaling)

    target, _ = await _tagged_target(call)
    await change_target(call, target, edit_if_registered)


async def _tagged_target(call: Call) -> tuple[Target, Scaling]:
    for target, scaling in await registered_targets(call):
        if target.arn == call.request["ResourceARN"]:
            return target, scaling
    raise _absent(call)


def _absent(call: Call) -> TargetNotFoundError:
    return TargetNotFoundError(
        f"No scalable target has the ARN {show(call.request['ResourceARN'])}"
    )

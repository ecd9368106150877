"""Reads all the expressions of a request, in either style."""

from dataclasses import dataclass

from ..errors import ValidationError
from ..shapes import Request
from . import legacy
from .binding import NAMES, VALUES, Binder
from .parser import parse_condition, parse_projection, parse_update
from .paths import Projection
from .tree import Node
from .updates import Update

_LEGACY_PARAMETERS = (
    *("AttributeUpdates", "AttributesToGet", "Expected", "QueryFilter", "ScanFilter"),
    *("ConditionalOperator", "KeyConditions"),
)


@dataclass(slots=True)
class Expressions:
    condition: Node | None = None  # or a read's filter
    key_condition: Node | None = None
    update: Update | None = None
    projection: Projection | None = None
    size: int = 0  # of the names and values


class ExpressionReader:
    """For one kind of request, which takes the given expression parameters."""

    def __init__(self, *parameters: str) -> None:
        self._parameters = parameters
        self._with_values = [each for each in parameters if each != "ProjectionExpression"]
        self._concerned = frozenset((*parameters, *_LEGACY_PARAMETERS, NAMES, VALUES))

    def __call__(self, request: Request) -> Expressions:
        found = Expressions()
        if self._concerned.isdisjoint(request):
            return found
        given = [parameter for parameter in self._parameters if parameter in request]
        self._check_style(request, given)
        _read_legacy(request, found)
        binder = Binder(request)
        for parameter in given:
            try:
                _read(parameter, request[parameter], binder, found)
            except ValidationError as error:
                raise ValidationError(f"Invalid {parameter}: {error}") from None
        binder.refuse_unused()
        found.size = binder.size
        return found

    def _check_style(self, request: Request, given: list[str]) -> None:
        old_style = [parameter for parameter in _LEGACY_PARAMETERS if parameter in request]
        if "KeyConditions" in old_style and "KeyConditionExpression" not in given:
            old_style.remove("KeyConditions")  # AWS lets it go with a filter or a projection
        if given and old_style:
            raise ValidationError(
                "Can not use both expression and non-expression parameters in the same request: "
                f"Non-expression parameters: {{{', '.join(old_style)}}} "
                f"Expression parameters: {{{', '.join(given)}}}"
            )
        if NAMES in request and not given:
            raise ValidationError(f"{NAMES} can only be specified when using expressions")
        if VALUES in request and not any(each in request for each in self._with_values):
            raise ValidationError(
                f"{VALUES} can only be specified when using expressions: "
                f"{' and '.join(self._with_values)} "
                f"{'are' if len(self._with_values) > 1 else 'is'} null"
            )


def _read(parameter: str, text: str, binder: Binder, found: Expressions) -> None:
    if parameter == "UpdateExpression":
        found.update = Update(map(binder.edit, parse_update(text)))
    elif parameter == "ProjectionExpression":
        found.projection = Projection(map(binder.path, parse_projection(text)))
    elif parameter == "KeyConditionExpression":
        found.key_condition = binder.node(parse_condition(text))
    else:
        found.condition = binder.node(parse_condition(text))


def _read_legacy(request: Request, found: Expressions) -> None:
    connective = request.get("ConditionalOperator")
    if "AttributeUpdates" in request:
        found.update = legacy.update(request["AttributeUpdates"])
    if "AttributesToGet" in request:
        found.projection = legacy.projection(request["AttributesToGet"])
    if "Expected" in request:
        found.condition = legacy.expectation(request["Expected"], connective)
    else:
        entries = request.get("QueryFilter") or request.get("ScanFilter") or {}
        found.condition = legacy.condition(entries, connective)
    if "KeyConditions" in request:
        found.key_condition = legacy.condition(request["KeyConditions"], None)

"""DynamoDB's errors, as its SDKs expect them on the wire."""

from typing import Any

_SERVICE = "com.amazonaws.dynamodb.v20120810"
_FRAMEWORK = "com.amazon.coral.service"


class DynamoDBError(Exception):
    """An error that the caller gets as it stands."""

    code: str
    namespace = _SERVICE
    status = 400
    message_field = "message"

    def envelope(self) -> dict[str, Any]:
        return {"__type": f"{self.namespace}#{self.code}", self.message_field: str(self)}


class ValidationError(DynamoDBError):
    code = "ValidationException"
    namespace = "com.amazon.coral.validate"


class SerializationError(DynamoDBError):
    code = "SerializationException"
    namespace = _FRAMEWORK
    message_field = "Message"


class UnknownOperationError(DynamoDBError):
    code = "UnknownOperationException"
    namespace = _FRAMEWORK


class UnrecognizedClientError(DynamoDBError):
    code = "UnrecognizedClientException"
    namespace = _FRAMEWORK


class MissingAuthenticationTokenError(DynamoDBError):
    code = "MissingAuthenticationTokenException"
    namespace = _FRAMEWORK


class RequestTooLargeError(DynamoDBError):
    code = "RequestEntityTooLargeException"
    namespace = _FRAMEWORK
    status = 413


class ResourceNotFoundError(DynamoDBError):
    code = "ResourceNotFoundException"


class ResourceInUseError(DynamoDBError):
    code = "ResourceInUseException"


class ThrottlingError(DynamoDBError):
    code = "ThrottlingException"
    namespace = "com.amazon.coral.availability"


class InternalServerError(DynamoDBError):
    code = "InternalServerError"
    status = 500


class ServiceUnavailableError(DynamoDBError):
    code = "ServiceUnavailable"
    status = 503


def invalid_parameter(reason: str) -> ValidationError:
    return ValidationError(f"One or more parameter values were invalid: {reason}")


def unsupported(what: str) -> ValidationError:
    return ValidationError(f"globaltables does not support {what}")


def wrong_type(value: object, expected: str) -> SerializationError:
    found = {
        bool: "A boolean",
        int: "A number",
        float: "A number",
        str: "A string",
        list: "A list",
        dict: "A structure or map",
    }.get(type(value), "Null")
    return SerializationError(f"{found} was found where {expected} was expected")

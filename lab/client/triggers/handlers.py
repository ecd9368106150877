"""What a trigger calls: a function of this process, or a URL that accepts Lambda's Invoke."""

import inspect
import json
import re
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import httpx

from ....regions.config.exposure import is_loopback
from ..connection import CONNECT_TIMEOUT_S, ClusterError
from .outcomes import Failure
from .runtime import Context, amazon_trace_id, continuing, traceback_of

MAX_ANSWER_BYTES = 6 * 1024 * 1024
MAX_SHOWN_CHARACTERS = 4000
INVOKE_PATH = "/2015-03-31/functions/function/invocations"

_EMULATORS_TIMEOUT = re.compile(r"Task timed out after [\d.]+ seconds")


class Call(NamedTuple):
    region: str
    account: str
    event: bytes
    timeout_s: float
    traceparent: str | None = None


class Handler(ABC):
    name: str

    @abstractmethod
    def invoke(self, call: Call) -> object:
        """Gives the handler's answer, or a `Failure`. Several threads can call at once."""

    def whereabouts(self, thread: threading.Thread) -> str:
        """Where an invocation in that thread has got to, if that can be seen."""
        return ""

    def release(self) -> None:  # noqa: B027
        """A trigger has done with it."""

    def _context(self, call: Call) -> dict[str, Any]:
        arn = f"arn:aws:lambda:{call.region}:{call.account}:function:{self.name}"
        return {
            "function_name": self.name,
            "invoked_function_arn": arn,
            "timeout_s": call.timeout_s,
        }


def timed_out(call: Call) -> Failure:
    return Failure("Timeout", f"It timed out after {call.timeout_s:g} seconds.")


class FunctionHandler(Handler):
    """A thread cannot be stopped, so a call that is too slow fails only once it has returned."""

    def __init__(self, function: Callable[[Any, Any], object]) -> None:
        if inspect.iscoroutinefunction(function):
            raise ClusterError("the handler is async, which Lambda would not await either")
        if not callable(function):
            raise ClusterError('the handler must be a function, "module.function" or a URL')
        self.name = getattr(function, "__name__", "handler").replace("<lambda>", "handler")
        self._function = function

    def invoke(self, call: Call) -> object:
        started = time.monotonic()
        try:
            with continuing(call.traceparent):
                answer = self._function(json.loads(call.event), Context(**self._context(call)))
        except BaseException as error:  # such as pytest's `Failed`
            return Failure(type(error).__name__, traceback_of(error), error)
        if inspect.iscoroutine(answer) or inspect.isgenerator(answer):
            answer.close()
        if inspect.isawaitable(answer) or inspect.isgenerator(answer) or inspect.isasyncgen(answer):
            kind = type(answer).__name__
            return Failure("MarshalError", f"It returned a {kind}, which Lambda would not run.")
        return timed_out(call) if time.monotonic() - started > call.timeout_s else answer

    def whereabouts(self, thread: threading.Thread) -> str:
        frame = sys._current_frames().get(thread.ident or 0)
        stack = traceback.extract_stack(frame) if frame else []
        ours = [place for place, each in enumerate(stack) if each.filename == __file__]
        users = stack[ours[-1] + 1 :] if ours else []
        return f"{users[0].filename}:{users[0].lineno}" if users else ""


class UrlHandler(Handler):
    def __init__(self, url: str) -> None:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ClusterError(f"the handler's URL is wrong: {error}") from None
        if parsed.scheme != "http" or not (parsed.host and _is_local(parsed.host)):
            raise ClusterError(
                f"a handler's URL must be on loopback, such as http://127.0.0.1:9000, and not {url}"
            )
        self._url = parsed if parsed.path != "/" else parsed.copy_with(path=INVOKE_PATH)
        self.name = str(parsed)
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(limits=limits, trust_env=False, verify=False)

    def invoke(self, call: Call) -> object:
        headers = {"content-type": "application/json", "x-amz-invocation-type": "RequestResponse"}
        if parent := call.traceparent:
            headers |= {"traceparent": parent, "x-amzn-trace-id": amazon_trace_id(parent)}
        timeout, body = httpx.Timeout(call.timeout_s, connect=CONNECT_TIMEOUT_S), b""
        try:
            with self._http.stream(
                "POST", self._url, content=call.event, headers=headers, timeout=timeout
            ) as response:
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > MAX_ANSWER_BYTES:
                        return Failure("ResponseSizeTooLarge", "Its answer is over 6 MB.")
        except httpx.ReadTimeout:
            return timed_out(call)
        except httpx.HTTPError as error:
            return Failure("Unreachable", f"{self._url} gave no answer: {error}")
        return _answer_in(response, body)


def _is_local(host: str) -> bool:
    """No other name is looked up, as it could lead elsewhere the next time."""
    is_address = ":" in host or host.replace(".", "").isdecimal()
    return host == "localhost" or (is_address and is_loopback(host))


def _answer_in(response: httpx.Response, body: bytes) -> object:
    text = body.decode(errors="replace")[:MAX_SHOWN_CHARACTERS]
    if not response.is_success:
        return Failure("HttpError", f"It answered with status {response.status_code}: {text}")
    if _EMULATORS_TIMEOUT.fullmatch(text):  # AWS's emulator sends it as plain text, with 200
        return Failure("Timeout", f"{text}.")
    try:
        answer = json.loads(body or b"null")
    except (ValueError, RecursionError):
        answer = text
    # AWS's runtime interface emulator sends an error without the header.
    if isinstance(answer, dict) and answer.keys() >= {"errorType", "errorMessage"}:
        stack = answer.get("stackTrace") or answer.get("trace")
        lines = [str(each).rstrip() for each in stack] if isinstance(stack, list) else []
        lines.append(f"{answer['errorType']}: {answer['errorMessage']}")
        return Failure(str(answer["errorType"]), "\n".join(lines)[-MAX_SHOWN_CHARACTERS:])
    return Failure("Unhandled", text) if "x-amz-function-error" in response.headers else answer

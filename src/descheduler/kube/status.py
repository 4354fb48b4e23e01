"""The ways in which a request fails, and the Status object in which the API server says why."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec

from descheduler.errors import DeschedulerError

_PROTOBUF_MAGIC = b"k8s\0"
_LONGEST_QUOTE = 200


class Unreachable(DeschedulerError):
    """No complete answer came. The server may or may not have acted on the request."""


class ApiError(DeschedulerError):
    """The server answered, and refused. `causes` holds their types, such as `DisruptionBudget`."""

    def __init__(
        self,
        status: int,
        reason: str = "",
        message: str = "",
        causes: tuple[str, ...] = (),
        retry_after: float | None = None,
    ) -> None:
        detail = "it does not accept the credentials" if status == HTTPStatus.UNAUTHORIZED else message
        super().__init__(f"the API server answered {status} {reason}".rstrip() + (f": {detail}" if detail else ""))
        self.status = status
        self.reason = reason
        self.message = message
        self.causes = causes
        self.retry_after = retry_after


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: list[_Cause] = []
    retry_after_seconds: int = 0


class _Status(msgspec.Struct):
    message: str
    reason: str = ""
    code: int = 0
    details: _Details = msgspec.field(default_factory=_Details)


def api_error(body: bytes, status: int = 0, headers: Mapping[str, str] | None = None) -> ApiError:
    """The error in a Status, be it JSON or protobuf. Any other body, such as a proxy's page, is quoted."""
    try:
        found = _from_protobuf(body) if body.startswith(_PROTOBUF_MAGIC) else msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, ValueError):
        found = _Status(message=excerpt(body))
    header = (headers or {}).get("Retry-After", "")
    retry_after = float(header) if header.isdecimal() else found.details.retry_after_seconds or None
    causes = tuple(cause.reason for cause in found.details.causes)
    return ApiError(status or found.code, found.reason, found.message, causes, retry_after)


def excerpt(foreign: bytes) -> str:
    """The start of another program's output, as one printable line."""
    text = foreign[: 20 * _LONGEST_QUOTE].decode(errors="replace")
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}..."


def _from_protobuf(body: bytes) -> _Status:
    status = dict(_fields(dict(_fields(body.removeprefix(_PROTOBUF_MAGIC))).get(2, b"")))
    details = _fields(status.get(5, b""))
    causes = [_Cause(_text(dict(_fields(cause)).get(1))) for number, cause in details if number == 4]
    return _Status(
        message=_text(status.get(3)),
        reason=_text(status.get(4)),
        code=int(status.get(6, 0)),
        details=_Details(causes, int(dict(details).get(5, 0))),
    )


def _text(field: object) -> str:
    return field.decode(errors="replace") if isinstance(field, bytes) else ""


def _fields(message: bytes) -> list[tuple[int, Any]]:
    """A message's fields by number, which takes no schema."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError
    from google.protobuf.unknown_fields import UnknownFieldSet

    try:
        fields: Any = UnknownFieldSet(Empty.FromString(message))
        return [(field.field_number, field.data) for field in fields]
    except (DecodeError, TypeError) as error:
        raise ValueError("not a protobuf message") from error

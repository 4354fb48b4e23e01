"""The envelopes around protobuf objects: a list, cut into items as it arrives, and the frames of a watch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from descheduler.cluster.wire.common import Wire
from descheduler.kube.incoming import Incoming
from descheduler.kube.protobuf.schema import message_class

MAGIC = b"k8s\0"

_LENGTH_DELIMITED = 2
_ENVELOPE_CONTENT = 2
LIST_METADATA, LIST_ITEM = 1, 2


class _Envelope(Wire, frozen=True):
    content: Annotated[bytes, _ENVELOPE_CONTENT] = b""


class _Extension(Wire, frozen=True):
    raw: Annotated[bytes, 1] = b""


class _WatchEvent(Wire, frozen=True):
    type: Annotated[str, 1] = ""
    object: Annotated[_Extension, 2] = _Extension()


_parse_envelope = message_class(_Envelope).FromString
_parse_event = message_class(_WatchEvent, opened=[_Extension]).FromString


def list_fields(incoming: Incoming) -> Iterator[tuple[int, bytes]]:
    """The number and the bytes of each field of the list. Its length comes first, so a cut cannot go unseen."""
    incoming.take(len(MAGIC))
    while (header := _field_header(incoming))[0] != _ENVELOPE_CONTENT:
        incoming.take(header[1])
    end = incoming.position + header[1]
    while incoming.position < end:
        number, size = _field_header(incoming)
        yield number, incoming.take(size)
    incoming.rest()


def watch_events(incoming: Incoming) -> Iterator[tuple[str, bytes]]:
    """The type and the object of each event."""
    while incoming.peek(1):
        event = _parse_event(incoming.take(int.from_bytes(incoming.take(4))))
        yield event.type, _parse_envelope(event.object.raw[len(MAGIC) :]).content


def _field_header(incoming: Incoming) -> tuple[int, int]:
    tag = incoming.varint()
    if tag & 7 != _LENGTH_DELIMITED:
        raise ValueError("it is not a Kubernetes list")
    return tag >> 3, incoming.varint()

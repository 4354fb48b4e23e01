"""Writing a snapshot. Only the fields of the wire forms can get into it, so env values and commands never do."""

from __future__ import annotations

from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from descheduler.cluster.journal import DEFAULT_JOURNAL
from descheduler.cluster.objects import ClusterObject, Controller, Job, Kind, UnreadableObject, Usage
from descheduler.cluster.pods import Pod
from descheduler.kube.client import Client
from descheduler.kube.listing import NOT_ASKED_FOR, ClusterReader, permitted_journal_data, read_version
from descheduler.kube.resources import read_payload
from descheduler.planning.needs import Needs
from descheduler.reading.decode.metadata import ALL_ANNOTATIONS_READ, annotations_of
from descheduler.reading.decode.volumes import without_unread_volumes
from descheduler.reading.snapshot.entries import OnProgress
from descheduler.reading.snapshot.record import Record
from descheduler.reading.wire import controllers, pods
from descheduler.reading.wire.common import Object, Present
from descheduler.reading.wire.kinds import RESOURCES

_NAMES_NODE = (pods.ManagedFields(pods.WrittenFields(pods.WrittenSpec(Present()))),)
_ALWAYS_REQUIRED = dict.fromkeys((Kind.NODE, Kind.POD), "a snapshot")


def write_snapshot(
    client: Client,
    needs: Needs | None,
    out: BinaryIO,
    *,
    usage: Usage | None = None,
    on_progress: OnProgress | None = None,
) -> list[str]:
    """Save what `needs` asks for, or with None every kind that may be read, and return the warnings.

    The List is closed last, so a snapshot that failed halfway cannot be loaded.
    """
    required, also = (needs.required, needs.wanted) if needs else (_ALWAYS_REQUIRED, frozenset(Kind))
    reader = ClusterReader(client, required, condition_times=False, also=also, on_progress=on_progress)
    unreadable = []
    opening = b'{"apiVersion":"v1","kind":"List","items":[\n'
    separator = opening
    for kind, payload, decoded in reader.objects():
        if isinstance(decoded, UnreadableObject):
            unreadable.append(decoded)
        else:
            saved = _as_saved(kind, read_payload(payload, RESOURCES[kind].form), decoded)
            out.write(separator + msgspec.json.encode(saved))
            separator = b",\n"
    kept_in = needs.journal if needs else DEFAULT_JOURNAL
    journal = permitted_journal_data(client, *kept_in) if kept_in else {}
    record = Record.of(reader.unread, unreadable, usage or Usage(), read_version(client), journal or {})
    out.write((opening if separator is opening else b"\n") + b'],"descheduler":' + msgspec.json.encode(record) + b"}\n")
    refused = {kind: cause for kind, cause in reader.unread.items() if cause != NOT_ASKED_FOR}
    return [
        *(f"{RESOURCES[kind].plural} are not saved: {cause}" for kind, cause in refused.items()),
        *(f"{each} is not saved: {each.problem}" for each in unreadable),
        *(["the journal is not saved: the role may not get its ConfigMap"] if journal is None else []),
    ]


def _as_saved(kind: Kind, given: Object, decoded: ClusterObject) -> Object:
    metadata = replace(given.metadata, annotations=annotations_of(given.metadata, ALL_ANNOTATIONS_READ))
    saved = replace(given, api_version=RESOURCES[kind].api_version, kind=kind.value, metadata=metadata)
    if isinstance(saved, pods.Pod) and isinstance(decoded, Pod):
        metadata = replace(saved.metadata, managed_fields=_NAMES_NODE if decoded.pinned else ())
        return replace(saved, metadata=metadata, spec=without_unread_volumes(saved.spec))
    if isinstance(saved, controllers.WithTemplate) and isinstance(decoded, Controller | Job):
        template = controllers.PodTemplate(spec=pods.PodSpec(node_name=decoded.pinned_to))
        if decoded.template:
            template = replace(saved.spec.template, spec=without_unread_volumes(saved.spec.template.spec))
        return replace(saved, spec=replace(saved.spec, template=template))
    return saved

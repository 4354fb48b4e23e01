"""The quick way from protobuf to a Pod: only what differs between replicas is decoded for each.

A batch is parsed twice: for the fields that are each pod's own, and for the others. With unknown fields dropped, the
others serialize to the same bytes for every replica. Those find the Template, and are decoded only when they are new.
The names of volumes differ between replicas too, so only a batch with local volumes is parsed a third time, for those.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache, partial
from typing import Annotated, Any

from msgspec.structs import replace

from descheduler.cluster.nodes import Resources
from descheduler.cluster.pods import ANNOTATIONS_READ, Pod, PodStatus, Template
from descheduler.kube.protobuf.forms import epoch_seconds, reader, string_entry
from descheduler.kube.protobuf.framing import LIST_ITEMS, Items
from descheduler.kube.protobuf.schema import fields_of, message_class
from descheduler.reading.decode.objects import Decoder
from descheduler.reading.decode.pods import RECENT, names_node
from descheduler.reading.decode.volumes import is_local
from descheduler.reading.wire import pods as wire
from descheduler.reading.wire.common import Wire

_PARTS = (wire.PodMetadata, wire.PodSpec, wire.PodStatus)
_OWN = {
    (wire.PodMetadata, "name"),
    (wire.PodMetadata, "uid"),
    (wire.PodMetadata, "creation_timestamp"),
    (wire.PodMetadata, "deletion_timestamp"),
    (wire.PodMetadata, "annotations"),
    (wire.PodMetadata, "managed_fields"),
    (wire.PodSpec, "node_name"),
    (wire.PodStatus, "start_time"),
}
# These hold undeclared fields in which replicas differ, such as container IDs.
_OPENED = (
    wire.Pod,
    *_PARTS,
    wire.Container,
    wire.Volume,
    wire.VolumeMount,
    wire.PodCondition,
    wire.ContainerStatus,
    wire.ContainerState,
    wire.Waiting,
    wire.Terminated,
)
_VOLUME_NAMES = {(wire.Volume, "name"), (wire.VolumeMount, "name"), (wire.VolumeMount, "mount_path")}
# Admission gives each pod's token a volume of its own name. One of the same length leaves the encoding whole.
_without_token_names = partial(
    re.compile(rb"\x0a\x15kube-api-access-[a-z0-9]{5}").sub, b"\x0a\x15kube-api-access-00000"
)
# A map entry starts with its key: the tag of field 1, a one-byte length, the text.
_is_read = re.compile(b"|".join(re.escape(bytes([0x0A, len(key)]) + key.encode()) for key in ANNOTATIONS_READ)).match


class _PodList(Wire, frozen=True):
    items: Annotated[tuple[wire.Pod, ...], LIST_ITEMS] = ()


_NOT_OWN = {(form, field.name) for form in _PARTS for field in fields_of(form)} - _OWN
_parse_own = message_class(_PodList, (wire.Pod, *_PARTS), _NOT_OWN).FromString
_parse_specs = message_class(_PodList, _OPENED, {*_OWN, (wire.Pod, "metadata"), (wire.Pod, "status")}).FromString
_cut_into_parts = message_class(_PodList, [wire.Pod]).FromString


class PodReader:
    def __init__(self, decoder: Decoder) -> None:
        without: set[tuple[type, str]] = {*_OWN, *_VOLUME_NAMES, (wire.PodMetadata, "generation")}
        if not decoder.pods.condition_times:
            without.add((wire.PodCondition, "last_transition_time"))
        self._parse_shared = message_class(_PodList, _OPENED, without).FromString
        self._share = decoder.pool.share
        self._pods = decoder.pods
        self._template = lru_cache(RECENT)(self._decode_template)
        self._has_local_volumes = lru_cache(RECENT)(lambda spec: any(map(is_local, _read_spec(spec).volumes)))
        self._status = lru_cache(RECENT)(self._decode_status)
        self._resized = lru_cache(RECENT)(self._decode_resized)

    def read(self, batch: Items) -> list[Pod]:
        all_shared = _cut_into_parts(_declared(self._parse_shared(batch.data))).items[:]
        named = cache(lambda: _cut_into_parts(_without_token_names(_declared(_parse_specs(batch.data)))).items)
        pods: list[Pod] = []
        for own, shared in zip(_parse_own(batch.data).items[:], all_shared, strict=True):
            metadata, spec = own.metadata, shared.spec
            if self._has_local_volumes(spec):
                spec = named()[len(pods)].spec
            status, holdings = self._status(shared.status)
            template = self._template(shared.metadata, spec, *filter(_is_read, metadata.annotations[:]))
            pod = Pod(
                metadata.name,
                metadata.uid,
                self._share(own.spec.node_name),
                template,
                status,
                epoch_seconds(metadata.creation_timestamp) or 0.0,
                epoch_seconds(own.status.start_time),
                bool(metadata.deletion_timestamp),
                self._resized(spec, holdings) if holdings else None,
                template.has_custom_owner and names_node(map(_read_managed_fields, metadata.managed_fields[:])),
            )
            pods.append(pod)
        return pods

    def forget(self) -> None:
        for remembered in (self._template, self._has_local_volumes, self._status, self._resized):
            remembered.cache_clear()

    def _decode_template(self, metadata: bytes, spec: bytes, *annotations: bytes) -> Template:
        annotated = replace(reader(wire.PodMetadata)(metadata), annotations=dict(map(string_entry, annotations)))
        return self._pods.template(annotated, _read_spec(spec))

    def _decode_status(self, data: bytes) -> tuple[PodStatus, bytes]:
        """The status, and its bytes if it reports resources, which a resize can change."""
        status = _read_status(data)
        reports = status.container_statuses + status.init_container_statuses
        has_resources = status.resources or any(each.resources or each.allocated_resources for each in reports)
        return self._pods.status(status), data if has_resources else b""

    def _decode_resized(self, spec: bytes, status: bytes) -> Resources | None:
        return self._pods.resized(_read_spec(spec), _read_status(status))


def _declared(message: Any) -> bytes:
    message.DiscardUnknownFields()
    data: bytes = message.SerializeToString()
    return data


_read_managed_fields = reader(wire.ManagedFields)
# A new pod's spec and status are each needed twice in a row.
_read_spec = lru_cache(8)(reader(wire.PodSpec))
_read_status = lru_cache(8)(reader(wire.PodStatus))

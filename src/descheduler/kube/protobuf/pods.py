"""The quick way from protobuf to a Pod: only what differs between replicas is decoded for each.

With the unknown fields and the pod's own ones dropped, what is left of a message serializes to the same bytes for
every replica. Those bytes find the Template, and are decoded only when they are new.
"""

from __future__ import annotations

import re
from functools import lru_cache

from descheduler.cluster.decode.objects import Decoder
from descheduler.cluster.decode.pods import RECENT
from descheduler.cluster.nodes import Resources
from descheduler.cluster.pods import ANNOTATIONS_READ, Pod, PodStatus, Template
from descheduler.cluster.wire import pods as wire
from descheduler.cluster.wire.common import Metadata
from descheduler.kube.protobuf.forms import epoch_seconds, reader
from descheduler.kube.protobuf.schema import message_class

# These hold undeclared fields in which replicas differ, such as volume mounts and container IDs.
_OPENED = (
    Metadata,
    wire.PodSpec,
    wire.Container,
    wire.Volume,
    wire.PodStatus,
    wire.PodCondition,
    wire.ContainerStatus,
    wire.ContainerState,
    wire.Waiting,
    wire.Terminated,
)
# A map entry starts with its key: the tag of field 1, a one-byte length, the text.
_is_read = re.compile(b"|".join(re.escape(bytes([0x0A, len(key)]) + key.encode()) for key in ANNOTATIONS_READ)).match


class PodReader:
    def __init__(self, decoder: Decoder) -> None:
        without = ["generation"] if decoder.pods.condition_times else ["generation", "last_transition_time"]
        self._parse = message_class(wire.Pod, _OPENED, without).FromString
        self._share = decoder.pool.share
        self._pods = decoder.pods
        self._template = lru_cache(RECENT)(self._decode_template)
        self._status = lru_cache(RECENT)(self._decode_status)
        self._resized = lru_cache(RECENT)(self._decode_resized)

    def read(self, data: bytes) -> Pod:
        message = self._parse(data)
        message.DiscardUnknownFields()
        metadata, spec, status = message.metadata, message.spec, message.status
        name, uid, node_name = metadata.name, metadata.uid, spec.node_name
        created, deleted, started = metadata.creation_timestamp, metadata.deletion_timestamp, status.start_time
        annotations = list(filter(_is_read, metadata.annotations[:]))

        for own in ("name", "uid", "creation_timestamp", "deletion_timestamp", "annotations"):
            metadata.ClearField(own)
        if annotations:
            metadata.annotations.extend(annotations)
        spec.ClearField("node_name")
        status.ClearField("start_time")
        shared_spec = spec.SerializeToString()
        shared_status, holdings = self._status(status.SerializeToString())
        return Pod(
            name,
            uid,
            self._share(node_name),
            self._template(metadata.SerializeToString(), shared_spec),
            shared_status,
            epoch_seconds(created) or 0.0,
            epoch_seconds(started),
            bool(deleted),
            self._resized(shared_spec, holdings) if holdings else None,
        )

    def forget(self) -> None:
        for remembered in (self._template, self._status, self._resized):
            remembered.cache_clear()

    def _decode_template(self, metadata: bytes, spec: bytes) -> Template:
        return self._pods.template(reader(Metadata)(metadata), _read_spec(spec))

    def _decode_status(self, data: bytes) -> tuple[PodStatus, bytes]:
        """The status, and its bytes again if it tells what the containers hold."""
        status = _read_status(data)
        reports = status.container_statuses + status.init_container_statuses
        return self._pods.status(status), data if any(r.resources or r.allocated_resources for r in reports) else b""

    def _decode_resized(self, spec: bytes, status: bytes) -> Resources | None:
        return self._pods.resized(_read_spec(spec), _read_status(status))


# A new pod's spec and status are each needed twice in a row.
_read_spec = lru_cache(8)(reader(wire.PodSpec))
_read_status = lru_cache(8)(reader(wire.PodStatus))

"""Events on pods and workloads, written in the background so that they never hold up an eviction, and read back."""

from __future__ import annotations

import queue
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from descheduler.cluster.journal import Journal, MoveOutcome, MoveRecord
from descheduler.cluster.pods import Owner
from descheduler.errors import DeschedulerError
from descheduler.kube.client import JSON, PROTOBUF, ApiError, Client
from descheduler.kube.listing import selected_by_field
from descheduler.planning.results import Nomination

_MOVE_RECORD = "descheduler/move"
_CONTROLLER = "sigs.k8s.io.descheduler"
_EVICTION = re.compile(r"pod eviction from (\S*) node by sigs\.k8s\.io/descheduler(?:: (.*))?", re.DOTALL)
_BACKLOG = 10_000
_TIMEOUT = 10.0
# The Event comes back in the answer, unread. Protobuf costs the server a third less.
_ANSWER = f"{PROTOBUF}, {JSON}"
_RETRY_DELAYS = (0.2, 1.0, 2.0, 4.0, 8.0, 15.0)
_MAX_NOTE_BYTES = 1024
_MAX_NAME_PREFIX = 230
_API_VERSIONS = {
    **dict.fromkeys(("Pod", "ReplicationController"), "v1"),
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
}
"""An Event about any other kind goes without: `kubectl describe` finds it by kind, name and UID."""


def micro_time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class EventWriter:
    """It only ever creates Events, and does not repeat a warning."""

    def __init__(self, client: Client, warn: Callable[[str], None], most_in_flight: int) -> None:
        self._client = client
        self._warn = warn
        self._most_in_flight = most_in_flight
        self._instance = f"{_CONTROLLER}-{socket.gethostname()}"[:128]
        self._queue: queue.SimpleQueue[tuple[str, dict[str, object]] | None] = queue.SimpleQueue()
        self._given_up = threading.Event()
        self._last_trouble = ""
        self._handled = 0
        self._recorded = 0
        self._lock = threading.Lock()
        self._writers: list[threading.Thread] = []

    @property
    def unwritten(self) -> int:
        return self._recorded - self._handled

    def evicted(self, eviction: Nomination) -> None:
        self._on_pod(eviction, "Normal", eviction.strategy, f": {eviction.reason}")

    def failed(self, nomination: Nomination, cause: str) -> None:
        self._on_pod(nomination, "Warning", "EvictionFailed", f" failed: {cause}")

    def moved(self, record: MoveRecord, workload: Owner) -> None:
        """The evicted pod is gone, and takes its own Event out of sight."""
        namespace, _, name = record.pod.partition("/")
        route = f"pod {name} from {record.node}" + (f" to {record.landed}" if record.landed else "")
        why = f"It was chosen by {record.strategy}: {record.reason}"
        if record.has_failed:
            reason, what = "MoveFailed", f"Failed to move {route}: {record.detail}"
        elif record.outcome is MoveOutcome.UNDONE:
            reason, what = "MoveCalledOff", f"Called off the move of {route}: {record.detail}"
        else:
            reason = "Moved" if record.landed else "Evicted"
            what = f"{reason} {route}"
        # For `history`. What nodes cost is not for every team to read.
        data = {_MOVE_RECORD: msgspec.json.encode(replace(record, frees=(), saves_per_hour=0)).decode()}
        self._record(namespace, workload, "Warning" if record.has_failed else "Normal", reason, f"{what}. {why}", data)

    def close(self, patience: Callable[[], float]) -> None:
        """Write what is left, until none has been written for `patience()` seconds, which may shrink meanwhile."""
        for _ in self._writers:
            self._queue.put(None)
        handled, since = self._handled, time.monotonic()
        for writer in self._writers:
            while writer.is_alive() and time.monotonic() - since < patience():
                writer.join(0.02)
                if handled != self._handled:
                    handled, since = self._handled, time.monotonic()
        self._given_up.set()
        if self.unwritten:
            self._warn(f"{self.unwritten} Events were not written before the exit")

    def _on_pod(self, about: Nomination, kind: str, reason: str, ending: str) -> None:
        note = f"pod eviction from {about.node} node by sigs.k8s.io/descheduler{ending}"
        self._record(about.namespace, Owner("Pod", about.name, about.pod.uid), kind, reason, note)

    def _record(
        self, namespace: str, about: Owner, kind: str, reason: str, note: str, annotations: dict[str, str] | None = None
    ) -> None:
        if self.unwritten >= _BACKLOG:
            self._trouble("backlog", "Events are dropped, as the API server does not keep up with them")
            return
        event: dict[str, object] = {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            # The name is chosen here so that a retry cannot write the Event twice.
            "metadata": {"name": f"{about.name[:_MAX_NAME_PREFIX].rstrip('.-')}.{time.time_ns():x}"}
            | ({"annotations": annotations} if annotations else {}),
            "eventTime": micro_time(datetime.now(UTC)),
            "type": kind,
            "reason": reason[:128],
            "action": "Descheduled",
            "note": note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": {
                "apiVersion": "" if about.custom else _API_VERSIONS.get(about.kind, ""),
                "kind": about.kind,
                "namespace": namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "reportingController": _CONTROLLER,
            "reportingInstance": self._instance,
        }
        self._recorded += 1
        self._queue.put((namespace, event))
        if len(self._writers) < min(self.unwritten, self._most_in_flight):
            self._writers.append(threading.Thread(target=self._write_all, name="events", daemon=True))
            self._writers[-1].start()

    def _write_all(self) -> None:
        while (item := self._queue.get()) and not self._given_up.is_set():
            self._write(*item)
            with self._lock:
                self._handled += 1

    def _write(self, namespace: str, event: dict[str, object]) -> None:
        path = f"/apis/events.k8s.io/v1/namespaces/{quote(namespace, safe='')}/events"
        for delay in _RETRY_DELAYS:
            try:
                reply = self._client.request("POST", path, body=event, accept=_ANSWER, timeout=_TIMEOUT, limited=False)
            except DeschedulerError as error:
                cause = str(error)
            else:
                if reply.ok or reply.status == 409:
                    return
                refusal = reply.error()
                cause = str(refusal)
                if reply.status < 500 and reply.status != 429:
                    self._refused(refusal)
                    return
                delay = max(delay, min(refusal.retry_after or 0, _RETRY_DELAYS[-1]))
            if self._given_up.wait(delay):
                return
        self._trouble("outage", f"Events are lost: {cause}")

    def _refused(self, error: ApiError) -> None:
        if "NamespaceTerminating" in error.causes:
            return
        if error.status == 403 and "cannot create resource" in error.message:
            rule = '{apiGroups: ["events.k8s.io"], resources: ["events"], verbs: ["create"]}'
            self._trouble("role", f"evictions leave no Events, as the role lacks the rule {rule}")
        else:
            self._trouble("refused", f"Events are refused: {error}")

    def _trouble(self, kind: str, warning: str) -> None:
        with self._lock:
            if kind != self._last_trouble:
                self._last_trouble = kind
                self._warn(warning)


def moves_in_events(client: Client, namespace: str) -> Journal:
    """A role may have the Events of either API group. Raises the ApiError if it has neither."""
    path = f"namespaces/{quote(namespace, safe='')}/events"
    try:
        events = selected_by_field(client, f"/api/v1/{path}", f"reportingComponent={_CONTROLLER}")
    except ApiError:
        events = selected_by_field(client, f"/apis/events.k8s.io/v1/{path}", f"reportingController={_CONTROLLER}")
    events.sort(key=lambda event: event.get("eventTime") or "")
    moves = {move.uid: move for read in (_evictions, _records) for event in events for move in read(event, namespace)}
    return Journal(tuple(sorted(moves.values(), key=attrgetter("at"))))


def _records(event: dict[str, Any], namespace: str) -> Iterator[MoveRecord]:
    with suppress(KeyError, msgspec.DecodeError):
        yield msgspec.json.decode(event["metadata"]["annotations"][_MOVE_RECORD], type=MoveRecord)


def _evictions(event: dict[str, Any], namespace: str) -> Iterator[MoveRecord]:
    """All that is known of a move that has not ended, or that nothing follows."""
    pod = event.get("involvedObject") or event.get("regarding") or {}
    note = _EVICTION.fullmatch(event.get("message") or event.get("note") or "")
    if note and pod.get("kind") == "Pod" and event.get("eventTime"):
        at, name = datetime.fromisoformat(event["eventTime"]).timestamp(), pod.get("name", "")
        whose = f"{namespace}/{name}", pod.get("uid", name), note[1], f"{namespace}/Pod/{name}"
        why = "", event.get("reason", ""), note[2] or ""
        yield MoveRecord(at, *whose, *why, "evict", "unknown", "", False, MoveOutcome.UNFOLLOWED)

"""A Cluster that is kept current by watching, and that knows when it is not."""

from __future__ import annotations

import copy
import gc
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.objects import ClusterObject, Kind, Quota, Usage
from descheduler.cluster.pods import Pod
from descheduler.errors import DeschedulerError
from descheduler.kube.client import Client
from descheduler.kube.feed import Change, Feed, Subscriber, Timing
from descheduler.kube.listing import NOT_ASKED_FOR, read_version
from descheduler.kube.resources import missing_required
from descheduler.planning.needs import Needs, helpful_kinds
from descheduler.reading.wire.kinds import RESOURCES

_STOP_WITHIN = 0.3
_LARGE = 5000
_READ_VERSION_EVERY = 600.0


class LiveView:
    """Watches the required kinds from the start, and each helpful kind from when a pod calls for it.

    `on_changes` gets every change since the first list but a quota's usage, each on its kind's thread.
    """

    def __init__(self, client: Client, needs: Needs, timing: Timing | None = None) -> None:
        self.on_changes: Callable[[list[Change]], None] = lambda changes: None
        self._lock = threading.RLock()
        self._client, self._needs, self._timing = client, needs, timing or Timing()
        self._feeds: dict[Kind, Feed] = {}
        self._stopped = False
        self._version: tuple[int, int] | None = None
        self._version_due = 0.0
        self._built: tuple[list[int], Cluster] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self._lock:
            for kind in self._needs.required:
                self._follow(kind)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for feed in self._feeds.values():
            feed.stop()
        deadline = time.monotonic() + _STOP_WITHIN
        for feed in self._feeds.values():
            feed.thread.join(max(0.0, deadline - time.monotonic()))

    @property
    def fatal(self) -> DeschedulerError | None:
        """Set while the server refuses a required kind."""
        with self._lock:
            for kind, needed_by in self._needs.required.items():
                if (feed := self._feeds.get(kind)) and feed.refused:
                    return missing_required(kind, feed.refused, needed_by)
        return None

    @property
    def failures(self) -> int:
        """The most failures in a row of any kind that is waited for."""
        with self._lock:
            return max((feed.failures for feed in self._feeds.values() if not feed.refused), default=0)

    @property
    def watches_pods(self) -> bool:
        """False if they are listed again and again instead."""
        return self._feeds[Kind.POD].may_watch

    def is_current(self) -> bool:
        return self.why_not_current() is None

    def why_not_current(self) -> str | None:
        with self._lock:
            if self._stopped or not self._feeds:
                return "the cluster is not being watched"
            for kind, feed in self._feeds.items():
                done_without = feed.refused and kind not in self._needs.required
                if not done_without and (trouble := feed.trouble()):
                    return f"{RESOURCES[kind].plural}: {trouble}"
        return None

    def cluster(self, usage: Usage | None = None) -> Cluster:
        """What is known now, current or not. While nothing changes it is the same Cluster, with its indexes."""
        with self._lock:
            generations = [feed.generation for feed in self._feeds.values()]
            built = self._built if self._built and self._built[0] == generations else None
            objects = [] if built else [each for feed in self._feeds.values() for each in feed.held()]
            unread = self._unread()
        if built is None:
            if self._built and len(objects) > _LARGE:
                self._built = None
                gc.collect()  # Plans and checks hold their Cluster in reference cycles, so old ones would pile up.
            built = self._built = generations, Cluster(objects, unread, exhaustive=True, version=self._server_version())
        cluster = built[1]
        if cluster.usage != (usage or Usage()):
            cluster = copy.copy(cluster)
            cluster.usage = usage or Usage()
            self._built = generations, cluster
        return cluster

    def objects(self, kind: Kind, namespace: str) -> Mapping[str, ClusterObject]:
        """By name. A watch's thread goes on changing it."""
        feed = self._feeds.get(kind)
        return (feed.objects or {}).get(namespace, {}) if feed else {}

    def _server_version(self) -> tuple[int, int] | None:
        if time.monotonic() >= self._version_due:
            self._version = read_version(self._client) or self._version
            self._version_due = time.monotonic() + _READ_VERSION_EVERY
        return self._version

    def _follow_helpful(self, objects: Iterable[ClusterObject]) -> None:
        """A new pod may need kinds that are not loaded yet, so mark the view stale first."""
        templates = {each.template for each in objects if isinstance(each, Pod)}
        for kind in sorted(helpful_kinds(templates) | self._needs.wanted):
            self._follow(kind)

    def _announce(self, changes: list[Change]) -> None:
        self.on_changes([change for change in changes if not _is_quota_usage(*change)])

    def _follow(self, kind: Kind) -> None:
        if kind not in self._feeds and not self._stopped:
            required, timed = kind in self._needs.required, self._needs.condition_times
            helpful = self._follow_helpful if kind in (Kind.POD, Kind.NODE) else lambda objects: None
            subscriber = Subscriber(self._lock, helpful, self._announce)
            self._feeds[kind] = Feed(
                self._client, kind, subscriber, self._timing, required=required, condition_times=timed
            )
            self._feeds[kind].thread.start()

    def _unread(self) -> dict[Kind, str]:
        unread = {kind: NOT_ASKED_FOR for kind in Kind if kind not in self._feeds}
        for kind, feed in self._feeds.items():
            if feed.objects is None:
                unread[kind] = feed.refused or "not listed yet"
        return unread


def _is_quota_usage(old: ClusterObject | None, new: ClusterObject | None) -> bool:
    """It only repeats that a pod has come or gone. The next Cluster has it all the same."""
    return isinstance(old, Quota) and isinstance(new, Quota) and (old.hard, old.scopes) == (new.hard, new.scopes)

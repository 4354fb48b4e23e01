"""Reading a cluster once."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.objects import ClusterObject, Kind, Usage
from descheduler.cluster.pods import Pod, Template
from descheduler.cluster.snapshot_entries import PROGRESS_STEP, OnProgress
from descheduler.kube.client import ApiError, Client
from descheduler.kube.payloads import PayloadDecoder
from descheduler.kube.resources import Listing, Payload, missing_required, refusal
from descheduler.planning.needs import Needs, helpful_kinds

NOT_ASKED_FOR = "not asked for, as the policy in use had no need of it"

_TRIES_WHILE_THROTTLED = 5
_LONGEST_PAUSE = 5.0


def read_cluster(
    client: Client, needs: Needs, *, usage: Usage | None = None, on_progress: OnProgress | None = None
) -> Cluster:
    survey = Survey(client, needs.required, condition_times=needs.condition_times, on_progress=on_progress)
    objects = [decoded for _, _, decoded in survey.objects()]
    return Cluster(objects, survey.unread, usage)


class Survey:
    """One list of each kind that is required or, going by the pods, helpful."""

    def __init__(
        self,
        client: Client,
        required: Mapping[Kind, str],
        *,
        condition_times: bool,
        also: Iterable[Kind] = (),
        on_progress: OnProgress | None = None,
    ) -> None:
        self.unread = dict.fromkeys(Kind, NOT_ASKED_FOR)
        """Final once `objects` has run to its end."""
        self._client, self._required, self._also = client, required, set(also)
        self._decode = PayloadDecoder(condition_times=condition_times).decode
        self._on_progress: Callable[[int], None] = on_progress or (lambda count: None)

    def objects(self) -> Iterator[tuple[Kind, Payload, ClusterObject]]:
        templates: set[Template] = set()
        count = 0

        def kinds() -> Iterator[Kind]:
            yield from self._required
            yield from sorted((helpful_kinds(templates) | self._also) - self._required.keys())

        for kind in kinds():
            for payload in self._payloads(kind):
                decoded = self._decode(kind, payload)
                if type(decoded) is Pod:
                    templates.add(decoded.template)
                yield kind, payload, decoded
                count += 1
                if count % PROGRESS_STEP == 0:
                    self._on_progress(count)
        self._on_progress(count)

    def _payloads(self, kind: Kind) -> Iterator[Payload]:
        """An ApiError comes before the first object, so nothing is ever read twice or in part."""
        for tries_left in reversed(range(_TRIES_WHILE_THROTTLED)):
            try:
                yield from Listing(self._client, kind)
            except ApiError as error:
                if error.status == HTTPStatus.TOO_MANY_REQUESTS and tries_left:
                    time.sleep(min(1.0 if error.retry_after is None else error.retry_after, _LONGEST_PAUSE))
                    continue
                if (cause := refusal(kind, "list", error)) is None:
                    raise
                if kind in self._required:
                    raise missing_required(kind, cause, self._required[kind]) from None
                self.unread[kind] = cause
            else:
                del self.unread[kind]
            return

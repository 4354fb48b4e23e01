"""A Cluster from a saved file, or from manifests."""

from __future__ import annotations

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.decode.objects import Decoder
from descheduler.cluster.encoding import pieces_in_utf8
from descheduler.cluster.objects import ClusterObject, Kind
from descheduler.cluster.snapshot_json import Item, json_entries
from descheduler.cluster.snapshot_record import Record
from descheduler.cluster.wire.common import Identity, Object
from descheduler.cluster.wire.kinds import RESOURCES, kind_named
from descheduler.cluster.wire.manifests import read_manifest
from descheduler.errors import DeschedulerError

OnProgress = Callable[[int], None]
"""Told the number of objects read so far."""

PROGRESS_STEP = 1000

_PIECE = 1 << 20
_GZIP = b"\x1f\x8b"
_STARTS_AS_JSON = re.compile(rb'\s*(\[\s*)?(\{\s*("|\}|$)|\]|$)')
_HOW_TO_SAVE = "save one with `descheduler snapshot`, or with `kubectl get nodes,pods,pdb,rs,sts,svc -A -o json`"


def load_cluster(source: str | Path, on_progress: OnProgress | None = None) -> Cluster:
    """Read what `descheduler snapshot` or `kubectl get` saved: JSON or YAML, gzipped or not. `-` is standard input."""
    name = "standard input" if source == "-" else str(source)
    try:
        cluster = _cluster_from(_entries(_read(source, name)), on_progress)
    except EOFError:
        raise DeschedulerError(f"{name}: the gzip data ends early, so the file is truncated; save it again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DeschedulerError(f"{name}: the gzip data is damaged ({error}); save it again") from None
    except OSError as error:
        raise DeschedulerError(f"{name}: cannot read the snapshot: {error.strerror or error}") from None
    except ValueError as error:
        raise DeschedulerError(f"{name}: {error}") from None
    if not cluster.nodes:
        raise DeschedulerError(f"{name}: the snapshot holds no nodes; {_HOW_TO_SAVE}")
    return cluster


def cluster_of(manifests: Iterable[Mapping[str, Any]]) -> Cluster:
    """A Cluster of Kubernetes objects given as dicts."""
    try:
        return _cluster_from(map(Item, manifests), None)
    except ValueError as error:
        raise DeschedulerError(str(error)) from None


def _read(source: str | Path, name: str) -> bytearray:
    """Piece by piece, so that the text is in memory once, however it was packed and encoded."""
    with ExitStack() as opened:
        stream: Any = sys.stdin.buffer if source == "-" else opened.enter_context(Path(source).open("rb"))
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)
        if stream.peek(1)[:1] == _GZIP[:1]:
            stream = opened.enter_context(gzip.GzipFile(fileobj=stream))
        text = bytearray()
        for piece in pieces_in_utf8(iter(partial(stream.read, _PIECE), b""), name):
            text += piece
        return text


def _entries(text: bytearray) -> Iterator[Item | Record]:
    if _STARTS_AS_JSON.match(text) and b"\n---" not in text:
        return json_entries(text)
    from descheduler.cluster.snapshot_yaml import yaml_entries

    return yaml_entries(bytes(text))


def _cluster_from(entries: Iterable[Item | Record], on_progress: OnProgress | None) -> Cluster:
    decoder, record = Decoder(), None
    found: dict[Hashable, ClusterObject] = {}
    kind: Kind | None = None
    count = 0
    for entry in entries:
        if isinstance(entry, Record):
            if record:
                raise ValueError("it holds two snapshots, one after the other; give one at a time")
            record = entry
            continue
        count += 1
        try:
            kind, given = _wire_form(entry, likely=kind)
            if kind and given:
                metadata = given.metadata
                uid = metadata.uid if kind is Kind.POD else ""
                found[kind, decoder.pool.share(metadata.namespace), metadata.name, uid] = decoder.decode(kind, given)
        except ValueError as error:
            raise ValueError(f"{_describe(entry, count)}: {error}") from None
        if on_progress and count % PROGRESS_STEP == 0:
            on_progress(count)
    if on_progress:
        on_progress(count)
    if record is None:
        return Cluster(found.values())
    # Objects of an unread kind can only have been added afterwards, by someone who wants them to count.
    added = {key[0] for key in found}  # type: ignore[index]
    unread = {kind: cause for kind, cause in record.unread.items() if kind not in added}
    return Cluster([*found.values(), *record.odd_objects()], unread, record.measured())


def _wire_form(item: Item, likely: Kind | None) -> tuple[Kind | None, Object | None]:
    """Kinds come in runs, so trying that of the last item first saves a pass over nearly every one."""
    if likely:
        with suppress(ValueError):
            given = read_manifest(item.manifest, RESOURCES[likely].form)
            if _kind_of(item, given) is likely:
                return likely, given
    kind = _kind_of(item, read_manifest(item.manifest, Identity))
    return kind, read_manifest(item.manifest, RESOURCES[kind].form) if kind else None


def _kind_of(item: Item, given: Object | Identity) -> Kind | None:
    if given.kind:
        if given.kind.endswith("List") and given.kind[:-4] in ("", *Kind) and _has_items(item):
            raise ValueError("a list inside a list is not read; put its items in the outer one")
        return kind_named(given.kind, given.api_version)
    if name := item.list_kind.removesuffix("List"):
        return kind_named(name, item.list_api_version)
    raise ValueError(f"it has no `kind`, so it is not a Kubernetes object; {_HOW_TO_SAVE}")


def _has_items(item: Item) -> bool:
    return bool(read_manifest(item.manifest, dict).get("items"))


def _describe(item: Item, position: int) -> str:
    with suppress(ValueError):
        identity = read_manifest(item.manifest, Identity)
        kind, metadata = identity.kind or item.list_kind.removesuffix("List"), identity.metadata
        if kind and metadata.name:
            return f"{kind} {metadata.namespace}/{metadata.name}" if metadata.namespace else f"{kind} {metadata.name}"
    return f"object {position}"

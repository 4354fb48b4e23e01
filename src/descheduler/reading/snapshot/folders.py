"""Which files of a folder hold the cluster.

The folders that tools write are mostly logs and other kinds, so only the files of the kinds that are read are opened.
Their layout also shows which kinds were never collected. Any other folder stands for all of its JSON and YAML files.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from descheduler.cluster.objects import Kind
from descheduler.reading.snapshot.limits import MAX_FILES, MAX_FOLDER_DEPTH
from descheduler.reading.wire.kinds import RESOURCES

_EXTENSION = re.compile(r"\.(json|jsonl|yaml|yml)(\.gz)?$", re.IGNORECASE)
_BUNDLE = re.compile(r"(?:^|/)cluster-resources/([^/]+)(?:/[^/]+)?$")
_BUNDLE_ERRORS = re.compile(r"(?:^|/)cluster-resources/([^/]+)-errors$")
_GATHERED = re.compile(r"(?:^|/)(?:cluster-scoped-resources|namespaces/[^/]+)/([^/]+)/([^/]+)(?:/[^/]+)?$")
_GATHERED_POD = re.compile(r"(?:^|/)namespaces/[^/]+/pods/([^/]+)/\1$")
_GATHERED_NAMESPACE = re.compile(r"(?:^|/)namespaces/([^/]+)/\1$")
_BY_PLURAL = {resource.plural: kind for kind, resource in RESOURCES.items()} | {"pvs": Kind.VOLUME, "pvcs": Kind.CLAIM}
_LOOK_EMPTIER = "so nodes may look emptier than they are"


class Folder(NamedTuple):
    files: dict[Path, Kind | None]
    """Each with the kind that its path implies. The items in an older support bundle do not name theirs."""
    tool: str = ""
    """What wrote it, if that is known."""
    caveats: tuple[str, ...] = ()


def examine(folder: Path) -> Folder:
    # Names start with the folder's own, as that may be the one by which a layout is known.
    own_name = folder.resolve().name
    stems = {path: _EXTENSION.sub("", f"{own_name}/{path.relative_to(folder).as_posix()}") for path in _walk(folder)}

    def known(kind_of: Callable[[str], Kind | None]) -> dict[Path, Kind | None]:
        return {path: kind for path, stem in stems.items() if (kind := kind_of(stem))}

    if Kind.NODE in (files := known(_kind_in_bundle)).values():
        if len({stems[path].rpartition("cluster-resources/")[0] for path in files}) > 1:
            raise ValueError("it holds several support bundles; give one at a time")
        failed = known(_kind_with_errors)
        caveats = tuple(
            f"the support bundle lacks some {kind} objects; {path.name} says why"
            for path, kind in failed.items()
            if kind in files.values() and path.stat().st_size > len("null\n")
        )
        return Folder(files, "the support bundle", caveats)
    if Kind.NODE in (files := known(_kind_in_must_gather)).values():
        return Folder(files, "must-gather", (f"must-gather holds the pods of some namespaces only, {_LOOK_EMPTIER}",))
    files = {path: _kind_named(stem.rpartition("/")[2]) for path, stem in stems.items()}
    dumped = {stem.split("/")[-2] for stem in stems.values() if stem.endswith("/replication-controllers")}
    if not dumped:
        return Folder(dict.fromkeys(stems))
    # Every cluster has kube-public, and only a dump of all namespaces includes it unasked.
    caveats = () if "kube-public" in dumped else (f"the dump was made without --all-namespaces, {_LOOK_EMPTIER}",)
    wanted = {path: kind for path, kind in files.items() if not stems[path].endswith("/events")}
    return Folder(wanted, "kubectl cluster-info dump", caveats)


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}")

    seen = 0
    for parent, folders, names in os.walk(folder, onerror=fail):
        if (seen := seen + len(folders) + len(names)) > MAX_FILES:
            raise ValueError(f"it holds more than {MAX_FILES:,} files, which is the limit")
        if len(Path(parent).parts) - len(folder.parts) > MAX_FOLDER_DEPTH:
            raise ValueError(f"its folders are nested more than {MAX_FOLDER_DEPTH} deep, which is the limit")
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if _EXTENSION.search(name) and not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _kind_named(name: str) -> Kind | None:
    return _BY_PLURAL.get(name.replace("-", ""))


def _kind_in_bundle(stem: str) -> Kind | None:
    parts = _BUNDLE.search(stem)
    return _kind_named(parts[1]) if parts else None


def _kind_with_errors(stem: str) -> Kind | None:
    parts = _BUNDLE_ERRORS.search(stem)
    return _kind_named(parts[1]) if parts else None


def _kind_in_must_gather(stem: str) -> Kind | None:
    if _GATHERED_POD.search(stem):
        return Kind.POD
    if _GATHERED_NAMESPACE.search(stem):
        return Kind.NAMESPACE
    if (parts := _GATHERED.search(stem)) and (kind := _kind_named(parts[2])):
        return kind if parts[1] == (RESOURCES[kind].group or "core") else None
    return None

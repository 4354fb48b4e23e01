"""Which local volumes hold nothing that a pod would miss on another node."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase

from descheduler.cluster.pods import SAFE_LOCAL_VOLUMES, SAFE_TO_EVICT, LocalVolume, Template

_OF_SIDECARS = ("istio-*", "linkerd-*")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/run/", "/var/run/", "/var/cache/", "/dev/shm/")


def is_scratch(volume: LocalVolume, template: Template, patterns: tuple[str, ...]) -> bool:
    annotations = template.annotations
    declared = {name.strip() for name in annotations.get(SAFE_LOCAL_VOLUMES, "").split(",")} - {""}
    if volume.name in declared or annotations.get(SAFE_TO_EVICT, "").strip().lower() == "true":
        return True
    temporary = [f"{posixpath.normpath(path)}/".startswith(_TEMPORARY) for path in volume.mount_paths]
    return volume.kind == "emptyDir" and (
        volume.in_memory
        or (bool(temporary) and all(temporary))
        or any(fnmatchcase(volume.name, pattern) for pattern in (*patterns, *_OF_SIDECARS))
    )

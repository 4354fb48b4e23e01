"""Replacing a user's file, so that a write which fails leaves the old one whole."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory


def replace_file(path: Path, text: str) -> None:
    """It keeps its owner and mode, and a link to it stays a link. Raises OSError, also if it is read-only."""
    path = path.resolve()
    with path.open("r+b") as old:
        status = os.fstat(old.fileno())
    with TemporaryDirectory(prefix=".descheduler-", dir=path.parent) as folder:
        new = Path(folder, path.name)
        with new.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if (new.stat().st_uid, new.stat().st_gid) != (status.st_uid, status.st_gid):
            os.chown(new, status.st_uid, status.st_gid)
        new.chmod(status.st_mode)
        new.replace(path)

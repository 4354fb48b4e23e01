"""The journal as it is stored in the data of a ConfigMap: a version, and JSON arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec

from descheduler.cluster.journal import Failure, Journal, MoveRecord, PackingGoal

VERSION = "1"
MAX_BYTES = 256 * 1024


def encode_journal(journal: Journal) -> dict[str, str]:
    """Failures get the room first, as holds rest on them. What does not fit is dropped, the oldest first."""
    room = MAX_BYTES - len(f"version{VERSION}failures[]moves[]")
    failures = _newest_within(journal.failures, room)
    moves = _newest_within(journal.moves, room - len(failures))
    goals = {"goals": msgspec.json.encode(journal.goals).decode()} if journal.goals else {}
    return {"version": VERSION, "failures": f"[{failures.decode()}]", "moves": f"[{moves.decode()}]", **goals}


def decode_journal(data: Mapping[str, str] | None) -> Journal:
    """Never raises: what is wrong becomes the journal's `problem`."""
    if not data:
        return Journal()
    if "version" not in data:
        return Journal(problem="it is damaged, or is some other ConfigMap: it has no key `version`")
    if (version := data["version"]) != VERSION:
        return Journal(problem=f"it has version {version[:20]!r}, and this release reads version {VERSION}")
    try:
        return Journal(
            msgspec.json.decode(data["moves"], type=tuple[MoveRecord, ...]),
            msgspec.json.decode(data["failures"], type=tuple[Failure, ...]),
            goals=msgspec.json.decode(data.get("goals", "[]"), type=tuple[PackingGoal, ...]),
        )
    except KeyError as error:
        return Journal(problem=f"it is damaged: it has no key `{error.args[0]}`")
    except (msgspec.DecodeError, RecursionError) as error:
        return Journal(problem=f"it is damaged: {error}")


def _newest_within(records: Sequence[MoveRecord | Failure], room: int) -> bytes:
    lines = []
    for record in reversed(records):
        line = msgspec.json.encode(record)
        if (room := room - len(line) - len(",\n")) < 0:
            break
        lines.append(line)
    return b",\n".join(reversed(lines))

"""The journal as it is stored in the data of a ConfigMap: a version, and JSON arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from descheduler.cluster.journal import DAY, Archive, Failure, Journal, MoveOutcome, MoveRecord, PackingGoal, Totals

VERSION = "1"
MAX_BYTES = 256 * 1024
_MOST_DAYS, _MOST_ENTRIES = 400, 800
"""They keep the archive below a third of that."""


def encode_journal(journal: Journal) -> dict[str, str]:
    """Failures get the room first, as holds rest on them. The oldest moves that do not fit go into the archive."""
    room = MAX_BYTES
    while True:
        data = _encoded(journal, room)
        excess = sum(len(key) + len(value.encode()) for key, value in data.items() if key != "goals") - MAX_BYTES
        if excess <= 0 or room < 0:
            return data
        room -= max(excess, 256)


def _encoded(journal: Journal, room: int) -> dict[str, str]:
    failures = b",\n".join(_newest_within(journal.failures, room))
    until = journal.archive.until
    newer = sorted((move for move in journal.moves if not until or move.at > until), key=attrgetter("at"))
    if dropped := len(newer) - len(_newest_within(newer, room - len(failures))):
        until = max(newer[dropped - 1].at, math.ulp(0))
    moves = b",\n".join(msgspec.json.encode(move) for move in journal.moves if not until or move.at > until)
    archive = _archived(journal.archive, [move for move in journal.moves if until and move.at <= until], until)
    extras = {"goals": journal.goals, "archive": archive if until else None}
    data = {"version": VERSION, "failures": f"[{failures.decode()}]", "moves": f"[{moves.decode()}]"}
    return data | {key: msgspec.json.encode(value).decode() for key, value in extras.items() if value}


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
            archive=msgspec.json.decode(data.get("archive", "{}"), type=Archive),
        )
    except KeyError as error:
        return Journal(problem=f"it is damaged: it has no key `{error.args[0]}`")
    except (msgspec.DecodeError, RecursionError) as error:
        return Journal(problem=f"it is damaged: {error}")


def _newest_within(records: Sequence[MoveRecord | Failure], room: int) -> list[bytes]:
    lines = []
    for record in reversed(records):
        line = msgspec.json.encode(record)
        if (room := room - len(line) - len(",\n")) < 0:
            break
        lines.append(line)
    return lines[::-1]


def _archived(archive: Archive, moves: Sequence[MoveRecord], until: float) -> Archive:
    """A move that is counted already comes again when it ends or fails, and then its count is corrected."""
    days, counted_as = {day: dict(totals) for day, totals in archive.days.items()}, dict(archive.counted_as)
    for move in moves:
        day, namespace = days.setdefault(int(move.at // DAY), {}), move.pod.partition("/")[0]
        namespace = "" if "" in day else namespace
        totals = day.get(namespace, Totals()).plus(Totals.of(move))
        if archive.until and move.at <= archive.until:
            earlier = counted_as.pop(move.uid, MoveOutcome.SUCCEEDED if move.has_failed else move.outcome)
            totals = totals.plus(Totals.of(replace(move, outcome=earlier)), -1)
        day[namespace] = totals
        if move.outcome is MoveOutcome.STARTED or move.has_failed:
            counted_as[move.uid] = move.outcome
    kept, entries = {}, 0
    for number in sorted(days, reverse=True)[:_MOST_DAYS]:
        entries += len(day := days[number])
        kept[number] = day if entries <= _MOST_ENTRIES else {"": reduce(Totals.plus, day.values(), Totals())}
    return Archive(until, kept, dict(list(counted_as.items())[-_MOST_ENTRIES:]))

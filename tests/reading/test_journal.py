import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from descheduler.cluster.journal import Failure, Journal, MoveOutcome, MoveRecord, Totals
from descheduler.reading.journal import decode_journal, encode_journal
from descheduler.report.history import history_of

VERSION_1 = json.loads(Path(__file__).with_name("journal-1.json").read_text())
FAILURE = Failure(1767686700.5, "shop/Deployment/web", "it was not Ready in time", node="n2", wanted=3, size=4)
MOVE = MoveRecord(
    at=1767686400,
    pod="shop/web-1",
    uid="u1",
    node="n1",
    workload="shop/Deployment/web",
    profile="main",
    strategy="RemoveDuplicates",
    reason="shares a node",
    method="surge",
    forecast="moves",
    likeliest="n3",
    outage=False,
    outcome=MoveOutcome.UNDONE,
    replacement="shop/web-2",
    landed="n2",
    detail="it was not Ready in time",
    seconds=300.5,
)


def size(data):
    return sum(len(key) + len(value.encode()) for key, value in data.items())


def test_a_journal_of_version_1_opens_whole():
    assert decode_journal(VERSION_1) == Journal((MOVE,), (FAILURE,))
    assert list(MoveOutcome) == ["succeeded", "failed", "undone", "unfollowed", "started"]


@pytest.mark.parametrize("journal", [Journal(), Journal((MOVE, replace(MOVE, reason='"Zürich"\n')), (FAILURE,))])
def test_what_is_stored_is_read_back(journal):
    assert decode_journal(encode_journal(journal)) == journal


def test_a_full_journal_drops_its_oldest_moves_and_keeps_its_failures():
    moves = tuple(replace(MOVE, at=at, reason="ü" * 40) for at in range(2000))
    data = encode_journal(Journal(moves, (FAILURE,) * 100))
    kept = decode_journal(data)
    assert 255 * 1024 < size(data) <= 256 * 1024
    assert (kept.moves, kept.failures) == (moves[-len(kept.moves) :], (FAILURE,) * 100)


def test_failures_alone_cannot_overfill_it():
    data = encode_journal(Journal((MOVE,), tuple(replace(FAILURE, at=at) for at in range(5000))))
    assert size(data) <= 256 * 1024
    assert decode_journal(data).failures[-1].at == 4999


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({**VERSION_1, "version": "2"}, "version '2'"),
        ({"policy.yaml": "profiles: []"}, "some other ConfigMap"),
        ({"version": "1", "moves": "[]"}, "no key `failures`"),
        ({**VERSION_1, "moves": VERSION_1["moves"][:-9]}, "damaged"),
        ({**VERSION_1, "failures": '[{"at": 1e300, "workload": "", "cause": ""}]'}, "damaged"),
    ],
)
def test_what_cannot_be_trusted_is_a_problem_and_gives_no_records(data, problem):
    journal = decode_journal(data)
    assert problem in journal.problem
    assert (journal.moves, journal.failures) == ((), ())


def saved(journal, *moves):
    """As the controller does it: a record takes the place of an earlier one of the same move."""
    merged = {(move.uid, move.at): move for move in (*journal.moves, *moves)}
    return decode_journal(encode_journal(replace(journal, moves=tuple(merged.values()))))


def totals(journal):
    return history_of([journal], None, 0, by_day=True).totals


def good_moves(numbers, **fields):
    good = replace(MOVE, outcome=MoveOutcome.SUCCEEDED, **fields)
    return [replace(good, uid=f"u{n}", at=MOVE.at + 600 * (n // 3)) for n in numbers]


def test_totals_outlast_the_records():
    journal = Journal()
    for first in range(0, 3000, 250):
        moves = good_moves(range(first, first + 250), avoided_outage=True, frees=("n1",), saves_per_hour=0.5)
        journal = saved(journal, *moves)
    assert len(journal.moves) < 700
    assert totals(journal) == Totals(succeeded=3000, outages_avoided=3000, nodes_freed=3000, saves_per_hour=1500)


def test_a_move_that_ends_or_fails_after_its_record_has_gone_counts_once():
    ending, crashing, same = good_moves(range(3), avoided_outage=True)
    journal = saved(
        Journal(), replace(ending, outcome=MoveOutcome.STARTED), crashing, same, *good_moves(range(3, 1000))
    )
    assert (totals(journal).started, journal.moves[0].at > ending.at) == (1, True)
    for _ in range(2):
        journal = saved(journal, ending, replace(crashing, outcome=MoveOutcome.FAILED), same)
        assert totals(journal) == Totals(succeeded=999, failed=1, outages_avoided=2)


def test_many_days_and_namespaces_fit_and_only_the_oldest_lose_their_namespace():
    moves = [
        replace(move, pod=f"team-{n % 40}/web", workload=f"team-{n % 40}/Deployment/web", at=MOVE.at + 2160 * n)
        for n, move in enumerate(good_moves(range(8000)))
    ]
    data = encode_journal(Journal(tuple(moves)))
    journal = decode_journal(data)
    assert (size(data) <= 256 * 1024, totals(journal).moves, len(journal.moves) > 400) == (True, 8000, True)
    own = history_of([journal], "team-1", 0, by_day=True)
    assert own.totals.moves == sum(move.at >= own.complete_from for move in moves[1::40]) > 25

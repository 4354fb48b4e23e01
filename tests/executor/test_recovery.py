"""A run is killed, or marks are found, and the next cycle goes on through the same table."""

import json

import pytest
from msgspec.structs import replace

from descheduler.cluster.journal import DEFAULT_JOURNAL
from descheduler.cluster.marks import AVOID, SURPLUS, Mark, journal_id
from descheduler.cluster.nodes import Taint
from descheduler.cluster.objects import Kind
from descheduler.cluster.pods import DO_NOT_DISRUPT
from descheduler.moves.answers import Answer, Result
from testbed.builders import policy
from tests.executor.runs import EVICTING, GUARDS, SURGING, TIMES, Server
from tests.executor.world import RUNNING, START, World

OURS, THEIRS = journal_id(DEFAULT_JOURNAL), journal_id(("other", "journal"))
LATER, PAST = START + 300, START - 1
IDLE = policy(RemoveFailedPods={}, guards=GUARDS, moves={"surge": "WhenNeeded", **TIMES})
WITHOUT_MOVES = policy(RemoveFailedPods={})


def killed(document=SURGING, after=1, **apps):
    server = Server(World(**apps or {"web": ["old"]}))
    server.world.after(after, lambda: server.run.kill())
    server.cycle(document)
    return server


def released(annotation, **apps):
    server = Server(world := World(**apps or {"web": ["old"]}))
    for pod in world.pods():
        world.release(pod, annotation)
    world.reconcile()
    world.pass_time(3)
    return server


def test_the_surge_of_a_killed_run_is_finished_once_its_replacement_is_seen_to_be_stable():
    server = killed()
    began = server.world.now
    [(evicted_at, _, name)] = server.cycle(IDLE).writes
    assert (name, server.world.places(), server.outcomes) == ("web-0", ["new"], [("succeeded", "")])
    assert evicted_at - began >= 4


@pytest.mark.parametrize(
    ("change", "document"),
    [
        (lambda world: world.annotate(world.pods()[0], **{DO_NOT_DISRUPT: "true"}), IDLE),
        (lambda world: None, policy({"labelSelector": {"matchLabels": {"a": "b"}}}, RemoveFailedPods={}, moves=TIMES)),
        (lambda world: world.annotate(world.newest(), **{SURPLUS: ""}), IDLE),
    ],
    ids=["opted out", "protected", "half undone"],
)
def test_a_released_pod_that_may_no_longer_go_is_given_back(change, document):
    server = killed()
    change(server.world)
    run = server.cycle(document)
    assert (run.written("evict"), server.world.places(), server.world.marks()) == ([], ["old"], [])


@pytest.mark.parametrize(("annotation", "undo"), [("what?", False), (Mark(LATER, OURS, "abc").annotation(), True)])
def test_a_surge_that_is_undone_at_once_marks_its_replacement_so_that_the_old_pod_stays(annotation, undo):
    server = released(annotation)
    # Among Ready pods a ReplicaSet's choice is close to chance. Here it would take the old one.
    server.world.put(Kind.POD, replace(server.world.pods()[0], created=server.world.now + 1))
    server.cycle(IDLE, undo=undo)
    assert (server.world.places(), server.world.marks()) == (["old"], [])


def test_two_open_moves_do_not_claim_one_ready_pod():
    server = released(Mark(LATER, OURS, "abc").annotation(), web=["old", "old"])
    world = server.world
    world.set_status(world.newest(), replace(RUNNING, ready=False))

    run = server.cycle(IDLE)

    assert (len(run.written("evict")), len(run.written("restore")), world.places()) == (1, 1, ["new", "old"])
    assert all(pod.status.ready for pod in world.pods())


@pytest.mark.parametrize("skew", [-600, 10, 600])
def test_a_clock_that_is_off_still_finds_the_replacement(skew):
    server = Server(world := World(web=["old", "new"]))
    world.after(1, lambda: server.run.terminate())
    server.cycle(EVICTING, skew=skew)
    server.cycle(EVICTING, skew=skew)
    assert server.outcomes == [("succeeded", "")]


@pytest.mark.parametrize("replicas", [0, 1])
def test_a_scale_down_after_the_run_has_stopped_is_no_failure(replicas):
    server = killed(EVICTING, web=["old", "new"])
    server.world.scale("web", replicas)
    server.world.reconcile()
    server.cycle(EVICTING)
    assert (server.outcomes[0][0], server.journal.failures) == ("unfollowed", ())


@pytest.mark.parametrize(
    ("annotation", "document", "place"),
    [
        (Mark(LATER, OURS, "abc").annotation(), IDLE, ["new"]),
        (f"hash=abc,deadline={LATER:.0f}", IDLE, ["new"]),
        (f"hash=abc,deadline={PAST:.0f}", WITHOUT_MOVES, ["old"]),
        (Mark(LATER, OURS, "abc").annotation(), WITHOUT_MOVES, ["new", "old"]),
        (Mark(LATER, THEIRS, "abc").annotation(), IDLE, ["new", "old"]),
        (Mark(PAST, THEIRS, "abc").annotation(), IDLE, ["old"]),
        ("what?", IDLE, ["old"]),
    ],
)
def test_only_the_install_that_released_a_pod_finishes_its_move_and_others_wait_for_the_deadline(
    annotation, document, place
):
    server = released(annotation)
    server.cycle(document)
    assert server.world.places() == place


@pytest.mark.parametrize(
    ("value", "node", "stays"),
    [
        (f"{LATER:.0f}-{OURS}", "new", False),
        (f"{LATER:.0f}", "new", False),
        (f"{LATER:.0f}-{OURS}", "emptied", True),
        (f"{LATER:.0f}-{THEIRS}", "new", True),
        (f"{PAST:.0f}-{THEIRS}", "emptied", False),
        ("soon", "emptied", False),
    ],
)
def test_a_taint_stays_until_it_expires_if_it_is_anothers_or_holds_an_emptied_node(value, node, stays):
    server = Server(world := World(("new", "emptied"), web=["new"]))
    found = world.objects(Kind.NODE, "")[node]
    world.put(Kind.NODE, replace(found, taints=(Taint(AVOID, value, "PreferNoSchedule"),)))
    server.cycle(IDLE)
    assert world.marks() == [node] * stays


def test_one_taint_that_cannot_be_removed_does_not_keep_the_others():
    server = Server(world := World(("a", "b", "c")))
    for name in "abc":
        world.taint(name, Mark(PAST, OURS))
    server.script["untaint"].append(Answer(Result.UNKNOWN, "no answer"))
    assert server.cycle(IDLE).progress.marks_left == ["the node a stays tainted: no answer"]
    assert world.marks() == ["a"]


def test_a_deletion_cost_that_a_killed_run_left_is_taken_off():
    server = Server(world := World(web=["new"]))
    world.annotate(world.newest(), **{SURPLUS: "7"})
    server.cycle(IDLE)
    assert world.marks() == []


def test_undo_and_later_runs_keep_a_pod_released_while_it_is_the_last_that_serves():
    server = killed()
    world = server.world
    world.starts = lambda pod: None
    world.set_status(world.newest(), replace(RUNNING, ready=False))
    for _ in range(2):
        world.roll_out("web")
        world.reconcile()

    for run in (server.cycle(undo=True), server.cycle(IDLE), server.cycle(IDLE)):
        assert ["last Ready pod" in each for each in run.progress.marks_left] == [True]
    world.set_status(world.newest(), RUNNING)
    server.cycle(IDLE)

    assert (world.outages, world.marks()) == ([], [])


@pytest.mark.parametrize(("ready", "outcome"), [(True, "succeeded"), (False, "failed")])
def test_an_open_move_in_a_journal_of_release_0_1_is_judged(ready, outcome):
    server = killed(EVICTING, web=["old", "new"])
    newer = ("replicas", "desired", "revision", "steady")
    moves = [
        {k: v for k, v in each.items() if k not in newer} for each in json.loads(server.config_map["data"]["moves"])
    ]
    server.config_map["data"]["moves"] = json.dumps(moves)
    server.world.starts = lambda pod: RUNNING if ready else None
    server.cycle(IDLE)
    assert [each for each, _ in server.outcomes] == [outcome]

"""How many moves overlap, what waits for what, and whose failure it is."""

from collections import Counter

import pytest
from msgspec.structs import replace

from descheduler.cluster.journal import FailureKind
from descheduler.cluster.objects import Kind
from descheduler.moves.answers import Answer, Result
from tests.executor.runs import EVICTING, SURGING, TIMES, Server
from tests.executor.world import CRASHED, RUNNING, UNREADY, World
from tests.planning.moving import draining


def singles(count):
    return {f"app{number:02}": ["old"] for number in range(count)}


def waves(run, kind):
    """How many writes came in each stretch of `startup` and `stableFor`."""
    times = [at for at, each, _ in run.writes if each == kind]
    return list(Counter((at - times[0]) // 6 for at in times).values())


def test_a_node_gets_one_pod_and_more_as_they_become_stable():
    assert waves(Server(World(**singles(15))).cycle(), "release") == [1, 3, 9, 2]


def test_a_node_never_has_more_than_three_outages_waiting_for_it():
    assert waves(Server(World(**singles(10))).cycle(EVICTING), "evict") == [1, 3, 3, 3]


def test_surges_to_different_nodes_overlap_from_the_start_but_outages_do_not():
    def first_wave(document, kind):
        return waves(Server(World(("n1", "n2", "n3", "n4"), **singles(4))).cycle(document), kind)[0]

    assert (first_wave(SURGING, "release"), first_wave(EVICTING, "evict")) == (3, 1)


@pytest.mark.parametrize(("age", "first_wave"), [(60, 3), (3600, 1)])
def test_only_pods_that_started_lately_earn_their_node_trust(age, first_wave):
    world = World(resident=["new"], **singles(5))
    world.put(Kind.POD, replace(world.newest("resident"), started=world.now - age))
    assert waves(Server(world).cycle(), "release")[0] == first_wave


def test_a_node_that_runs_old_pods_but_starts_no_new_one_takes_one_service_down():
    server = Server(world := World(("good", "broken"), resident=["broken"] * 3, **singles(12)))
    world.starts = lambda pod: None if pod.node_name == "broken" else RUNNING

    server.cycle(EVICTING)
    server.cycle(EVICTING)

    assert [pod.node_name for pod in world.pods() if not pod.status.ready] == ["broken"]
    assert [failure.node for failure in server.journal.failures] == ["broken"]


def test_a_crash_after_a_move_fails_it_and_keeps_the_old_pods_of_the_surges_to_that_node():
    server = Server(world := World(**singles(6)))
    world.after(8, lambda: world.set_status(world.newest("app00"), CRASHED))

    run = server.cycle()

    assert (len(run.written("evict")), world.places().count("old")) == (1, 5)
    assert server.outcomes[0][0] == "failed" and "had been stable, but restarted on new" in server.outcomes[0][1]
    assert server.outcomes[1:] == [("undone", "another replacement has failed on new")] * 3
    assert len(server.journal.failures) == 1


def lose_the_node(world):
    world.put(Kind.NODE, replace(world.objects(Kind.NODE, "")["new"], ready=False))


def fail_the_other_replica(world):
    world.set_status(world.pods("web")[0], UNREADY)


@pytest.mark.parametrize(
    ("minutes", "meanwhile", "fails"),
    [
        (50, lambda world: None, True),
        (70, lambda world: None, False),
        (5, lose_the_node, False),
        (5, fail_the_other_replica, False),
        (5, lambda world: world.roll_out("web"), False),
    ],
)
def test_a_later_run_blames_a_move_for_a_crash_within_the_hour_that_has_no_other_cause(minutes, meanwhile, fails):
    server = Server(world := World(web=["new", "old"]))
    server.cycle()
    world.now += minutes * 60
    world.set_status(world.newest(), CRASHED)
    meanwhile(world)
    world.reconcile()

    server.cycle()

    assert ([each for each, _ in server.outcomes], len(server.journal.failures)) == (
        (["failed"], 1) if fails else (["succeeded"], 0)
    )


def test_surges_that_a_quota_refuses_keep_no_other_pod_from_moving():
    server = Server(world := World(**singles(6)))
    for name in list(world.apps)[:4]:
        world.apps[name].refusal = "FailedCreate"

    server.cycle()

    assert [world.places(name) for name in world.apps] == [["old"]] * 4 + [["new"]] * 2
    assert [failure.kind for failure in server.journal.failures] == [FailureKind.REFUSED] * 4


def test_a_pod_that_may_not_be_patched_keeps_no_other_from_surging():
    server = Server(world := World(**singles(3)))
    server.script["release"].append(Answer(Result.REFUSED, "no"))
    run = server.cycle()
    assert (world.places(), run.error, run.progress.missing_permissions) == (["new", "new", "old"], None, {})


def test_a_slow_shutdown_holds_up_no_move_that_does_not_need_its_room():
    server = Server(world := World(web=["old", "old", "new"], other=["old"]))
    world.shutdown, began = 600, world.now
    server.cycle(draining({"placement": "Improve"}, TIMES))
    assert world.places() == ["new"] * 4
    assert world.now < began + 30


def test_a_limit_counts_moves_that_are_under_way():
    server = Server(world := World(("n1", "n2", "n3"), **singles(6)))
    server.cycle({**SURGING, "maxNoOfPodsToEvictTotal": 2})
    assert world.places().count("old") == 4

"""Seeded runs in which owners, kubelets and the API server act at random, and the process is stopped and killed."""

import random

import pytest

from descheduler.cluster.pods import DO_NOT_DISRUPT
from descheduler.moves.answers import Answer, Result
from tests.executor.runs import LOST, SURGING, Server
from tests.executor.world import CRASHED, RUNNING, UNREADY, World

LIMIT = 3
POLICY = {**SURGING, "maxNoOfPodsToEvictTotal": LIMIT}
TROUBLE = [LOST, *(Answer(each, "no") for each in (Result.UNKNOWN, Result.REFUSED))]
ONLY_TO_EVICTIONS = [Answer(Result.BUDGET_SPENT, "spent"), Answer(Result.THROTTLED, "slow down")]


def disturb(server, rng):
    world = server.world
    moving = [pod.template.labels["app"] for pod in world.pods() if pod.template.is_released]
    app = rng.choice(moving if moving and rng.random() < 0.7 else list(world.apps))
    pod = rng.choice(world.pods(app) or [None])
    kind = rng.choice(["release", "evict", "evict", "restore", "mark"])
    actions = [
        lambda: world.scale(app, rng.choice([1, 1, 2, 3])),
        lambda: world.roll_out(app),
        lambda: [(world.roll_out(app), world.reconcile()) for _ in range(2)],
        lambda: pod and world.delete(pod),
        lambda: pod and pod.node_name and world.set_status(pod, rng.choice([CRASHED, UNREADY, RUNNING])),
        lambda: pod and world.annotate(pod, **{DO_NOT_DISRUPT: "true"}),
        lambda: server.script[kind].append(rng.choice(TROUBLE + ONLY_TO_EVICTIONS * (kind == "evict"))),
        lambda: server.run.terminate(),
        lambda: server.run.kill(),
    ]
    rng.choice(actions)()


def played(seed):
    rng = random.Random(seed)
    apps = {f"app{number}": ["old"] * rng.choice([1, 1, 1, 2]) for number in range(6)}
    server = Server(world := World(("n1", "n2"), **apps))
    world.starts = lambda pod: rng.choice([RUNNING] * 8 + [CRASHED, None])
    for _ in range(14):
        world.after(rng.uniform(0, 70), lambda: disturb(server, rng))
    end = world.now + 70
    while world.now < end:
        server.cycle(POLICY)
        world.pass_time(rng.choice([0.25, 3, 8]))
        if len(server.journal.failures) > 1:
            server.config_map = None
    return server


@pytest.mark.parametrize("seed", range(60))
def test_no_service_goes_down_no_limit_is_passed_and_no_mark_stays(seed):
    server = played(seed)
    world = server.world

    server.script.clear()
    world.starts = lambda pod: RUNNING
    for pod in world.pods():
        world.set_status(pod, RUNNING)
    world.reconcile()
    world.pass_time(30)
    server.cycle(POLICY)

    assert (world.outages, world.marks()) == ([], [])
    assert all(len(world.pods(name)) == app.replicas for name, app in world.apps.items())
    assert all(len(set(run.written("evict"))) <= LIMIT for run in server.runs)


def test_the_seeds_reach_surges_undos_and_recovery():
    servers = [played(seed) for seed in range(8)]
    rows = {row for server in servers for run in server.runs for row in run.rows}
    assert {"old pod gone", "owner acted", "crashed", "restored", "surge called off"} <= rows
    assert any(run.rows and run.rows[0] not in ("surge", "plain eviction") for server in servers for run in server.runs)

"""`drain`, `move` and DrainNodes under the real scheduler and controllers."""

import itertools
import signal
import time
from pathlib import Path

import yaml

from testbed.builders import READ_AND_EVICT, manifest, node, pod
from testbed.lab import wait_until
from tests.moves.stage import deployment, is_released, keeps, name_of
from tests.moves.test_interruptions import LEASE, Endpoints, served
from tests.running.scenes import terminating

SCRATCH = {"volumes": [{"name": "work", "emptyDir": {}}]}
EXAMPLE = Path(__file__).parents[2] / "examples" / "helping-drains.yaml"


def cordoned(lab):
    return [name_of(each) for each in lab.call("GET", "/api/v1/nodes")["items"] if each["spec"].get("unschedulable")]


def moved(result):
    return sorted((each["workload"].split("/")[-1], each["method"], each["landed"]) for each in result["evictions"])


def stayed(result):
    return [(each["workload"].split("/")[-1], each["detail"]) for each in result["remaining"]]


def is_surging(stage):
    return lambda: any(map(is_released, stage.pods())) and len(stage.pods()) == 2


def test_a_drain_keeps_a_single_replica_serving_and_ends_with_2_until_a_flag_lets_the_last_pod_go(lab, stage, command):
    workloads = deployment("web"), deployment("api", 2), deployment("cache", pod_spec=SCRATCH)
    stage.set(*workloads, served(), keeps("web", 1), retiring=False)
    endpoints = Endpoints(lab)

    result = (drain := command("drain old --ignore-daemonsets")).result(2)

    assert moved(result) == [("api", "evict", "new"), ("api", "evict", "new"), ("web", "surge", "new")]
    assert stayed(result) == [("cache", "it may keep data in the emptyDir work")]
    assert (result["drained"], cordoned(lab), stage.places("web", "api")) == ([], ["old"], ["new"] * 3)
    assert drain.said.index("--delete-emptydir-data") < drain.said.index("Cordoned old.") < drain.said.index("[3/3]")
    assert all(endpoints.until_only(stage.pods("web")))

    result = command("drain old --delete-emptydir-data").result(0)

    assert (moved(result), result["drained"]) == ([("cache", "surge", "new")], ["old"])
    assert stage.places() == ["new"] * 4
    stage.expect_clean()


def test_without_room_the_old_pod_serves_until_an_autoscaler_adds_a_node_or_for_good(lab, stage, command):
    stage.set(deployment("web", pod_spec={"nodeSelector": {"disk": "ssd"}}), retiring=False)

    result = command("drain old --require-fit=false --ready-within=2s").result(2)

    assert (moved(result), len(result["failures"])) == ([], 1)
    stage.expect_clean()
    assert set(lab.pods()) == stage.first
    stage.settle()

    drain = command("drain old --require-fit=false")
    drain.until(lambda: stage.places() == ["", "old"])
    assert terminating(lab) == []
    lab.create(node("added", labels={"disk": "ssd"}))

    assert moved(drain.result(0)) == [("web", "surge", "added")]
    assert stage.places() == ["added"]
    stage.expect_clean()


def test_a_timeout_and_ctrl_c_give_the_pod_back_and_after_a_kill_the_next_run_finishes_its_move(lab, stage, command):
    stage.set(deployment("web"), retiring=False)
    stage.hold_new_pods()

    for how, status, cause in (
        (signal.SIGINT, 130, "the command was interrupted"),
        (signal.SIGHUP, 130, "the command was interrupted"),
        # The signal by which --timeout ends a drain, sent once it is sure to have released the pod.
        (signal.SIGALRM, 2, "the --timeout of 10m ran out"),
    ):
        drain = command("drain old --timeout=10m")
        drain.until(is_surging(stage))
        drain.process.send_signal(how)
        assert stayed(drain.result(status)) == [("web", cause)]
        assert not any(map(is_released, stage.pods()))
        stage.settle()
        assert set(lab.pods()) == stage.first

    drain = command("drain old")
    drain.until(is_surging(stage))
    drain.process.kill()
    drain.result(-signal.SIGKILL)
    (replacement,) = set(lab.pods()) - stage.first
    # It would lapse in 15 s.
    lab.call("DELETE", LEASE)
    wait_until(lambda: stage.places() == ["new", "old"])
    stage.start_new_pods()

    result = command("drain old").result(0)

    assert (moved(result), result["drained"]) == ([("web", "surge", "new")], ["old"])
    assert list(lab.pods()) == [replacement]
    stage.expect_clean()


def test_a_drain_waits_for_the_holder_of_the_lease_before_it_cordons(lab, command):
    lab.load([node("old"), node("new")])
    held = {"holderIdentity": "a-loop", "leaseDurationSeconds": 15}
    lab.create(manifest("coordination.k8s.io/v1", "Lease", "descheduler-journal", "kube-system", spec=held))
    renewals = itertools.count()

    def renew_until_noticed():
        lab.call("PATCH", LEASE, {"spec": {"renewTime": f"2026-01-01T00:00:00.{next(renewals):06}Z"}})
        return "Waiting for a-loop, which is moving pods." in drain.said

    drain = command("drain old")
    drain.until(renew_until_noticed)
    assert cordoned(lab) == []
    lab.call("PATCH", LEASE, {"spec": {"holderIdentity": ""}})

    assert drain.result(0)["drained"] == cordoned(lab) == ["old"]


def test_a_timeout_ends_the_wait_for_a_pod_that_does_not_shut_down(lab, command):
    lab.load([node("old"), node("new"), pod("stuck", "old")])
    lab.call("DELETE", "/api/v1/namespaces/default/pods/stuck")
    lab.sync()

    drain = command("drain old --timeout=4s")

    assert stayed(drain.result(2)) == [("stuck", "it is still shutting down")]


def test_nothing_is_cordoned_without_a_permission_or_if_no_node_would_be_left(lab, command):
    lab.load([node("old"), node("new"), pod("web", "old")])
    lab.sync()
    reads = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    cordons = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}

    lacking = command("drain old", lab.grant([reads, cordons, *READ_AND_EVICT]))
    everywhere = command("drain old new")

    assert lacking.result(1) is None
    assert 'resources: ["pods"], verbs: ["patch"]} in the namespace default' in lacking.said
    assert 'resources: ["leases"], verbs: ["create"]} in the namespace kube-system' in lacking.said
    assert stayed(everywhere.result(2)) == [("web", "no other node is left that takes pods")]
    assert (cordoned(lab), terminating(lab)) == ([], [])


def test_a_move_is_steered_to_the_node_that_the_scheduler_would_not_choose(lab, stage, command):
    stage.set(deployment("web", millicpu=900), retiring=False)
    lab.create(node("small", cpu=1))
    lab.sync()
    (name,) = stage.first

    assert moved(command(f"move default/{name} --to=small").result(0)) == [("web", "surge", "small")]

    assert (stage.places(), cordoned(lab)) == (["small"], [])
    stage.expect_clean()


def test_a_loop_surges_soon_after_a_cordon_but_not_while_kubectl_lists_its_pods(lab, stage, start):
    stage.set(deployment("web"), keeps("web", 1), retiring=False)
    stage.hold_new_pods()
    example = yaml.safe_load(EXAMPLE.read_text())
    example["moves"]["stableFor"] = "200ms"
    loop = start("--descheduling-interval=1h", policy=example)
    loop.until_logged("Number of evictions")

    began = time.monotonic()
    lab.call("PATCH", "/api/v1/nodes/old", {"spec": {"unschedulable": True}})
    loop.until(is_surging(stage), "the surge")
    assert time.monotonic() - began >= 2
    stage.start_new_pods()

    loop.until(lambda: stage.places() == ["new"], "the move")
    stage.expect_clean()
    assert loop.terminate() == 0

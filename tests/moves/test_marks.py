"""Marks, and going on from them alone, under the real controllers."""

import time

import pytest

from descheduler.cli.main import descheduler_app, execute
from descheduler.cluster.marks import AVOID, RELEASED
from descheduler.controller.moves.writer import Writer
from descheduler.kube.listing import read_cluster
from descheduler.moves.answers import DONE, GONE
from testbed.builders import READ_AND_EVICT, node, policy, workload
from testbed.lab import object_path, wait_until
from tests.moves.stage import DEPLOYMENTS, HASH, RETIRING, deployment, is_controlled, is_released
from tests.reading.clients import client_of, needing
from tests.running.scenes import once, remove

LATER = time.time() + 3600
PAST = 1000.0
IDLE = policy(RemoveFailedPods={}, moves={"surge": "WhenNeeded", "readyWithin": "3s"})


@pytest.fixture
def client(lab):
    with client_of(lab.kubeconfig) as client:
        yield client


def seen(client, condition=lambda cluster: True):
    """The cluster, once the server's cache shows the condition."""
    return wait_until(lambda: condition(cluster := read_cluster(client, needing())) and cluster)


def release_one_of_each(stage, client, **deadlines):
    """Returns when each has a replacement that is bound but not Ready."""
    stage.hold_new_pods()
    cluster = seen(client)
    ready = {each.template.labels["app"]: each for each in cluster.pods if each.status.ready}
    for app, deadline in deadlines.items():
        assert Writer(client).release(ready[app], deadline) == DONE
    seen(client, lambda now: sum(bool(each.node_name) for each in now.pods) == len(cluster.pods) + len(deadlines))


def test_a_run_finishes_or_undoes_the_surges_that_it_finds(lab, stage, client, start):
    apps = ["ready", "unready", "garbled", "older-release"]
    stage.set(*map(deployment, apps))
    release_one_of_each(stage, client, **dict.fromkeys(apps, LATER))
    for app in apps[2:]:
        [marked] = filter(is_released, stage.pods(app))
        text = "what?" if app == "garbled" else marked["metadata"]["annotations"][RELEASED].partition(",journal")[0]
        lab.call("PATCH", object_path(marked), {"metadata": {"annotations": {RELEASED: text}}})
    stage.start_new_pods("ready", "garbled", "older-release")

    assert start(policy=IDLE).exit_code() == 0

    stage.expect_clean()
    assert [stage.places(app) for app in apps] == [["new"], ["old"], ["old"], ["new"]]


def test_a_run_without_moves_takes_back_only_what_has_expired(stage, client, start):
    stage.set(deployment("late"), deployment("in-time"))
    release_one_of_each(stage, client, late=PAST, **{"in-time": LATER})
    Writer(client).set_taint("new", PAST)
    seen(client, lambda cluster: all(each.taints for each in cluster.nodes))

    assert start(policy=policy(RemoveFailedPods={})).exit_code() == 0

    wait_until(lambda: stage.places("late") == ["old"])
    assert (stage.places("in-time"), stage.taints("new")) == (["new", "old"], [])


def test_a_deployment_that_changes_while_a_pod_is_released_ends_with_the_right_pods(lab, stage, client, start):
    apps = ["rolled", "stopped", "deleted", "orphaned"]
    stage.set(*map(deployment, apps), deployment("shrunk", 3))
    release_one_of_each(stage, client, **dict.fromkeys([*apps, "shrunk"], LATER))
    stage.change("rolled", template={"metadata": {"labels": {"version": "2"}}})
    stage.change("stopped", replicas=0)
    stage.change("shrunk", replicas=1)
    lab.call("DELETE", f"{DEPLOYMENTS}/deleted")
    [owner] = stage.pods("orphaned")[0]["metadata"]["ownerReferences"]
    lab.call("DELETE", f"{DEPLOYMENTS}/orphaned?propagationPolicy=Orphan")
    wait_until(lambda: not lab.exists(f"{DEPLOYMENTS}/orphaned"))
    lab.call("DELETE", f"/apis/apps/v1/namespaces/default/replicasets/{owner['name']}?propagationPolicy=Orphan")
    wait_until(lambda: not stage.pods("deleted") and len(stage.pods("shrunk")) == 2 and len(stage.pods("stopped")) == 1)
    wait_until(lambda: stage.places("rolled").count("new") == 2)
    stage.start_new_pods()

    lab.sync()

    assert start(policy=IDLE).exit_code() == 0

    lab.load([deployment("orphaned")])
    stage.expect_clean()
    assert [each["metadata"]["labels"].get("version") for each in stage.pods("rolled")] == ["2"]


def hashed(name):
    return workload(name, ["old"], labels={HASH: "abc"})


def test_a_release_touches_only_the_pod_that_was_planned_and_a_dry_run_none(lab, client):
    lab.load([node("old"), *(each for name in ("gone", "reborn", "disowned", "going", "web") for each in hashed(name))])
    planned = {each.name: each for each in seen(client).pods}
    remove(lab, "gone-0")
    remove(lab, "reborn-0")
    lab.load(hashed("reborn")[1:])
    lab.call("PATCH", "/api/v1/namespaces/default/pods/disowned-0", {"metadata": {"ownerReferences": None}})
    lab.call("DELETE", "/api/v1/namespaces/default/pods/going-0")

    writer = Writer(client)
    assert [name for name, each in planned.items() if writer.release(each, LATER, dry_run=True) == DONE] == ["web-0"]
    assert not any(map(is_released, lab.pods().values()))
    assert {writer.release(planned[name], LATER) for name in ("gone-0", "reborn-0", "disowned-0")} == {GONE}
    assert writer.restore(planned["reborn-0"]) == GONE
    assert writer.release(planned["web-0"], LATER) == writer.release(planned["web-0"], LATER) == DONE
    assert [name for name, each in lab.pods().items() if is_released(each)] == ["web-0"]
    meta = lab.pods()["web-0"]["metadata"]
    assert (meta["labels"], [owner["controller"] for owner in meta["ownerReferences"]]) == ({"app": "web"}, [False])


def test_an_annotation_that_was_only_copied_to_a_pod_never_gets_it_evicted(lab, start):
    copied = {RELEASED: "hash=other,deadline=1"}
    lab.load([node("old"), *workload("web", ["old", "old"], labels={HASH: "abc"}, annotations=copied)])
    run = start(policy=IDLE)
    assert (run.exit_code(), run.evicted) == (0, [])
    assert [(is_released(each), each["metadata"]["labels"][HASH]) for each in lab.pods().values()] == [
        (False, "abc")
    ] * 2


def test_a_taint_keeps_one_that_someone_adds_at_the_same_moment(lab, proxy):
    def taints():
        return lab.call("GET", "/api/v1/nodes/old")["spec"].get("taints")

    def interfere():
        lab.call("PATCH", "/api/v1/nodes/old", {"spec": {"taints": RETIRING}})

    lab.load([node("old")])
    proxy.intercept = once(interfere, lambda request: request.method == "PATCH")
    with client_of(proxy.kubeconfig) as client:
        writer = Writer(client)
        assert writer.set_taint("old", 5) == writer.set_taint("old", 7) == DONE
        assert [(each["key"], each.get("value", "")[:2]) for each in taints()] == [("retiring", ""), (AVOID, "7-")]
        assert (writer.set_taint("old", None), taints()) == (DONE, RETIRING)
        assert writer.set_taint("absent", 5) == GONE


def test_undo_takes_every_mark_back_or_names_the_rules_that_it_lacks(lab, stage, client, capsys):
    def undo(kubeconfig):
        return execute(descheduler_app(), ["undo", f"--kubeconfig={kubeconfig}"]), *capsys.readouterr()

    stage.set(deployment("web"))
    release_one_of_each(stage, client, web=LATER)
    Writer(client).set_taint("new", LATER)
    seen(client, lambda cluster: all(each.taints for each in cluster.nodes))
    [name] = stage.first

    status, out, err = undo(lab.grant(READ_AND_EVICT))
    assert (status, out) == (1, "")
    assert f"the pod default/{name} stays released: the role lacks the rule: patch on pods" in err
    assert "the node new stays tainted: the role lacks the rule: patch on nodes" in err

    assert undo(lab.kubeconfig) == (0, f"Restored the pod default/{name}.\nRemoved the taint from the node new.\n", "")
    stage.expect_clean()
    assert (list(lab.pods()), stage.taints("old")) == ([name], RETIRING)
    assert undo(lab.kubeconfig)[1].startswith("Nothing to undo")


def test_the_admission_plugin_that_guards_owner_references_is_named_and_does_not_hinder_a_restore(fresh_lab):
    lab = fresh_lab.start("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
    lab.load([node("old"), *hashed("web")])
    may_patch = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]}]
    with client_of(lab.kubeconfig) as admin, client_of(lab.grant(may_patch)) as client:
        [planned] = seen(admin).pods
        refusal = Writer(client).release(planned, LATER).message
        assert "OwnerReferencesPermissionEnforcement" in refusal and "delete on pods" in refusal
        assert is_controlled(lab.pods()["web-0"])
        assert Writer(admin).release(planned, LATER) == Writer(client).restore(planned) == DONE
    assert lab.pods()["web-0"]["metadata"]["labels"][HASH] == "abc"

"""On a real API server, the chart's account can leave the marks of a move and change nothing else."""

import time

from descheduler.cluster.marks import SURPLUS
from descheduler.controller.moves.writer import DELETION_COST, Writer
from descheduler.kube.auth.credentials import connect
from descheduler.kube.listing import read_cluster
from descheduler.moves.answers import DONE
from descheduler.planning.needs import needs
from descheduler.policy.files.load import policy_of
from testbed.builders import node, pod, policy
from testbed.lab import LabError, wait_until
from testbed.lab.api import Api
from tests.shipping.installation import evicted, install_chart
from tests.shipping.rendering import helm

POD, NODE = "/api/v1/namespaces/default/pods/web", "/api/v1/nodes/n1"
MOVES = {"moves": {"surge": "WhenNeeded", "steer": True}}
HASH = "pod-template-hash"
ANNOTATIONS = {"note": "a", DELETION_COST: "7"}
LOWEST = "-2147483648"
THEIRS = {"key": "team", "value": "a", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}
OURS = {"key": "descheduler/avoid", "value": "1", "effect": "PreferNoSchedule"}


class Account:
    """The chart's account, with the product's client and with plain requests."""

    def __init__(self, lab):
        token = lab.account_token("blue-descheduler", "ops")
        self.api = Api(lab.port, lab.authority.pem, token)
        kubeconfig = lab.write_kubeconfig(lab.dir / "chart.kubeconfig", token)
        self.client = connect(str(kubeconfig), None, search=False)
        self.writer = Writer(self.client)

    def __enter__(self):
        wait_until(lambda: "may change no label" in self.answer("PATCH", POD, labels(a="b")), what="the policy")
        return self

    def __exit__(self, *_):
        self.client.close()
        self.api.pool.close()

    def answer(self, method, path, body=None):
        try:
            self.api.call(method, f"{path}?dryRun=All", body)
        except LabError as error:
            return str(error)
        return "allowed"

    def pod(self):
        (only,) = read_cluster(self.client, needs(policy_of(policy()))).pods
        return only


def labels(**changed):
    return {"metadata": {"labels": changed}}


def annotations(changed):
    return {"metadata": {"annotations": changed}}


def taints(*each):
    return {"spec": {"taints": list(each)}}


def load(lab):
    web = pod("web", "n1", labels={HASH: "abc"}, annotations=ANNOTATIONS)
    web["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = True
    lab.load([node("n1") | taints(THEIRS), web])


def test_the_marks_of_a_move_pass_and_nothing_else_does(lab):
    load(lab)
    install_chart(lab, deschedulerPolicy=MOVES)
    (owner,) = lab.call("GET", POD)["metadata"]["ownerReferences"]

    def owners(*each):
        return {"metadata": {"ownerReferences": list(each)}}

    refused = [
        (POD, {"spec": {"containers": [{**lab.call("GET", POD)["spec"]["containers"][0], "image": "b"}]}}, "a spec"),
        (POD, {"spec": {"activeDeadlineSeconds": 1}}, "a spec"),
        (POD, labels(app="other"), "no label"),
        (POD, labels(app=None), "no label"),
        (POD, labels(**{HASH: None, "new": "a"}), "no label"),
        (POD, {"metadata": {"annotations": {"note": "b"}}}, "no annotation"),
        (POD, {"metadata": {"annotations": None}}, "no annotation"),
        (POD, annotations({DELETION_COST: LOWEST}), "deletion cost"),
        (POD, annotations({DELETION_COST: None}), "deletion cost"),
        (POD, annotations({DELETION_COST: "9", SURPLUS: "7"}), "deletion cost"),
        (POD, annotations({DELETION_COST: LOWEST, SURPLUS: "9"}), "deletion cost"),
        (POD, owners(), "no owner"),
        (POD, owners(owner | {"uid": "other"}), "no owner"),
        (POD, owners(owner | {"blockOwnerDeletion": False}), "no owner"),
        (POD, owners(owner, owner | {"uid": "other", "controller": False}), "no owner"),
        (POD, {"metadata": {"finalizers": ["example.test/hold"]}}, "finalizers"),
        (NODE, {"spec": {"unschedulable": True}}, "a spec"),
        (NODE, taints(OURS), "no taint"),
        (NODE, taints(THEIRS | {"value": "b"}), "no taint"),
        (NODE, taints(THEIRS, OURS | {"effect": "NoExecute"}), "no taint"),
        (NODE, taints(THEIRS, OURS | {"key": "other"}), "no taint"),
        (NODE, labels(**{HASH: "abc"}), "no label"),
        (NODE, {"metadata": {"annotations": {"descheduler/released": "a"}}}, "no annotation"),
        (NODE, owners(owner), "no owner"),
    ]
    with Account(lab) as account:
        for path, change, why in refused:
            assert why in account.answer("PATCH", path, change), change
            lab.call("PATCH", f"{path}?dryRun=All", change)
        assert "cannot delete" in account.answer("DELETE", POD)
        assert "cannot patch" in account.answer("PATCH", f"{POD}/status", {"status": {"phase": "Failed"}})

        writer, web = account.writer, account.pod()
        assert writer.release(web, time.time() + 60) == writer.set_taint("n1", 1) == DONE
        assert HASH not in lab.call("GET", POD)["metadata"]["labels"]
        assert [each["key"] for each in lab.call("GET", NODE)["spec"]["taints"]] == [THEIRS["key"], OURS["key"]]
        assert writer.restore(web, surplus=web) == DONE
        assert lab.call("GET", POD)["metadata"]["annotations"] == {"note": "a", SURPLUS: "7", DELETION_COST: LOWEST}
        assert "deletion cost" in account.answer("PATCH", POD, annotations({SURPLUS: None}))
        assert writer.unmark(web) == writer.set_taint("n1", None) == DONE
    meta = lab.call("GET", POD)["metadata"]
    assert (meta["labels"][HASH], meta["annotations"]) == ("abc", ANNOTATIONS)
    assert lab.call("GET", NODE)["spec"]["taints"] == [THEIRS]


def test_where_owner_references_are_enforced_a_value_lets_it_surge_but_not_delete(fresh_lab):
    lab = fresh_lab.start("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
    load(lab)
    install_chart(lab, deschedulerPolicy=MOVES)
    with Account(lab) as account:
        assert "OwnerReferencesPermissionEnforcement" in account.writer.release(account.pod(), 1).message

        values = {"deschedulerPolicy": MOVES, "rbac": {"ownerReferencesPermissionEnforcement": True}}
        helm("upgrade", "blue", "--namespace=ops", values=values, kubeconfig=lab.kubeconfig)
        wait_until(lambda: "but not delete it" in account.answer("DELETE", POD), what="the new role and policy")

        assert account.writer.release(account.pod(), time.time() + 60) == DONE
        assert HASH not in lab.call("GET", POD)["metadata"]["labels"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}}
        account.api.call("POST", f"{POD}/eviction", eviction)
    assert evicted(lab) == {"web"}

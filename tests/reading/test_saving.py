import json
import subprocess
from pathlib import Path

import pytest

from descheduler.cluster.objects import Kind, Usage
from descheduler.kube.capture import write_snapshot
from descheduler.kube.listing import read_cluster
from descheduler.reading.decode.metadata import ALL_ANNOTATIONS_READ
from descheduler.reading.snapshot import load_cluster
from descheduler.reading.snapshot.entries import KUBECTL_GET
from testbed.builders import READ_AND_EVICT, manifest, node, pod, workload
from testbed.lab import tool
from tests.reading.clients import client_of, needing
from tests.reading.comparing import contents
from tests.reading.specimens import NEGATIVE, SECRET, store_specimens

EVERYTHING = needing(*Kind, condition_times=True)


@pytest.fixture
def client(lab):
    with client_of(lab.kubeconfig) as client:
        yield client


def snapshot(client, needs, path, **options):
    with path.open("wb") as out:
        return write_snapshot(client, needs, out, **options)


@pytest.mark.parametrize("needs", [None, needing(condition_times=True)], ids=["everything", "for a policy"])
def test_a_snapshot_loads_into_the_same_model_as_the_live_read(lab, client, needs, tmp_path):
    lab.etcd.store([pod("odd", "n1", container=NEGATIVE)])
    store_specimens(lab)
    usage = Usage(nodes={"n1": {"cpu": 5}}, pods={("default", "busy"): {"memory": 7}}, queries={"load": {"n1": 0.25}})
    warnings = snapshot(client, needs, tmp_path / "saved", usage=usage)
    assert contents(load_cluster(tmp_path / "saved")) == contents(
        read_cluster(client, needs or EVERYTHING, usage=usage)
    )
    assert warnings == ["Pod default/odd is not saved: cpu: the quantity '-1' is negative"]


def test_a_snapshot_is_a_list_without_env_values_commands_or_other_annotations(lab, client, tmp_path):
    store_specimens(lab)
    assert SECRET in json.dumps(lab.pods())
    snapshot(client, None, tmp_path / "saved")
    text = (tmp_path / "saved").read_text()
    assert SECRET not in text
    assert json.loads(text)["kind"] == "List"
    assert {item["kind"] for item in json.loads(text)["items"]} == set(Kind)


def test_a_snapshot_holds_the_version_and_the_journal_even_if_that_is_damaged(lab, client, tmp_path):
    lab.load([node("n1"), manifest("v1", "ConfigMap", "descheduler-journal", "kube-system", data={"version": "9"})])
    snapshot(client, None, tmp_path / "saved")
    lab.call("DELETE", "/api/v1/namespaces/kube-system/configmaps/descheduler-journal")
    saved = load_cluster(tmp_path / "saved")
    assert "version '9'" in saved.journal.problem
    assert saved.version == read_cluster(client, needing()).version > (1, 0)


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_what_cluster_info_dump_writes_has_the_nodes_and_pods_of_the_live_read(lab, client, output, tmp_path):
    # kubectl would ask each node for its pods' logs, so these have none.
    lab.load([node("n1"), *workload("web", ["", ""]), *workload("api", [""], namespace="shop")])
    kubectl(lab, "cluster-info", "dump", "-A", f"--output={output}", f"--output-directory={tmp_path / 'dump'}")
    dumped, live = load_cluster(tmp_path / "dump"), read_cluster(client, needing())
    assert (dumped.nodes, contents(dumped)["replicas"]) == (live.nodes, contents(live)["replicas"])
    assert dumped.controllers.keys() == live.controllers.keys()
    assert Kind.BUDGET in dumped.unread and not dumped.caveats


def test_a_snapshot_records_the_kinds_that_it_may_not_read(lab, tmp_path):
    lab.load([node("n1")])
    with client_of(lab.grant(READ_AND_EVICT)) as limited:
        *warnings, last = snapshot(limited, None, tmp_path / "saved")
    assert last.startswith("the journal is not saved")
    assert load_cluster(tmp_path / "saved").unread.keys() == set(Kind) - {Kind.NODE, Kind.POD}
    assert len(warnings) == len(Kind) - 2
    assert all("are not saved: forbidden" in warning for warning in warnings)


def kubectl(lab, *arguments):
    command = [tool("kubectl"), f"--kubeconfig={lab.kubeconfig}", f"--cache-dir={lab.dir / 'cache'}", *arguments]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize("output", ["json", "yaml", "kyaml"])
def test_what_kubectl_prints_loads_into_the_same_model_as_the_live_read(lab, client, output, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECTL_KYAML", "true")
    store_specimens(lab)
    kinds = ",".join({*KUBECTL_GET.split()[2].split(","), "quota"})
    (tmp_path / "saved").write_bytes(kubectl(lab, "get", kinds, "-A", "-o", output, "--show-managed-fields"))
    assert contents(load_cluster(tmp_path / "saved")) == contents(read_cluster(client, EVERYTHING))


def test_kubectl_reads_a_snapshot_as_a_list(lab, client, tmp_path):
    lab.load([node("n1"), pod("web", "n1")])
    snapshot(client, None, tmp_path / "saved")
    names = kubectl(lab, "label", "--local", f"--filename={tmp_path / 'saved'}", "a=b", "--output=name").split()
    assert {b"node/n1", b"pod/web"} <= set(names)


def test_the_manual_has_the_kubectl_command_and_every_kind_and_annotation_that_is_saved():
    page = (Path(__file__).parents[2] / "docs" / "snapshots.md").read_text()
    assert KUBECTL_GET in page
    assert [name for name in (*Kind, *ALL_ANNOTATIONS_READ) if f"`{name}`" not in page] == []

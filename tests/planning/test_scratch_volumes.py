import pytest

from descheduler.cluster.pods import SAFE_LOCAL_VOLUMES, SAFE_TO_EVICT
from testbed.builders import pod, policy
from tests.planned import details, evicted, plan_of
from tests.planning.moving import RETIRING

HOST_PATH = {"hostPath": {"path": "/srv"}}


def with_volume(name, *paths, source=None, init_paths=(), **options):
    def mounts(paths):
        return {"volumeMounts": [{"name": name, "mountPath": path} for path in paths]}

    volumes = [{"name": name, **(source or {"emptyDir": {}})}]
    spec = {"volumes": volumes, "initContainers": [{"name": "setup", **mounts(init_paths)}]}
    return [*RETIRING, pod("web", "old", spec=spec, container=mounts(paths), **options)]


def draining(scratch):
    config = {"PodsWithLocalStorage": {"scratchVolumes": scratch}}
    return policy({"podProtections": {"config": config}}, RemovePodsViolatingNodeTaints={})


SCRATCH = {
    "listed": with_volume("page-cache", "/data"),
    "a sidecar's": with_volume("istio-envoy", "/etc/istio/proxy"),
    "in memory": with_volume("v", "/data", source={"emptyDir": {"medium": "Memory"}}),
    "in temporary places": with_volume("v", "/tmp", "/var/cache/nginx/", init_paths=["/var/run/app"]),
    "named by the pod": with_volume("v", "/data", source=HOST_PATH, annotations={SAFE_LOCAL_VOLUMES: "other, v"}),
    "of a pod that is safe to evict": with_volume("v", source=HOST_PATH, annotations={SAFE_TO_EVICT: "true"}),
}
DATA = {
    "elsewhere": with_volume("v", "/data"),
    "not mounted": with_volume("v"),
    "also elsewhere": with_volume("v", "/tmp", "/data"),
    "elsewhere in an init container": with_volume("v", "/tmp", init_paths=["/data"]),
    "at a path that only starts alike": with_volume("v", "/tmpfiles"),
    "at a path that leads out": with_volume("v", "/tmp/../data"),
    "another is named": with_volume("v", "/data", annotations={SAFE_LOCAL_VOLUMES: "vv"}),
    "a listed hostPath": with_volume("v-cache", "/tmp", source=HOST_PATH),
}


@pytest.mark.parametrize("case", SCRATCH)
def test_a_scratch_volume_protects_its_pod_only_without_the_setting(case):
    assert evicted(SCRATCH[case], draining(["*-cache"])) == ["web"]
    assert details(plan_of(SCRATCH[case], draining(None)))["web"].startswith("it has the ")


@pytest.mark.parametrize("case", DATA)
def test_any_other_local_volume_protects_its_pod_and_is_named(case):
    volume = "hostPath v-cache" if "hostPath" in case else "emptyDir v"
    assert details(plan_of(DATA[case], draining(["*-cache"]))) == {"web": f"it may keep data in the {volume}"}


def test_a_volume_of_an_older_snapshot_has_no_name_and_is_not_scratch():
    assert not evicted(with_volume("", annotations={SAFE_LOCAL_VOLUMES: "a,"}), draining([]))

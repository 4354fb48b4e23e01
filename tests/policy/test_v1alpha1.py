import pytest
import yaml

from descheduler.policy.files.load import load_policy, read_policy
from descheduler.policy.files.migration import migrated
from descheduler.policy.model import Placement, Protection
from tests.policy.texts import FIXTURES, OLD_HEAD, mistakes, read

EVERY_FIELD = FIXTURES / "every-field-v1alpha1.yaml"


def strategy(name, params):
    """The params are on line 6."""
    return f"{OLD_HEAD}strategies:\n  {name}:\n    enabled: true\n    params: {params}\n"


def test_each_strategy_becomes_a_profile_under_the_root_switches():
    policy = load_policy(EVERY_FIELD)
    assert policy.warnings == ()
    assert (str(policy.node_selector), policy.max_per_node, policy.max_per_namespace) == ("pool=general", 2, 3)
    assert len(policy.profiles) == 10
    for profile in policy.profiles:
        (step,) = profile.steps
        assert profile.name == f"strategy-{step.strategy.name}-profile"
        assert profile.evictor.protections == {Protection.SYSTEM_CRITICAL, Protection.PVC}
    evictors = [(profile.evictor.node_fit, profile.evictor.priority_threshold) for profile in policy.profiles]
    assert evictors[:3] == [(True, 1000), (False, "gold"), (False, None)]


def test_every_param_moves_to_its_argument():
    document = yaml.safe_load(migrated(read_policy(EVERY_FIELD.read_bytes(), "p.yaml").as_v1alpha2))
    assert [profile["pluginConfig"][1]["args"] for profile in document["profiles"]] == yaml.safe_load("""
      - {namespaces: {exclude: [kube-system]}, excludeOwnerKinds: [Job]}
      - evictableNamespaces: {exclude: [kube-system]}
        useDeviationThresholds: true
        thresholds: {cpu: 20}
        targetThresholds: {cpu: 50}
        numberOfNodes: 1
      - {thresholds: {memory: 10}, numberOfNodes: 2}
      - {namespaces: {include: [shop]}, labelSelector: {matchLabels: {tier: web}}}
      - {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}
      - {includePreferNoSchedule: true, excludedTaints: [dedicated=db], includedTaints: []}
      - {constraints: [DoNotSchedule, ScheduleAnyway]}
      - {podRestartThreshold: 10, includingInitContainers: true}
      - {maxPodLifeTimeSeconds: 86400, states: [Pending, PodInitializing]}
      - {excludeOwnerKinds: [Job], minPodLifetimeSeconds: 3600, reasons: [NodeAffinity], includingInitContainers: true}
    """)


def test_a_strategy_that_is_not_enabled_does_not_run_and_needs_no_params():
    text = (
        OLD_HEAD + "strategies: {LowNodeUtilization: {enabled: false}, PodLifeTime: , RemoveDuplicates: {enabled: yes}}"
    )
    assert [profile.name for profile in read(text).profiles] == ["strategy-RemoveDuplicates-profile"]


def test_guards_work_without_migrating():
    policy = read(strategy("RemoveDuplicates", "{}") + "guards: {placement: Fit}")
    assert policy.profiles[0].guards.placement is Placement.FIT


def test_a_param_that_this_version_ignored_is_still_ignored_with_a_warning():
    policy = read(strategy("PodLifeTime", "{nodeAffinityType: [a], podLifeTime: {maxPodLifeTimeSeconds: 60}}"))
    assert policy.warnings == (
        "p.yaml:6: strategies.PodLifeTime.params.nodeAffinityType: PodLifeTime ignores this in v1alpha1; remove it",
    )


@pytest.mark.parametrize(
    ("name", "params", "path", "says"),
    [
        ("RemoveDuplicates", "{namespace: {include: [a]}}", "namespace", "did you mean namespaces?"),
        ("RemoveDuplicates", "{excludeOwnerKinds: [Job]}", "excludeOwnerKinds", "belongs under removeDuplicates"),
        ("RemoveDuplicates", "{thresholdPriority: high}", "thresholdPriority", "must be a whole number"),
        ("RemoveDuplicates", "{thresholdPriority: 0, thresholdPriorityClassName: a}", "thresholdPriority", "not both"),
        ("RemoveDuplicates", "{removeDuplicates: [Job]}", "removeDuplicates", "must be a mapping"),
        ("RemoveFailedPods", "{failedPods: {reasons: [a, 1]}}", "failedPods.reasons[1]", "must be text"),
        ("RemoveFailedPods", "{failedPods: {reasons: OOMKilled}}", "failedPods.reasons", "must be a list"),
        ("PodLifeTime", "{nodeFit: true, podLifeTime: {maxPodLifeTimeSeconds: 60}}", "nodeFit", "ignores this"),
        ("HighNodeUtilization", "{}", "nodeResourceUtilizationThresholds.thresholds", "is required"),
    ],
)
def test_a_mistake_is_named_as_the_user_wrote_it(name, params, path, says):
    (mistake,) = mistakes(strategy(name, params))
    assert mistake.startswith(f"p.yaml:6: strategies.{name}.params.{path}: ")
    assert says in mistake


def test_a_wrong_root_switch_is_reported_once_for_all_strategies():
    text = EVERY_FIELD.read_text().replace("ignorePvcPods: true", "ignorePvcPods: 'true'")
    assert mistakes(text) == ['p.yaml:8: ignorePvcPods: must be true or false, not "true"; remove the quotes']


def test_an_unknown_strategy_is_refused():
    assert mistakes(strategy("PodLifetime", "{}")) == [
        "p.yaml:4: strategies.PodLifetime: unknown strategy; did you mean PodLifeTime?"
    ]


def test_enabled_in_quotes_is_refused():
    text = strategy("RemoveDuplicates", "{}").replace("true", "'false'")
    assert mistakes(text) == ["p.yaml:5: strategies.RemoveDuplicates.enabled: must be true or false, without quotes"]

"""Matching a profile's enabled plugins with their arguments.

This works on the data as written, so that it finds its mistakes even when the policy has others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from descheduler.policy.checking import Checker, items_at, value_at
from descheduler.policy.evictor_args import DEFAULT_EVICTOR, EvictorArgs
from descheduler.policy.hints import choice_fix
from descheduler.policy.mistakes import KeyPath, Severity, shortened
from descheduler.policy.model import Evictor, Protection, Step
from descheduler.policy.selector_text import is_label_key, is_label_value
from descheduler.strategies import table
from descheduler.strategies.args import Args, LabelSelector
from descheduler.strategies.builtin import node_affinity

_STRATEGY_POINTS = ("deschedule", "balance")
_FILTER_POINTS = ("filter", "preEvictionFilter", "preevictionfilter")
_SORT_POINTS = ("presort", "sort")

_Configured = dict[str, tuple[KeyPath, Args | None]]
"""For each plugin, where it is configured and, if they are right, its arguments."""


def check_plugins(policy: Any, profile: KeyPath, checker: Checker) -> tuple[tuple[Step, ...], Evictor]:
    configured = _configured(policy, profile, checker)
    enabled = dict(_enabled(policy, profile, configured, checker))
    _check_other_lists(policy, profile, enabled, checker)
    steps = []
    for name, path in enabled.items():
        entry, args = configured.get(name, (path, None))
        if args and (strategy := table.find(name)):
            _check_usage_source(policy, entry, args, checker)
            steps.append(Step(strategy, args))
    for name, (entry, _) in configured.items():
        if name not in (*enabled, DEFAULT_EVICTOR) and (strategy := table.find(name)):
            fix = f"list it under plugins.{strategy.extension_point}.enabled"
            checker.add(entry, f"{name} is configured but does not run; {fix}", Severity.NOTE)
    entry, args = configured.get(DEFAULT_EVICTOR, (profile, None))
    return tuple(steps), _evictor(args, (*entry, "args"), checker) if isinstance(args, EvictorArgs) else Evictor()


def _configured(policy: Any, profile: KeyPath, checker: Checker) -> _Configured:
    configured: _Configured = {}
    for path, entry in items_at(policy, *profile, "pluginConfig"):
        name, written = value_at(entry, "name"), value_at(entry, "args")
        if not name or not isinstance(name, str) or not _is_known(name, (*path, "name"), checker):
            continue
        strategy = None if name == DEFAULT_EVICTOR else table.find(name)
        args = None
        if isinstance(written, dict | None):
            # Go's types let the arguments name their own kind.
            fields = {key: value for key, value in (written or {}).items() if key not in ("apiVersion", "kind")}
            if strategy is not node_affinity.STRATEGY or _keep_known_affinity_types(fields, (*path, "args"), checker):
                args = checker.check(strategy.args if strategy else EvictorArgs, fields, (*path, "args"))
        if args:
            _check_labels(args, (*path, "args"), checker)
        if name in configured:
            fix = "merge the two, or move one to a profile of its own"
            checker.add(path, f"a second entry for {name}, which is ignored; {fix}", Severity.WARNING)
        else:
            configured[name] = path, args
    return configured


def _keep_known_affinity_types(fields: dict[str, Any], at: KeyPath, checker: Checker) -> bool:
    """The Go descheduler skips a type that it does not know. Returns whether the strategy has anything left to do."""
    known = (node_affinity.REQUIRED, node_affinity.PREFERRED)
    given = list(items_at(fields, "nodeAffinityType"))
    if not given or not all(isinstance(kind, str) for _, kind in given):
        return True
    for path, kind in given:
        if kind not in known:
            checker.add(at + path, f"unknown type, which is ignored; {choice_fix(kind, known)}", Severity.WARNING)
    fields["nodeAffinityType"] = [kind for _, kind in given if kind in known]
    return bool(fields["nodeAffinityType"])


def _check_labels(args: Args, at: KeyPath, checker: Checker) -> None:
    """No pod can have a malformed label, so a selector that should spare some would spare none."""
    for name, field in type(args).model_fields.items():
        if isinstance(labels := getattr(args, name), LabelSelector):
            for requirement in labels.selector.requirements:
                wrong = [
                    f'"{shortened(each)}" is not a label value'
                    for each in requirement.values
                    if not is_label_value(each)
                ]
                if not is_label_key(requirement.key):
                    wrong.append(f'"{shortened(requirement.key)}" is not a label key')
                for problem in wrong:
                    checker.add((*at, field.alias or name), f"{problem}; use up to 63 letters, digits and inner - _ .")


def _enabled(policy: Any, profile: KeyPath, configured: _Configured, checker: Checker) -> Iterator[tuple[str, KeyPath]]:
    seen = set()
    for point in _STRATEGY_POINTS:
        for path, name in _names(policy, profile, point, "enabled"):
            if not _is_known(name, path, checker):
                continue
            if name == DEFAULT_EVICTOR or not (strategy := table.find(name)):
                checker.add(path, f"{name} is not a strategy, and is in force anyway; remove it from this list")
                continue
            if strategy.extension_point != point:
                right = strategy.extension_point
                checker.add(path, f"{name} is a {right} plugin; move it to plugins.{right}.enabled")
            elif name in seen:
                checker.add(path, f"{name} is enabled twice, and runs once", Severity.NOTE)
            if name not in configured:
                checker.add(path, f'{name} has no entry in pluginConfig; add "- name: {name}" there')
            seen.add(name)
            yield name, path


def _check_other_lists(policy: Any, profile: KeyPath, enabled: dict[str, KeyPath], checker: Checker) -> None:
    for point in _FILTER_POINTS:
        for path, name in _names(policy, profile, point, "enabled"):
            if name != DEFAULT_EVICTOR:
                checker.add(path, f'"{shortened(name)}" is not a filter; the only one is {DEFAULT_EVICTOR}')
    for point in _SORT_POINTS:
        for path, _ in _names(policy, profile, point, "enabled"):
            checker.add(path, f"has no effect, as there are no {point} plugins", Severity.NOTE)
    for point in (*_STRATEGY_POINTS, *_FILTER_POINTS):
        for path, name in _names(policy, profile, point, "disabled"):
            if name == DEFAULT_EVICTOR:
                checker.add(path, f"{name} stays in force; lift protections with its podProtections", Severity.NOTE)
            elif name in enabled:
                checker.add(path, f"{name} still runs; to stop it, remove it from enabled", Severity.WARNING)


def _names(policy: Any, profile: KeyPath, point: str, which: str) -> Iterator[tuple[KeyPath, str]]:
    return ((path, name) for path, name in items_at(policy, *profile, "plugins", point, which) if isinstance(name, str))


def _is_known(name: str, path: KeyPath, checker: Checker) -> bool:
    if name == DEFAULT_EVICTOR or table.find(name):
        return True
    checker.add(path, f'unknown plugin "{shortened(name)}"; {choice_fix(name, [DEFAULT_EVICTOR, *table.BUILT_IN])}')
    return False


def _check_usage_source(policy: Any, entry: KeyPath, args: Args, checker: Checker) -> None:
    wants = args.wants()
    sources = [value_at(provider, "source") for _, provider in items_at(policy, "metricsProviders")]
    if value_at(policy, "metricsCollector", "enabled"):
        sources.append("KubernetesMetrics")
    for source, is_wanted in (("KubernetesMetrics", wants.kubernetes_metrics), ("Prometheus", wants.prometheus_query)):
        if is_wanted and source not in sources:
            fix = f'add "- source: {source}" to metricsProviders at the top of the policy'
            checker.add((*entry, "args"), f"these arguments need usage figures from {source}; {fix}")


def _evictor(args: EvictorArgs, path: KeyPath, checker: Checker) -> Evictor:
    evictor = args.evictor()
    if evictor.protected_storage_classes and Protection.PVC not in evictor.protections:
        message = "protects nothing; add PodsWithPVC to extraEnabled"
        checker.add((*path, "podProtections", "config"), message, Severity.WARNING)
    if evictor.priority_threshold is not None and Protection.SYSTEM_CRITICAL not in evictor.protections:
        message = "has no effect while system-critical pods may be evicted"
        checker.add((*path, "priorityThreshold"), message, Severity.NOTE)
    return evictor

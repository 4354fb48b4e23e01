"""Matching a profile's enabled plugins with their arguments.

This works on the data as written, so that it finds its mistakes even when the policy has others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from descheduler.policy.evictor_args import DEFAULT_EVICTOR, EvictorArgs
from descheduler.policy.files.checking import Checker, items_at, value_at
from descheduler.policy.files.plugin_args import check_usage_source, checked_args, checked_evictor
from descheduler.policy.files.restrictions import holds_restriction, ignored
from descheduler.policy.hints import choice_fix
from descheduler.policy.mistakes import KeyPath, Severity, shortened
from descheduler.policy.model import EvictorSettings, Step
from descheduler.strategies import table
from descheduler.strategies.args import Args

_STRATEGY_POINTS = ("deschedule", "balance")
_FILTER_POINTS = ("filter", "preEvictionFilter", "preevictionfilter")
_SORT_POINTS = ("presort", "sort")

_Configured = dict[str, tuple[KeyPath, Args | None]]
"""For each plugin, where it is configured and, if they are right, its arguments."""


def check_plugins(policy: Any, profile: KeyPath, checker: Checker) -> tuple[tuple[Step, ...], EvictorSettings]:
    configured = _configured(policy, profile, checker)
    enabled = dict(_enabled(policy, profile, configured, checker))
    _check_other_lists(policy, profile, enabled, checker)
    steps = []
    for name, path in enabled.items():
        entry, args = configured.get(name, (path, None))
        if args and (strategy := table.find(name)):
            check_usage_source(policy, (*entry, "args"), args, checker)
            steps.append(Step(strategy, args))
    for name, (entry, _) in configured.items():
        if name not in (*enabled, DEFAULT_EVICTOR) and (strategy := table.find(name)):
            fix = f"list it under plugins.{strategy.extension_point}.enabled"
            checker.add(entry, f"{name} is configured but does not run; {fix}", Severity.NOTE)
    entry, args = configured.get(DEFAULT_EVICTOR, (profile, None))
    evictor = checked_evictor(args, (*entry, "args"), checker) if isinstance(args, EvictorArgs) else EvictorSettings()
    return tuple(steps), evictor


def _configured(policy: Any, profile: KeyPath, checker: Checker) -> _Configured:
    configured: _Configured = {}
    for path, entry in items_at(policy, *profile, "pluginConfig"):
        name = value_at(entry, "name")
        if not name or not isinstance(name, str) or not _is_known(name, (*path, "name"), checker):
            continue
        args = checked_args(name, value_at(entry, "args"), (*path, "args"), checker)
        if name in configured:
            fix = "merge the two, or move one to a profile of its own"
            restricts = holds_restriction(entry, value_at(policy, *configured[name][0]))
            checker.record(ignored(path, f"a second entry for {name}", fix, restricts=restricts))
        else:
            configured[name] = path, args
    return configured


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
                checker.add(path, f"does not stop {name}; remove it from enabled or from here")


def _names(policy: Any, profile: KeyPath, point: str, which: str) -> Iterator[tuple[KeyPath, str]]:
    return ((path, name) for path, name in items_at(policy, *profile, "plugins", point, which) if isinstance(name, str))


def _is_known(name: str, path: KeyPath, checker: Checker) -> bool:
    if name == DEFAULT_EVICTOR or table.find(name):
        return True
    checker.add(path, f'unknown plugin "{shortened(name)}"; {choice_fix(name, [DEFAULT_EVICTOR, *table.BUILT_IN])}')
    return False

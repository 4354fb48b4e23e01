"""Whether a part of a policy was meant to hold evictions back. Ignoring such a part would lift a restriction."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from descheduler.policy.evictor_args import EvictorArgs
from descheduler.policy.guard_args import GuardArgs
from descheduler.policy.hints import SURELY, Keys, keys_of, nearest
from descheduler.policy.mistakes import KeyPath, Mistake, Severity
from descheduler.policy.v1alpha2 import PolicySpec
from descheduler.strategies.table import BUILT_IN

_COMMENTARY = re.compile(r"x-|metadata$")
_ARGUMENTS = ("args", "params")
_RESTRICTING_WORDS = re.compile(
    r"^(max|min)\b|\b(guard|protect|exclu|ignor|selector|namespace|limit|skip|dry|pause|suspend|disabled|only\b)"
    r"|^include\b|^included\b|^threshold priority|\b(white|black|allow|deny) ?list"
)
_WIDENING = {
    *("evictLocalStoragePods", "evictDaemonSetPods", "evictSystemCriticalPods", "evictFailedBarePods"),
    *("includePreferNoSchedule", "includeSoftConstraints", "includingInitContainers", "includingEphemeralContainers"),
    *("defaultDisabled", "onAnyNode"),
}


def ignored(path: KeyPath, problem: str, fix: str, *, restricts: bool) -> Mistake:
    if restricts:
        return Mistake(path, f"{problem}; {fix}")
    return Mistake(path, f"{problem}, which is ignored; {fix}", Severity.WARNING)


def is_restriction(key: str, value: Any, beside: Any = None, *, of_a_plugin: bool = False) -> bool:
    """The key may be misspelt, or made up. What its value repeats from `beside`, as an anchor does, is not lost."""
    if _COMMENTARY.match(key):
        return False
    restricting, arguments, known = _names()
    meant = nearest(key, known, SURELY) or key
    if meant == "enabled" or meant in _WIDENING:
        return meant == "enabled" and value is False
    is_named = meant in restricting or key in arguments or (of_a_plugin and nearest(key, arguments, SURELY))
    is_set = _is_set(value) or (meant, value) == ("moves", {})
    if is_set and (is_named or _sounds_restricting(key)):
        return True
    if of_a_plugin and isinstance(value, dict) and not arguments.isdisjoint(value):
        return True
    return holds_restriction(value, beside)


def holds_restriction(data: Any, beside: Any = None) -> bool:
    kept = {repr(entry) for entry in _restrictions_in(beside)}
    return any(repr(entry) not in kept for entry in _restrictions_in(data))


def _restrictions_in(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, list):
        for item in data:
            yield from _restrictions_in(item)
    elif isinstance(data, dict):
        for key, value in data.items():
            if _COMMENTARY.match(key):
                continue
            if key in _names()[0] and key not in _ARGUMENTS and _is_set(value):
                yield key, value
            yield from _restrictions_in(value)


def _is_set(value: Any) -> bool:
    """A limit of 0 is set."""
    return value is not False and value not in (None, "", [], {})


def _sounds_restricting(key: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key[:100])).lower()
    return _RESTRICTING_WORDS.search(words) is not None


@cache
def _names() -> tuple[set[str], set[str], set[str]]:
    """The keys that restrict wherever they stand, the arguments of strategies, and all keys."""
    top, evictor, strategies = keys_of(PolicySpec), keys_of(EvictorArgs), [keys_of(s.args) for s in BUILT_IN.values()]
    known = {*_ARGUMENTS, "thresholdPriority", "thresholdPriorityClassName", *_WIDENING}
    known.update(*map(_every_key, (top, evictor, *strategies)))
    restricting = {
        *(*_ARGUMENTS, "moves", "surge", "matchLabels", "matchExpressions", "extraEnabled", "scratchVolumes"),
        *("authToken", "secretReference"),  # Without them, the account's own token would be sent.
        *keys_of(GuardArgs),
        *top["guards"]["pauseWhen"],
        *evictor,
        *filter(_sounds_restricting, known - _every_key(top["scheduler"]) - {"namespace", "maxPodLifeTimeSeconds"}),
    }
    return restricting - _WIDENING, set().union(*strategies), known


def _every_key(keys: Keys) -> set[str]:
    return set(keys).union(*map(_every_key, keys.values()))

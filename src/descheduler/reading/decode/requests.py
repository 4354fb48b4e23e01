"""What a pod requests, counted as the scheduler counts it. Sums are made in thousandths and rounded once."""

from __future__ import annotations

from collections.abc import Callable

from descheduler.reading.quantity import in_units, thousandths
from descheduler.reading.wire import pods as wire
from descheduler.reading.wire.common import Quantities

Amounts = dict[str, int]

_SCORING_DEFAULTS = {"cpu": thousandths("100m"), "memory": thousandths("200Mi")}
_QOS_RESOURCES = ("cpu", "memory")


def is_sidecar(init_container: wire.Container) -> bool:
    return init_container.restart_policy == "Always"


def side_by_side(spec: wire.PodSpec) -> tuple[wire.Container, ...]:
    """The sidecars and the containers."""
    return (*filter(is_sidecar, spec.init_containers), *spec.containers)


def in_model_units(quantities: Quantities) -> Amounts:
    return _rounded(_parsed(quantities))


def requests(spec: wire.PodSpec) -> Amounts:
    return _pod_total(spec, _requested_by)


def limits(spec: wire.PodSpec) -> Amounts:
    total = _containers_total(spec, lambda each: _parsed(each.resources.limits)) | _pod_level(spec.resources.limits)
    return _rounded(_add(total, {name: amount for name, amount in _parsed(spec.overhead).items() if total.get(name)}))


def scored_requests(spec: wire.PodSpec) -> tuple[int, int]:
    defaults = _SCORING_DEFAULTS
    if _pod_level(spec.resources.requests):
        requested = requests(spec)
        defaults = {name: amount for name, amount in defaults.items() if name not in requested}
    total = _pod_total(spec, lambda container: defaults | _requested_by(container))
    return total.get("cpu", 0), total.get("memory", 0)


def resized(spec: wire.PodSpec, status: wire.PodStatus) -> Amounts | None:
    """What the pod holds, if a resize makes that differ from what its spec requests."""
    reported = {each.name: each for each in status.container_statuses + status.init_container_statuses}

    def holdings(container: wire.Container) -> list[Quantities]:
        report = reported.get(container.name)
        found = (report.allocated_resources, report.resources and report.resources.requests) if report else ()
        return [each for each in found if each and each != container.resources.requests]

    def held_by(container: wire.Container) -> Amounts:
        # The kubelet will never grant an infeasible resize, so the scheduler leaves the spec out.
        held = {} if holdings(container) and _is_infeasible(status) else _requested_by(container)
        for holding in holdings(container):
            _raise_to(held, _parsed(holding))
        return held

    of_pod = _pod_level(spec.resources.requests)
    if of_pod and status.resources:
        of_pod = _raise_to({} if _is_infeasible(status) else of_pod, _pod_level(status.resources.requests))
        _raise_to(of_pod, _pod_level(status.allocated_resources))
    elif not any(map(holdings, side_by_side(spec))):
        return None
    total = _with_overhead(spec, _containers_total(spec, held_by) | of_pod)
    return None if total == requests(spec) else total


def _is_infeasible(status: wire.PodStatus) -> bool:
    """The condition took the place of `status.resize` in Kubernetes 1.33."""
    reasons = (each.reason for each in status.conditions if each.type == "PodResizePending")
    return "Infeasible" in (status.resize, *reasons)


def qos(spec: wire.PodSpec) -> str:
    if _pod_level(spec.resources.requests) or _pod_level(spec.resources.limits):
        parts = [spec.resources]
    else:
        parts = [container.resources for container in spec.containers + spec.init_containers]
    pairs = [(_parse(name, part.requests), _parse(name, part.limits)) for part in parts for name in _QOS_RESOURCES]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(0 < limit == request for request, limit in pairs) else "Burstable"


def _pod_total(spec: wire.PodSpec, amounts_of: Callable[[wire.Container], Amounts]) -> Amounts:
    return _with_overhead(spec, _containers_total(spec, amounts_of) | _pod_level(spec.resources.requests))


def _with_overhead(spec: wire.PodSpec, total: Amounts) -> Amounts:
    return _rounded(_add(total, _parsed(spec.overhead))) | {"pods": 1}


def _containers_total(spec: wire.PodSpec, amounts_of: Callable[[wire.Container], Amounts]) -> Amounts:
    running: Amounts = {}
    starting: Amounts = {}
    for container in spec.init_containers:
        if is_sidecar(container):
            _add(running, amounts_of(container))
        else:
            _raise_to(starting, _add(amounts_of(container), running))
    for container in spec.containers:
        _add(running, amounts_of(container))
    return _raise_to(running, starting)


def _requested_by(container: wire.Container) -> Amounts:
    return _parsed(container.resources.requests)


def _pod_level(quantities: Quantities) -> Amounts:
    return {
        name: _parse(name, quantities) for name in quantities if name in _QOS_RESOURCES or name.startswith("hugepages-")
    }


def _parsed(quantities: Quantities) -> Amounts:
    return {name: _parse(name, quantities) for name in quantities}


def _parse(name: str, quantities: Quantities) -> int:
    try:
        return thousandths(quantities.get(name, 0))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _rounded(amounts: Amounts) -> Amounts:
    return {name: in_units(name, amount) for name, amount in amounts.items()}


def _add(total: Amounts, more: Amounts) -> Amounts:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount
    return total


def _raise_to(total: Amounts, least: Amounts) -> Amounts:
    for name, amount in least.items():
        total[name] = max(total.get(name, 0), amount)
    return total

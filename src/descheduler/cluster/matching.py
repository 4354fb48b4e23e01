"""Selectors against templates, in both directions, without trying every pair."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from descheduler.cluster.objects import Namespace
from descheduler.cluster.pods import PodTerm, Template
from descheduler.cluster.selectors import Requirement, Selector

T = TypeVar("T")

NAMESPACE_NAME = "kubernetes.io/metadata.name"


def _lookups(selector: Selector) -> list[Requirement]:
    return [requirement for requirement in selector.requirements if requirement.operator == "In"]


class TemplateIndex:
    """Finds the templates that a selector selects."""

    def __init__(self, templates: Iterable[Template], namespaces: Mapping[str, Namespace]) -> None:
        self._namespaces = namespaces
        self._in_namespace: dict[str, list[Template]] = defaultdict(list)
        for template in templates:
            self._in_namespace[template.namespace].append(template)
        self._by_label: dict[tuple[str, str], dict[str, list[Template]]] = {}
        self._selected: dict[tuple[str, Selector], list[Template]] = {}
        self._namespaces_selected: dict[Selector, frozenset[str]] = {}

    def selected(self, namespace: str, selector: Selector) -> list[Template]:
        if (found := self._selected.get((namespace, selector))) is None:
            candidates = self._candidates(namespace, selector)
            found = self._selected[namespace, selector] = [t for t in candidates if selector.matches(t.labels)]
        return found

    def selected_by_term(self, term: PodTerm) -> list[Template]:
        return [t for namespace in sorted(self.namespaces_of(term)) for t in self.selected(namespace, term.selector)]

    def term_selects(self, term: PodTerm, template: Template) -> bool:
        return template.namespace in self.namespaces_of(term) and term.selector.matches(template.labels)

    def namespaces_of(self, term: PodTerm) -> frozenset[str]:
        if (selector := term.namespace_selector) is None:
            return frozenset(term.namespaces)
        if selector not in self._namespaces_selected:
            self._namespaces_selected[selector] = frozenset(
                name for name in self._in_namespace if selector.matches(self._namespace_labels(name))
            )
        selected = self._namespaces_selected[selector]
        return selected.union(term.namespaces) if term.namespaces else selected

    def _namespace_labels(self, name: str) -> Mapping[str, str]:
        return self._namespaces[name].labels if name in self._namespaces else {NAMESPACE_NAME: name}

    def _candidates(self, namespace: str, selector: Selector) -> list[Template]:
        """The shortest list that one of the selector's requirements narrows the namespace to."""
        options = [[self._in_namespace.get(namespace, [])]]
        for requirement in _lookups(selector):
            by_value = self._by_value(namespace, requirement.key)
            options.append([by_value.get(value, []) for value in dict.fromkeys(requirement.values)])
        return [template for part in min(options, key=lambda parts: sum(map(len, parts))) for template in part]

    def _by_value(self, namespace: str, key: str) -> dict[str, list[Template]]:
        if (index := self._by_label.get((namespace, key))) is None:
            index = self._by_label[namespace, key] = {}
            for template in self._in_namespace.get(namespace, []):
                if key in template.labels:
                    index.setdefault(template.labels[key], []).append(template)
        return index


class SelectorIndex(Generic[T]):
    """Finds the items whose selector selects a template. A namespace of None stands for all of them."""

    def __init__(self, entries: Iterable[tuple[str | None, Selector, T]]) -> None:
        self._entries = list(entries)
        self._filed: dict[tuple[str | None, str, str], list[int]] = defaultdict(list)
        self._unfiled: dict[str | None, list[int]] = defaultdict(list)
        self._found: dict[Template, list[T]] = {}
        # Filing under the rarest requirement keeps a label that all share, such as a release's, from being a hot spot.
        popularity = Counter(r for _, selector, _ in self._entries for r in selector.requirements)
        for at, (namespace, selector, _) in enumerate(self._entries):
            if (rarest := min(_lookups(selector), key=popularity.__getitem__, default=None)) is None:
                self._unfiled[namespace].append(at)
            else:
                for value in rarest.values:
                    self._filed[namespace, rarest.key, value].append(at)

    def selecting(self, template: Template) -> list[T]:
        """In the order in which the entries were given."""
        if (found := self._found.get(template)) is None:
            candidates: set[int] = set()
            for namespace in (template.namespace, None):
                candidates.update(self._unfiled.get(namespace, ()))
                for key, value in template.labels.items():
                    candidates.update(self._filed.get((namespace, key, value), ()))
            entries = (self._entries[at] for at in sorted(candidates))
            found = self._found[template] = [item for _, selector, item in entries if selector.matches(template.labels)]
        return found

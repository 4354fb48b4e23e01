"""Checking data against a model, and saying what is wrong in a policy author's terms."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from descheduler.policy.files.restrictions import ignored, is_restriction
from descheduler.policy.hints import Homes, Keys, choice_fix, key_fix, keys_at, keys_of, nearest
from descheduler.policy.mistakes import MOST_MISTAKES, KeyPath, Mistake, Severity, shortened

M = TypeVar("M", bound=BaseModel)

_STRICT_SECTIONS = frozenset({"args", "params", "guards", "moves"})
"""A key that is ignored in one of these would widen what is evicted."""

_MOST_KEYS_NAMED = 4
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "text",
    **dict.fromkeys(("tuple", "list", "set", "frozen"), "a list"),
    **dict.fromkeys(("dict", "model"), "a mapping of keys to values"),
}
_BOUNDS = {
    "greater_than_equal": "at least",
    "greater_than": "above",
    "less_than_equal": "at most",
    "less_than": "below",
}


class TooManyMistakes(Exception):
    pass


@dataclass
class Checker:
    """Collects the mistakes of one policy."""

    homes: Callable[[], Homes]
    as_written: Callable[[KeyPath], str]
    in_helm_values: bool = False
    is_preview: bool = True
    """If not, no chart is going to fill a template in."""
    mistakes: list[Mistake] = field(default_factory=list)
    _serious: int = 0

    def add(self, path: KeyPath, message: str, severity: Severity = Severity.ERROR) -> None:
        self.record(Mistake(path, message, severity))

    def never_matches(self, path: KeyPath, text: str, fix: str, severity: Severity = Severity.WARNING) -> None:
        shown = _shown(text, "")
        if not is_template(text):
            self.add(path, f"{shown} can never match; {fix}", severity)
        elif self.in_helm_values and self.is_preview:
            self.add(path, f"{shown} is filled in when the chart is installed; here it matches nothing", Severity.NOTE)
        else:
            self.add(path, f"{shown} can never match; render this template first", severity)

    def record(self, mistake: Mistake) -> None:
        self.mistakes.append(mistake)
        self._serious += mistake.severity is not Severity.NOTE
        if self._serious > MOST_MISTAKES:
            raise TooManyMistakes

    def check(self, model: type[M], data: Any, at: KeyPath = ()) -> M | None:
        """The data without its unknown keys as a model, or None if anything else is wrong with it."""
        checked, errors = _validated(model, data)
        unknown = [_path_in(data, error) for error in errors if error["type"] == "extra_forbidden"]
        keys = keys_of(model) if errors else {}
        if unknown:
            rest = _without(data, unknown)
            for path in unknown:
                value = value_at(data, *path)
                self.record(unknown_key(at + path, value, rest, key_fix(path, value, keys, self.homes())))
            # The rules that relate fields are only tried once the keys are right.
            checked, errors = _validated(model, rest)
        refused = [path for path in unknown if _is_strict(at + path)]
        for error in errors:
            path = _path_in(data, error)
            if not _follows_from(refused, error, path, errors):
                self.add(at + path, _message(error, self.as_written(at + path), keys_at(keys, path)))
        return checked


def is_template(value: object) -> bool:
    """Helm's, or a variable that Flux substitutes."""
    return isinstance(value, str) and ("{{" in value or "${" in value)


def unknown_key(path: KeyPath, value: Any, rest: Any, fix: str) -> Mistake:
    """`rest` is what is read of the policy. A key at its top may be there only to hold anchors."""
    of_a_plugin = path[0] == "strategies" or (path[0] == "profiles" and "pluginConfig" in path)
    restricts = _is_strict(path) or is_restriction(
        str(path[-1]), value, None if path[1:] else rest, of_a_plugin=of_a_plugin
    )
    return ignored(path, "unknown key", fix, restricts=restricts)


def _is_strict(path: KeyPath) -> bool:
    return not _STRICT_SECTIONS.isdisjoint(path[:-1])


def value_at(data: Any, *path: str | int) -> Any:
    """None where the data has no such value, whatever its shape."""
    for step in path:
        if not _holds(data, step):
            return None
        data = data[step]
    return data


def items_at(data: Any, *path: str | int) -> Iterator[tuple[KeyPath, Any]]:
    """The items of the list at `path`, if there is one, each with its own path."""
    if isinstance(items := value_at(data, *path), list):
        yield from (((*path, index), item) for index, item in enumerate(items))


def _holds(data: Any, step: str | int) -> bool:
    if isinstance(data, list):
        return isinstance(step, int) and step < len(data)
    return isinstance(data, dict) and step in data


def _validated(model: type[M], data: Any) -> tuple[M | None, list[ErrorDetails]]:
    try:
        return model.model_validate(data), []
    except ValidationError as error:
        return None, error.errors(include_url=False)


def _path_in(data: Any, error: ErrorDetails) -> KeyPath:
    """The error's location, without the steps that name a branch of a union."""
    path: list[str | int] = []
    for step in error["loc"]:
        if _holds(data, step):
            data = data[step]
            path.append(step)
        elif error["type"] == "missing" and step == error["loc"][-1]:
            path.append(step)
    return tuple(path)


def _without(data: Any, paths: list[KeyPath]) -> Any:
    """A copy, as aliases may share the original's parts."""
    unwanted = set(paths)

    def copy(value: Any, path: KeyPath) -> Any:
        if isinstance(value, dict):
            return {key: copy(each, (*path, key)) for key, each in value.items() if (*path, key) not in unwanted}
        if isinstance(value, list):
            return [copy(each, (*path, index)) for index, each in enumerate(value)]
        return value

    return copy(data, ())


def _follows_from(refused: list[KeyPath], error: ErrorDetails, path: KeyPath, errors: list[ErrorDetails]) -> bool:
    """Whether the error only repeats what a misspelt key, or another error, says already."""
    if error["type"] == "too_short":
        return any(other is not error and other["loc"][:-1] == error["loc"] for other in errors)
    if error["type"] != "missing":
        return False
    return nearest(str(path[-1]), (str(key[-1]) for key in refused if key[:-1] == path[:-1])) is not None


def _message(error: ErrorDetails, written: str, keys: Keys) -> str:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "missing":
        return "is required; add it"
    if kind in ("value_error", "assertion_error"):
        return str(context["error"])
    if kind in ("literal_error", "enum"):
        choices = [choice for choice in re.findall(r"'([^']*)'", context["expected"]) if choice]
        fix = f"write {choices[0]}" if len(choices) == 1 else choice_fix(str(value), choices)
        return f"{_shown(value, written)} is not allowed; {fix}"
    if kind in _BOUNDS:
        return f"must be {_BOUNDS[kind]} {_shown(next(iter(context.values())), '')}, not {_shown(value, written)}"
    if kind.endswith("too_short") and context["min_length"] == 1:
        return "may not be empty"
    if kind == "model_type" and 0 < len(keys) <= _MOST_KEYS_NAMED:
        return f"must be a mapping with {' or '.join(keys)}, not {_shown(value, written)}"
    if kind.endswith(("_type", "_parsing", "_from_float")) and (expected := _EXPECTED.get(kind.partition("_")[0])):
        return f"must be {expected}, not {_shown(value, written)}{_type_fix(expected, value, written)}"
    return error["msg"].replace("Input should", "must")


def _type_fix(expected: str, value: object, written: str) -> str:
    if value is None:
        return "; fill it in or remove it"
    if expected == "a list":
        return "; start each item with a dash" if isinstance(value, dict) else f"; write [{_shown(value, written)}]"
    if expected == "text" and not isinstance(value, dict | list):
        return f'; put it in quotes, as "{_shown(value, written)}"'
    if isinstance(value, list) and expected.startswith("a mapping"):
        return "; remove the dashes or brackets"
    if isinstance(value, str) and "number" in expected and re.fullmatch(r"[0-9.]+ ?%", value):
        return "; leave out the %"
    if isinstance(value, str) and re.fullmatch("true|false" if "true" in expected else r"-?[0-9.]+", value.lower()):
        return "; remove the quotes"
    return ""


def _shown(value: object, written: str) -> str:
    if isinstance(value, str):
        return json.dumps(shortened(value), ensure_ascii=False)
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if value is None:
        return "empty"
    return shortened(written or str(value).lower().removesuffix(".0"))

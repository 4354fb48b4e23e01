"""What the API server can answer to an eviction, or to a patch of a pod or a node."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class Result(Enum):
    DONE = auto()
    GONE = auto()
    """The object is deleted, terminating, replaced by one of the same name, or no longer where it was."""
    BUDGET_SPENT = auto()
    BUDGET_STALE = auto()
    IN_BACKGROUND = auto()
    NAMESPACE_TERMINATING = auto()
    FORBIDDEN = auto()
    """The role lacks the rule."""
    REFUSED = auto()
    """For a cause particular to this object, such as an admission webhook or two budgets."""
    THROTTLED = auto()
    UNKNOWN = auto()
    """The server failed or did not answer, so the request may or may not have taken effect."""


BUDGET_REFUSES = (Result.BUDGET_SPENT, Result.BUDGET_STALE)
SERVER_TROUBLE = (Result.THROTTLED, Result.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Answer:
    result: Result
    message: str = ""
    retry_after: float | None = None


DONE = Answer(Result.DONE)
GONE = Answer(Result.GONE, "it was deleted, replaced or moved after the plan was made")

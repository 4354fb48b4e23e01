"""What a policy says about the cluster's scheduler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SchedulerSettings:
    scoring_strategy: Literal["LeastAllocated", "MostAllocated"] = "LeastAllocated"
    percentage_of_nodes_to_score: int = 0
    names: tuple[str, ...] = ("default-scheduler",)

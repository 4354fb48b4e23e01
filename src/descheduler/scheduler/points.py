"""Scores as the scheduler has them: whole points, from 0 to 100 for each plugin."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from descheduler.cluster.node_table import Floats

Points = NDArray[np.int16]
"""Narrow, as every forecast passes over all of them several times."""


def no_points(count: int) -> Points:
    return np.zeros(count, np.int16)


def rounded_down(scores: Floats) -> Points:
    return scores.astype(np.int16)

"""Favours nodes that hold the pod's images already."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

import numpy as np

from descheduler.cluster.node_table import Column, Ints
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Plugin, rounded_down
from descheduler.scheduler.settings import SchedulerProfile
from descheduler.scheduler.what_if import View, WhatIf

MIB = 2**20
TOO_SMALL_TO_MATTER = 23 * MIB
FULL_SCORE_PER_CONTAINER = 1000 * MIB


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"


class ImageLocality(Plugin):
    score_name = "imageLocality"

    def __init__(self, what_if: WhatIf, profile: SchedulerProfile) -> None:
        super().__init__(what_if, profile)
        stocks = Column(node.images for node in self.table.nodes)
        stocked_in: dict[str, list[int]] = defaultdict(list)
        self._sizes: dict[str, int] = {}
        for code, images in enumerate(stocks.values):
            for name, size in images:
                stocked_in[name].append(code)
                self._sizes.setdefault(name, size)
        self._holders = cache(lambda name: np.flatnonzero(np.isin(stocks.codes, stocked_in[name])))

    def score(self, template: Template, feasible: Ints, view: View) -> Ints | None:
        images = [_tagged(image) for image in (*template.spec.init_images, *template.spec.images)]
        held = [image for image in images if image in self._sizes]
        if not held:
            return None
        present = np.zeros(len(self.table))
        for image in held:
            holders: Ints = self._holders(image)
            present[holders] += int(self._sizes[image] * (len(holders) / len(self.table)))
        least, most = TOO_SMALL_TO_MATTER, FULL_SCORE_PER_CONTAINER * len(images)
        return rounded_down(100 * (present[feasible].clip(least, most) - least) / (most - least))

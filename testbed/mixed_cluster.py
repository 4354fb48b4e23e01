"""A seeded ordinary cluster: three sizes of node in three zones, single replicas, pinned pods and volumes."""

import random

from testbed.builders import Json, mounts, node, pod, workload, zonal_volume

CORES = (4, 8, 16)
MILLICPU = (100, 250, 500, 1000, 2000)
FULL = 0.4
KINDS = {"single": 80, "volume": 17, "pinned": 3}


def mixed_cluster(node_count: int, seed: int = 1) -> list[Json]:
    rng, manifests = random.Random(seed), []
    for at in range(node_count):
        name, zone, cores = f"node-{at:04}", "abc"[at % 3], rng.choice(CORES)
        manifests.append(node(name, zone, cpu=cores))
        left = cores * 1000 * rng.uniform(FULL / 2, FULL * 1.5)
        while left > 0:
            app, millicpu = f"app-{len(manifests)}", rng.choice(MILLICPU)
            left -= millicpu
            match rng.choices(list(KINDS), list(KINDS.values()))[0]:
                case "single":
                    manifests += workload(app, [name], millicpu)
                case "volume":
                    manifests += zonal_volume(app, zone, "ReadWriteOnce")
                    manifests += workload(app, [name], millicpu, kind="StatefulSet", spec=mounts(app))
                case "pinned":
                    manifests.append(pod(app, name, millicpu, owner=None))
    return manifests

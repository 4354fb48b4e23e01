"""Evicts pods that run a withdrawn image, such as an old sidecar that a webhook injected."""

from fnmatch import fnmatchcase

from descheduler import Cycle, ScopedArgs, Strategy


class ImageArgs(ScopedArgs):
    image_patterns: tuple[str, ...]
    """Shell patterns, such as `*/proxy:1.*`."""


def nominate(args: ImageArgs, cycle: Cycle) -> None:
    for pod in cycle.pods():
        for image in pod.spec.images:
            if any(fnmatchcase(image, pattern) for pattern in args.image_patterns):
                cycle.propose(pod, f"runs the withdrawn image {image}")
                break


STRATEGY = Strategy(name="RemovePodsRunningImages", extension_point="deschedule", args=ImageArgs, nominate=nominate)

"""`undo`."""

from __future__ import annotations

from descheduler.cli.inputs import Context, Kubeconfig
from descheduler.cli.streams import write_result
from descheduler.errors import DeschedulerError
from descheduler.wording import printable


def undo(*, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Give every released pod back to its ReplicaSet, and remove the taints that steer moves."""
    from descheduler.controller.clock import Clock
    from descheduler.controller.mover import Mover
    from descheduler.controller.moves.progress import Progress
    from descheduler.controller.shutdown import Shutdown
    from descheduler.controller.sources import ListedSource
    from descheduler.controller.telemetry.metrics import Metrics
    from descheduler.controller.telemetry.recorder import Recorder
    from descheduler.kube.auth.credentials import connect

    clock, progress = Clock(Shutdown()), Progress()
    with connect(str(kubeconfig or ""), context, search=True) as client:
        recorder = Recorder(Metrics(dry_run=False, interval=0), None)
        Mover(client=client, source=ListedSource(client, clock), clock=clock, recorder=recorder).undo(
            progress, everything=True
        )
    lines = sorted(progress.taken_back, reverse=True)
    if not lines and not progress.marks_left:
        lines = ["Nothing to undo: no pod is released, and no node has the taint."]
    write_result("".join(f"{printable(line)}\n" for line in lines))
    if progress.marks_left:
        raise DeschedulerError(*progress.marks_left)

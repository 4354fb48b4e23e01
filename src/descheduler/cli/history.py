"""`history`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from descheduler.cli.inputs import ClusterSource, Context, Kubeconfig, Output, Snapshot, name_of, read_policy_file
from descheduler.cli.previews import Namespace, check_namespace
from descheduler.cli.streams import show, warn
from descheduler.errors import DeschedulerError

if TYPE_CHECKING:
    from descheduler.cluster.journal import Journal
    from descheduler.kube.client import Client
    from descheduler.report.history import History


def history(
    workload: Annotated[str | None, Parameter(help="Such as shop/Deployment/web, deploy/web or a pod.")] = None,
    /,
    *,
    namespace: Annotated[Namespace, Parameter(help="Show only this namespace. By default, all of them.")] = None,
    journal: Annotated[
        str | None,
        Parameter(metavar="NAMESPACE/NAME", help="Its ConfigMap. By default kube-system/descheduler-journal."),
    ] = None,
    policy_config_file: Annotated[
        Path | None, Parameter(allow_leading_hyphen=True, help="Instead, take the journal's place from this policy.")
    ] = None,
    snapshot: Snapshot = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    output: Output = "text",
) -> None:
    """Show the moves in the journal, and what came of them."""
    from descheduler.report.basis import Basis

    source = ClusterSource(snapshot=snapshot, kubeconfig=kubeconfig, context=context)
    if snapshot:
        if journal:
            warn(["--journal is ignored: a snapshot holds the one journal that it was taken with"])
        kept, default_namespace, where = source.read_snapshot().journal, "default", f"the snapshot {name_of(snapshot)}"
    else:
        place = _place(journal, policy_config_file)
        with source.connect() as client:
            kept, default_namespace = _read(client, *place), client.default_namespace
            where = f"{client.context or client.route}, ConfigMap {'/'.join(place)}"
    if kept.problem:
        raise DeschedulerError(
            f"the journal of {where} cannot be read, and no run moves pods until it is deleted: {kept.problem}"
        )
    if workload:
        result = _of_workload(kept, workload, namespace, default_namespace)
    elif namespace:
        result = _matching(kept, f"the namespace {namespace}", lambda name: name.startswith(f"{namespace}/"))
    else:
        result = _matching(kept, "the cluster", lambda name: True)
    show(result, output, Basis(cluster_name=where))


def journal_named(flag: str) -> tuple[str, str]:
    from descheduler.cluster.journal import DEFAULT_JOURNAL
    from descheduler.policy.selector_text import is_namespace, is_object_name

    namespace, _, name = flag.partition("/")
    if not (is_namespace(namespace) and is_object_name(name)):
        raise DeschedulerError(f'--journal "{flag}" must be NAMESPACE/NAME, such as {"/".join(DEFAULT_JOURNAL)}')
    return namespace, name


def _place(flag: str | None, policy_file: Path | None) -> tuple[str, str]:
    from descheduler.cluster.journal import DEFAULT_JOURNAL

    if flag is not None:
        return journal_named(flag)
    if policy_file:
        if moves := read_policy_file(policy_file).policy.moves:
            return moves.journal
        warn([f"the policy {name_of(policy_file)} has no `moves`, so a run under it keeps no journal"])
    return DEFAULT_JOURNAL


def _read(client: Client, namespace: str, name: str) -> Journal:
    from descheduler.kube.listing import read_journal
    from descheduler.kube.status import ApiError

    try:
        return read_journal(client, namespace, name)
    except ApiError as error:
        raise DeschedulerError(f"cannot get the ConfigMap {namespace}/{name}: {error}") from None


def _of_workload(journal: Journal, text: str, namespace: str | None, default_namespace: str) -> History:
    """The journal alone is asked, as the workload may be long gone."""
    from descheduler.cluster.cluster import Cluster
    from descheduler.planning.subjects import resolve
    from descheduler.report.history import History, pod_named

    subject = None
    with suppress(DeschedulerError):
        subject = resolve(Cluster((), journal=journal), namespace or default_namespace, text)
    if subject is None:
        own, _, name = text.rpartition("/")
        parts = [own or namespace or default_namespace, name]
        return _matching(journal, text, lambda workload: workload.split("/")[::2] == parts)
    check_namespace(text, subject.workload, namespace)
    if pod := pod_named(text, subject.moves):
        return History(pod, subject.moves)
    return _matching(journal, subject.workload, lambda workload: workload == subject.workload)


def _matching(journal: Journal, scope: str, covers: Callable[[str], bool]) -> History:
    from descheduler.report.history import History

    moves = tuple(move for move in journal.moves if covers(move.workload))
    return History(scope, moves, tuple(failure for failure in journal.failures if covers(failure.workload)))

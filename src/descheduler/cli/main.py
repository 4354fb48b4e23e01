"""The entry points. Each command imports what it needs when it runs, so that start-up stays quick."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

from descheduler.cli import policy_commands, previews, usage
from descheduler.cli.check import check
from descheduler.cli.drain.commands import drain, move
from descheduler.cli.history import history
from descheduler.cli.snapshot import snapshot
from descheduler.cli.streams import complain, write_result
from descheduler.errors import DeschedulerError

_FOR_KUBECTL = (check, drain, move, previews.plan, previews.explain, previews.simulate, history, snapshot)
_AS_FOR_KUBECTL = {
    "--dry-run=client": "--dry-run",
    "--dry-run=server": "--dry-run",
    "--dry-run=none": "--dry-run=false",
}


def main() -> NoReturn:
    _exit_with(descheduler_app)


def kubectl_main() -> NoReturn:
    _exit_with(kubectl_app)


def kubectl_complete_main() -> None:
    """kubectl runs this, as `kubectl_complete-deschedule`, to complete the plugin's arguments."""
    print(usage.for_kubectl(kubectl_app(), sys.argv[1:]))


def descheduler_app() -> App:
    from descheduler.cli.demo.command import demo
    from descheduler.cli.run import run
    from descheduler.cli.undo import undo

    app = _app(
        "descheduler",
        "Evict misplaced pods, so that the scheduler can place them better.\n\n"
        "Without a command, this runs the policy and evicts. Of the commands, only drain and move do.",
        [*_FOR_KUBECTL, undo, policy_commands.validate, policy_commands.migrate, policy_commands.schema, demo, version],
    )
    app.default(run)
    return app


def kubectl_app() -> App:
    return _app(
        "kubectl deschedule",
        "Check a cluster, drain nodes, and preview a policy. Only drain and move evict.",
        _FOR_KUBECTL,
    )


def version() -> None:
    """Print the version."""
    from importlib import metadata

    write_result(f"descheduler {metadata.version('descheduler')}\n")


def execute(app: App, words: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app(_command_first(app, [_AS_FOR_KUBECTL.get(word, word) for word in words]))
        sys.stdout.flush()
    except CycloptsError as error:
        complain(_usage_problem(app, error))
    except DeschedulerError as error:
        complain(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python would otherwise try the pipe again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    else:
        return 0
    return 1


def _exit_with(build: Callable[[], App]) -> NoReturn:
    # Nothing here multiplies matrices or has pydantic plugins, and both cost time at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # The caller closed it.
            setattr(sys, stream, Path(os.devnull).open("r+"))  # noqa: SIM115
    # A large cluster is millions of objects and hardly any garbage, so the default threshold would only cost time.
    gc.set_threshold(100_000, 20, 100)
    status = execute(build(), sys.argv[1:])
    gc.freeze()  # Spares the collection on the way out.
    sys.exit(status)


def _app(name: str, summary: str, commands: Sequence[Callable[..., None]]) -> App:
    app = App(
        name=name,
        help=summary,
        default_parameter=Parameter(negative=(), allow_repeating=True),
        help_format="plaintext",
        help_formatter=usage.print_section,
        group_parameters="Flags",
        version_flags=(),
        result_action="return_none",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, command in enumerate([*commands, usage.completion_command(app)]):
        app.command(command, sort_key=position)
    return app


def _command_first(app: App, words: list[str]) -> list[str]:
    """Go programs let flags come before the command, as in `kubectl deschedule -n shop plan`."""
    if words == ["--version"] and "version" in app:
        return ["version"]
    if words[:1] == ["help"]:
        return [*words[1:], "--help"]
    if app.default_command:
        return words
    at = 0
    while at < len(words) and words[at].startswith("-") and words[at] not in app:
        is_whole = "=" in words[at] or words[at] == "--chart-defaults" or (len(words[at]) > 2 and words[at][1] != "-")
        at += 1 if is_whole else 2
    return [*words[at : at + 1], *words[:at], *words[at + 1 :]]


def _usage_problem(app: App, error: CycloptsError) -> str:
    from difflib import get_close_matches

    command = " ".join([app.name[0], *(error.command_chain or ())])
    problem = str(error)
    if isinstance(error, MissingArgumentError) and error.argument and not error.keyword:
        problem = f"{error.argument.name} is required."
        if error.argument.name == "--policy-config-file":
            problem += f" If you have none, `{app.name[0]} check --write-policy FILE` suggests one."
    elif isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        word = error.unused_tokens[0]
        problem = f'unexpected "{word}".'
        if word.lower() in ("true", "false"):
            problem += f" Join it to its flag, as in --dry-run={word}."
        elif not error.command_chain and (matches := get_close_matches(word, list(app), n=1)):
            problem += " The command comes before the flags." if word in app else f" Did you mean {matches[0]}?"
    return f"{problem} See `{command} --help`."

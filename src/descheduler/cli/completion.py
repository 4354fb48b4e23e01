"""Completion for shells, and for kubectl's plugin protocol."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

from cyclopts import App, Parameter

from descheduler.cli.streams import write_result

_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


def command_for(app: App) -> Callable[..., None]:
    def completion(
        shell: Annotated[Literal["bash", "zsh", "fish", "powershell"], Parameter(help="Your shell.")], /
    ) -> None:
        """Print a script that completes commands and flags in a shell."""
        write_result(app.generate_completion(prog_name=app.name[0].replace(" ", "-"), shell=shell))

    return completion


def for_kubectl(app: App, words: Sequence[str]) -> str:
    """The candidates for the last word, one to a line, and then what the shell should do besides."""
    *before, typed = words or [""]
    commands = [name for name in app if not name.startswith("-")]
    if command := next((word for word in before if word in commands), None):
        flags = [flag for flag in app[command].assemble_argument_collection() if flag.show and not flag.children]
        if waiting := next((flag for flag in flags if before[-1] in flag.names), None):
            if not (candidates := list(waiting.get_choices() or ())):
                return _OFFER_FILES
        else:
            candidates = [name for flag in flags for name in flag.names if name.startswith("--")]
    else:
        candidates = commands
    return "\n".join([*(candidate for candidate in candidates if candidate.startswith(typed)), _OFFER_NO_FILES])

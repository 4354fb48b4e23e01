"""The root of the errors that a user can cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nlargest
from itertools import takewhile
from operator import eq

# difflib needs many seconds for the 150,000 pods of a large cluster, so it sees only a shortlist.
_SHORTLIST = 2000


class DeschedulerError(Exception):
    """Bad input or a failed dependency. The message names the cause, and is shown without a traceback."""

    def __init__(self, *lines: object) -> None:
        """A line break within a line comes from the input, and is spelt out on a terminal."""
        self.lines = list(map(str, lines)) or [""]
        super().__init__("\n".join(self.lines))


def not_found(kind: str, name: str, known: Iterable[str]) -> DeschedulerError:
    def likeness(other: str) -> int:
        return sum(takewhile(bool, map(eq, name, other))) + sum(takewhile(bool, map(eq, name[::-1], other[::-1])))

    nearest = get_close_matches(name, nlargest(_SHORTLIST, known, key=likeness), cutoff=0.5)
    return DeschedulerError(f"there is no {kind} {name}" + (f"; the nearest: {', '.join(nearest)}" if nearest else ""))

import json
import signal
import subprocess
import sys

import pytest

from testbed.lab import wait_until
from tests.commands.conftest import folder, run
from tests.moves.conftest import stage
from tests.running.conftest import launch, policy_file, start

__all__ = ["folder", "launch", "policy_file", "run", "stage", "start"]


class Command:
    """`drain` or `move` in a process of its own, so that it can be signalled."""

    def __init__(self, words, folder):
        folder.mkdir()
        self._out, self._err = folder / "out", folder / "err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            line = [sys.executable, "-m", "descheduler", *words]
            self.process = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=out, stderr=err)

    @property
    def said(self):
        return self._err.read_text()

    def until(self, done):
        wait_until(lambda: self.process.poll() is not None or done(), 60)
        assert self.process.poll() is None, self.said

    def result(self, status):
        assert self.process.wait(60) == status, self.said + self._out.read_text()
        assert "Traceback" not in self.said
        return json.loads(self._out.read_text() or "null")


@pytest.fixture
def command(lab, tmp_path):
    started = []
    # Under nohup, the commands would inherit a SIGHUP that is ignored.
    on_hangup = signal.signal(signal.SIGHUP, lambda *_: None) if signal.getsignal(signal.SIGHUP) else signal.SIG_DFL

    def command(line, kubeconfig=None):
        words = [*line.split(), f"--kubeconfig={kubeconfig or lab.kubeconfig}", "--stable-for=200ms", "-o", "json"]
        started.append(Command(words, tmp_path / f"command-{len(started)}"))
        return started[-1]

    yield command
    signal.signal(signal.SIGHUP, on_hangup)
    for each in started:
        each.process.kill()
        each.process.wait()
        print(each.said)

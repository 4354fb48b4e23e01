import json
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from descheduler.cli.main import descheduler_app, execute, kubectl_app
from tests.commands.sample import CLUSTER, POLICY, save


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def evicted(self):
        return [f"{each['namespace']}/{each['name']}" for each in self.json["evictions"]]

    @property
    def error(self):
        """The one line of a command that failed."""
        assert (self.status, self.out, self.err.count("\n")) == (1, "", 1), self
        return self.err.strip()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with cluster.json and policy.yaml, and with no way to a real cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    save(CLUSTER)
    Path("policy.yaml").write_text(json.dumps(POLICY))
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    """Runs a command line in this process."""

    def run(line):
        words = shlex.split(line)
        app, words = (kubectl_app(), words[2:]) if words[0] == "kubectl" else (descheduler_app(), words[1:])
        try:
            status = execute(app, words)
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run

"""What a command costs, as the kernel counts it. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DESCHEDULER = [sys.executable, "-m", "descheduler"]


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float
    """Never below this process's own peak, which a child starts from."""


def measure(command: list[str], output: Path = Path(os.devnull)) -> Cost:
    """Run a command to its end. One that fails ends the benchmark."""
    with output.open("wb") as out, tempfile.TemporaryFile() as log:
        started = time.monotonic()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        wall = time.monotonic() - started
        if process.returncode:
            log.seek(0)
            sys.exit(
                f"{' '.join(command)} exited with {process.returncode}:\n{log.read()[-1500:].decode(errors='replace')}"
            )
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def cpu_seconds(pid: int) -> float:
    """What a running process has used so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

"""A real control plane for tests and benchmarks. Only the kubelet is a stand-in."""

from tests.lab.api import Json, LabError, collection_path, object_path
from tests.lab.control_plane import Lab
from tests.lab.tools import Unavailable, program, tool
from tests.lab.waiting import free_port, is_listening, wait_until

__all__ = [
    "Json",
    "Lab",
    "LabError",
    "Unavailable",
    "collection_path",
    "free_port",
    "is_listening",
    "object_path",
    "program",
    "tool",
    "wait_until",
]

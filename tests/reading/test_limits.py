import gzip
import io
import json

import pytest

from descheduler.errors import DeschedulerError
from descheduler.reading.snapshot import limits, load_cluster
from testbed.builders import node

NODE = "kind: Node\nmetadata: {name: n1}\n"


def aliases(levels, first="x"):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, levels + 1)]
    return f"a0: &a0 {first}\n" + "".join(lines)


def merges(levels):
    return "a0: &a0 {k: v}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, levels))


TOO_MUCH = {
    "a gzip bomb": (lambda: gzip.compress(b" " * (1 << 20)) * 6000, "more than 300 times its size"),
    "gzip of many values": (lambda: gzip.compress(b"[{}," + b"1," * 4_000_000 + b"1]"), "not a list of Kubernetes"),
    "gzip of many items": (lambda: gzip.compress(b'{"items":[' + b"{}," * 4_000_000 + b"{}]}"), "3,000,000 objects"),
    "gzip of many documents": (lambda: gzip.compress(b"{}" * 4_000_000), "3,000,000 objects"),
    "a huge object": (lambda: json.dumps({**node("n1"), "x": "x" * (33 << 20)}).encode(), "larger than 32 MiB"),
    "a huge item": (lambda: json.dumps([{**node("n1"), "x": "x" * (33 << 20)}]).encode(), "larger than 32 MiB"),
    "a huge YAML value": (lambda: f"{NODE}x: {'x' * (33 << 20)}".encode(), "line 3: one object is larger"),
    "nested aliases": (lambda: (NODE + aliases(12)).encode(), "aliases expand too far"),
    "aliases of a long text": (lambda: (NODE + aliases(3, "x" * 100_000)).encode(), "aliases expand too far"),
    "merge keys": (lambda: (NODE + merges(60)).encode(), "aliases expand too far"),
    "aliases in many objects": (
        lambda: (NODE + aliases(2, "x" * 100_000) + f"---\n{NODE}x: *a2\n" * 100).encode(),
        "aliases expand too far",
    ),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_what_is_past_a_limit_is_refused(case, tmp_path):
    make, cause = TOO_MUCH[case]
    (tmp_path / "saved").write_bytes(make())
    with pytest.raises(DeschedulerError, match=cause):
        load_cluster(tmp_path / "saved")


def test_too_much_text_is_refused_in_a_file_and_in_a_pipe(tmp_path, monkeypatch):
    with (tmp_path / "saved").open("wb") as sparse:
        sparse.truncate(limits.MAX_TEXT + 1)
    with pytest.raises(DeschedulerError, match=r"larger than 3\.5 GiB"):
        load_cluster(tmp_path / "saved")
    monkeypatch.setattr(limits, "MAX_TEXT", 1000)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b" " * 1001)))
    with pytest.raises(DeschedulerError, match="standard input: it is larger than"):
        load_cluster("-")


def test_a_list_within_a_list_may_be_larger_than_an_object(tmp_path):
    nodes = [{**node(f"n{i}"), "x": "x" * (1 << 20)} for i in range(40)]
    (tmp_path / "saved").write_text(json.dumps([{"kind": "List", "items": nodes}]))
    assert len(load_cluster(tmp_path / "saved").nodes) == 40


def test_a_folder_that_is_nested_too_deeply_is_refused(tmp_path):
    tmp_path.joinpath(*"d" * (limits.MAX_FOLDER_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(DeschedulerError, match="nested more than 100 deep"):
        load_cluster(tmp_path)

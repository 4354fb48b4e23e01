import gzip
import io
import random

import pytest
from urllib3.exceptions import DecodeError

from descheduler.kube.gzipped import Gzipped

TEXT = random.Random(1).randbytes(20_000) + bytes(100_000)


def pieces(packed, most, arriving=None):
    source = io.BytesIO(packed)
    body = Gzipped(lambda size: source.read(arriving or size))
    return list(iter(lambda: body.read(most), b""))


@pytest.mark.parametrize("arriving", [1, 7, None])
@pytest.mark.parametrize("most", [3, 1000, 1 << 18])
@pytest.mark.parametrize(
    "members", [[TEXT], [TEXT[:5], b"", TEXT[5:]], [TEXT, b""]], ids=["one", "three", "empty last"]
)
def test_the_body_is_whole_however_it_arrives_and_is_read(members, most, arriving):
    read = pieces(b"".join(map(gzip.compress, members)), most, arriving)
    assert b"".join(read) == TEXT
    assert max(map(len, read)) <= most


def test_a_cut_at_any_byte_is_an_error():
    packed = gzip.compress(b"pod " * 500)
    for length in range(len(packed)):
        with pytest.raises(DecodeError):
            pieces(packed[:length], 100)


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", gzip.compress(TEXT) + b"junk"], ids=["instead", "after"])
def test_other_bytes_are_an_error(body):
    with pytest.raises(DecodeError):
        pieces(body, 1000)

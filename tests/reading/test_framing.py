import io
import random

import pytest

from descheduler.kube.incoming import Incoming
from descheduler.kube.protobuf.framing import MAGIC, Items, list_parts

METADATA = b"\x0a\x01m"


def enveloped(content):
    return MAGIC + b"\x0a\x00" + Items.of(content).data + b"\x1a\x00\x22\x00"


def parts_of(body, piece):
    stream = io.BytesIO(body)
    return list(list_parts(Incoming(lambda most: stream.read(piece()))))


@pytest.mark.parametrize("longest_piece", [1, 9, 300, 50_000])
def test_items_come_whole_and_in_order_however_the_bytes_arrive(longest_piece):
    rng = random.Random(longest_piece)
    items = [rng.randbytes(size) for size in rng.choices([0, 1, 127, 128, 300, 16_383, 16_384], k=40)]
    body = enveloped(METADATA + b"".join(Items.of(item).data for item in items))
    metadata, *runs = parts_of(body, lambda: rng.randint(1, longest_piece))
    assert metadata == b"m"
    assert [item for run in runs for item in run] == items


def test_items_that_have_arrived_come_together_and_stop_at_the_metadata():
    body = enveloped(Items.of(b"a").data + Items.of(b"b").data + METADATA + Items.of(b"c").data)
    first, metadata, last = parts_of(body, lambda: len(body))
    assert (list(first), metadata, list(last)) == ([b"a", b"b"], b"m", [b"c"])


def test_a_length_is_read_as_far_as_protobuf_would_read_it():
    (run,) = parts_of(enveloped(b"\x12\x81\x80\x80\x80\x00a"), lambda: 99)
    assert list(run) == [b"a"]
    with pytest.raises(ValueError, match="length has no end"):
        parts_of(enveloped(b"\x12\x81\x80\x80\x80\x80\x00a"), lambda: 99)


def test_an_item_with_a_padded_tag_is_not_lost():
    (run,) = parts_of(enveloped(b"\x92\x00\x01a"), lambda: 99)
    assert list(run) == [b"a"]

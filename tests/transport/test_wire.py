import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, plan_of

from ldpnet.agents.group import Group
from ldpnet.transport.mailbox import Mailbox
from ldpnet.transport.wire import MalformedFrame, decode, encode, pack_part


@pytest.mark.parametrize(
    ("integers", "width"),
    [([-128, 127], 1), ([128], 2), ([-129], 2), ([-128, 128], 2), ([-32768], 2), ([32768], 4), ([2**31], 8)],
)
def test_narrowest_type_that_fits(integers, width):
    (part,) = decode(encode(3, 9, [pack_part(0, 0.5, np.array(integers, float))])).parts
    assert (part.numbers.itemsize, part.numbers.tolist()) == (width, integers)


def test_never_wraps():
    with pytest.raises(OverflowError):
        pack_part(0, 1.0, np.array([2.0**63]))


def test_frame_is_plain_msgpack():
    frame = encode(3, 9, [pack_part(1, 0.5, np.array([1.0, -2.0]))])
    assert msgpack.unpackb(frame) == [1, 3, 9, [[1, 1, 0.5, b"\x01\xfe"]]]


PLAN = plan_of(SMALL).agents[1]
GOOD = [1, 0, 0, [[0, 1, 0.5, b"\x02\x04"]]]
NAN = np.array([np.nan, 0]).tobytes()


@pytest.mark.parametrize(
    "frame",
    [
        [2, *GOOD[1:]],
        [1, 3, *GOOD[2:]],
        [1, 0, -1, GOOD[3]],
        [1, 0, 10**6, GOOD[3]],
        [1, [0], 0, GOOD[3]],
        [1, 0, 0, [[7, 1, 0.5, b"ab"]]],
        [1, 0, 0, [[0, 3, 0.5, b"ab"]]],
        [1, 0, 0, [[0, 1, 0.5, b"abc"]]],
        [1, 0, 0, [[0, 1, float("inf"), b"ab"]]],
        [1, 0, 0, [[0, 0, None, NAN]]],
        {"a": 1},
    ],
)
def test_malformed_frames_are_counted_and_leave_no_mark(frame):
    group = Group([PLAN])
    mailbox = Mailbox(group)
    mailbox.accept(msgpack.packb(frame))
    assert (mailbox.malformed[0], mailbox.is_complete()) == (1, False)
    mailbox.accept(msgpack.packb(GOOD))
    mailbox.accept(msgpack.packb(GOOD))
    assert mailbox.malformed[0] == 2
    group.release()
    mailbox.deliver()
    group.stage[0].mix_into(mixed := {})
    assert mixed["theta"].tolist() == [[0.5, 1]]


@given(st.binary(max_size=40))
def test_random_bytes_are_dropped(data):
    mailbox = Mailbox(Group([PLAN]))
    mailbox.accept(data)
    assert mailbox.malformed[0] == 1


@pytest.mark.parametrize("count", [16, 200, 5000])
@pytest.mark.parametrize(("spread", "share"), [(0.1, 1), (2, 1), (60, 1), (9000, 0.05), (1e11, 1)])
def test_packed_integers_come_back_and_damage_is_only_malformed(count, spread, share):
    rng = np.random.default_rng(count)
    integers = (rng.normal(0, spread, count) * (rng.random(count) < share)).round()
    frame = encode(3, 9, [pack_part(0, 0.5, integers, packed=True)])
    assert decode(frame).parts[0].numbers.tolist() == integers.tolist()
    assert len(frame) <= len(encode(3, 9, [pack_part(0, 0.5, integers)]))
    for place in range(min(60, len(frame))):
        with contextlib.suppress(MalformedFrame):
            decode(frame[:place] + bytes([frame[place] ^ 0x55]) + frame[place + 1 :])


@pytest.mark.parametrize("count", [1000, 100_000])
def test_packing_comes_close_to_the_entropy(count):
    integers = np.random.default_rng(0).normal(0, 3, count).round()
    entropy = np.log2(3 * np.sqrt(2 * np.pi * np.e))
    assert 8 * len(pack_part(0, 0.5, integers, packed=True)[3]) / count < entropy + 0.3

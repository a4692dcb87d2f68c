"""An untraced inline run makes no frames, and must count the very bytes that they would have."""

import json

import numpy as np
import pytest
from support import FIVE, SMALL, invoke, trace_bytes

import ldpnet
from ldpnet.runtime.loop import RoundLoop
from ldpnet.transport.outbox import Outbox

BASE = SMALL | {"rounds": 12, "algorithm": {"step": 0.1}, "runtime": {"engine": "inline"}}
STAR = {"topology": {"kind": "star", "agents": 3}}
RING = {"topology": {"kind": "ring", "agents": 3}}


def grid(initial, decay=0):
    return {"mechanism": {"kind": "rounding", "grid": {"initial": initial, "decay": decay}}}


def wide(dimension):
    return RING | {
        "rounds": 3,
        "data": {"name": "sensors", "dimension": dimension, "stream": {"per_round": 1}},
    }


CASES = {
    "a channel that closes, and rounds past one byte": {"algorithm": SMALL["algorithm"], "rounds": 270},
    "widths from 1 to 8": grid(0.1, 4) | {"rounds": 140},
    "exact floats": {"mechanism": "none"},
    "two graphs": {
        "topology": {"theta": {"edges": FIVE}, "psi": {"edges": [[1, 0], [2, 0], [3, 2], [4, 3]]}}
    },
    "agents past one byte": {"topology": {"kind": "ring", "agents": 130}, "rounds": 2},
    "payloads around 256 bytes": wide(128) | grid(1e-3),
    "payloads around 65,536 bytes": wide(16_384) | grid(1e-6) | {"monitor": {"gap": False}},
    "faults": {"faults": {"loss": 0.3, "duplicate": 0.3, "stragglers": 0.3}},
    "switching": {
        "topology": {"kind": "switching", "graphs": [{"edges": FIVE}, {"kind": "ring", "agents": 5}]}
    },
    "budget": {"mechanism": {"kind": "gaussian", "noise": 0.5, "budget": 0.028}},
    "nothing to send": {"algorithm": "alone"},
    "fedavg": STAR | {"algorithm": {"kind": "fedavg", "step": 0.1}} | grid(1e-3),
    "fedchain": STAR | {"algorithm": {"kind": "fedchain", "switch": 5, "step": 0.1}},
    "push_sum": {"algorithm": {"kind": "push_sum", "step": 0.1}},
    "choco": STAR | {"algorithm": {"kind": "choco", "step": 0.1}, "mechanism": "qsgd", "wire": "plain"},
}


def counted(monkeypatch, config, **arguments):
    with monkeypatch.context() as patched:
        patched.setattr(Outbox, "frames", lambda *_: pytest.fail("it made frames"))
        return ldpnet.run(config, **arguments)


@pytest.mark.parametrize("case", CASES)
def test_counted_and_batched_bytes_are_those_of_real_frames(tmp_path, monkeypatch, case):
    config = BASE | CASES[case]
    metered, batched = counted(monkeypatch, config), ldpnet.run(config, out=tmp_path / "batched")
    monkeypatch.setattr(RoundLoop, "_unframed_traffic", lambda loop: loop.outbox)
    framed = ldpnet.run(config, out=tmp_path / "framed")
    assert trace_bytes(batched.folder) == trace_bytes(framed.folder)
    assert batched.metrics["bytes_sent"].tolist() == framed.metrics["bytes_sent"].tolist()
    assert metered.metrics["bytes_sent"].tolist() == framed.metrics["bytes_sent"].tolist()
    assert metered.summary["bits_per_coordinate"] == framed.summary["bits_per_coordinate"]


@pytest.mark.parametrize(
    ("integer", "width"),
    [(127, 1), (128, 2), (-128, 1), (-129, 2), (2**15, 4), (-(2**15), 2), (2**31, 8), (-(2**31), 4)],
)
def test_the_edges_of_each_width(tmp_path, monkeypatch, integer, width):
    """A full step puts θ on the record. A frame has 5 bytes, and its part 14 besides the integer."""
    config = {"topology": {"edges": [[0, 1], [1, 0]]}, "model": "mean", "rounds": 2} | grid(1)
    arguments = {
        "data": [[[float(integer)]]] * 2,
        "algorithm": {"kind": "dsgd", "step": 1},
        "engine": "inline",
    }
    sent = counted(monkeypatch, config, **arguments).metrics["bytes_sent"][:, 0]
    assert np.diff(sent).tolist() == [19 + 1, 19 + width]
    ldpnet.run(config, out=tmp_path, **arguments)
    last = json.loads(invoke("replay", tmp_path, "--json").stdout.splitlines()[-1])
    assert (last["bytes"], last["channels"]["theta"]["values"]) == (19 + width, [integer])


def test_the_count_goes_on_after_resuming(tmp_path):
    ldpnet.run(BASE, rounds=120, trace="none", out=tmp_path / "cut")
    whole = ldpnet.run(BASE, rounds=140, out=tmp_path / "whole").metrics["bytes_sent"][-1]
    assert ldpnet.resume(tmp_path / "cut", rounds=140).metrics["bytes_sent"][-1].tolist() == whole.tolist()

"""Real TCP connections, really cut. The inline engine, which has none, gives the right ending."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from flaky_network import flaky_environment
from support import SMALL, Launched, assert_delta_covers_the_trace, plan_of, trace_bytes

import ldpnet
from ldpnet.agents.group import Group
from ldpnet.runtime.engines.health import Vitals
from ldpnet.runtime.engines.repairs import Repairs
from ldpnet.transport.mailbox import Mailbox
from ldpnet.transport.wire import encode, pack_part

TCP = {"transport": "tcp"}
PLAIN = SMALL | {"rounds": 300, "runtime": TCP}
HOSTILE = SMALL | {
    "topology": {"kind": "star", "agents": 4},
    "mechanism": {"kind": "static", "grid": 0.01},
    "algorithm": {"kind": "rsa", "step": 0.1, "penalty": 0.5},
    "byzantine": {"agents": [3], "behaviour": "garbage"},
    "runtime": TCP,
}
CASES = {
    "cut again and again": (PLAIN, {"after": (1000, 4000), "times": 3}),
    "under CURVE": (PLAIN | {"runtime": TCP | {"curve": "always"}}, {"after": (1000, 6000), "times": 2}),
    "in the handshake": (PLAIN | {"runtime": TCP | {"curve": "always"}}, {"after": (1, 500), "times": 5}),
    "gone silent": (PLAIN, {"after": (1000, 4000), "times": 1, "silent": True}),
    "with restarts allowed": (
        PLAIN | {"runtime": TCP | {"on_crash": "restart"}},
        {"after": (999, 4000), "times": 2},
    ),
    "beside a hostile agent": (HOSTILE, {"after": (500, 1500), "times": 2}),
    "the only report": (
        SMALL | {"rounds": 3, "runtime": TCP | {"checkpoint_every": 100}},
        {"after": (200, 200), "times": 2, "links": ["reports"]},
    ),
}


def ending(folder):
    summary = json.loads((folder / "summary.json").read_text())
    agents = [(agent["delta"], agent["rounds_released"]) for agent in summary["agents"]]
    thetas = json.loads((folder / "private/model.json").read_text())["agents"]
    return summary["status"], summary["malformed_frames"], agents, thetas, trace_bytes(folder)


@pytest.mark.parametrize("case", CASES)
def test_dropped_connections_change_nothing(tmp_path, case):
    config, how = CASES[case]
    with Launched(tmp_path, config, env=flaky_environment(tmp_path, **how)) as run:
        status, errors, _ = run.finish()
    assert status == 0, errors
    assert len((tmp_path / "broken").read_text().split()) >= 5
    clean = ldpnet.run(config, engine="inline", out=tmp_path / "clean").folder
    assert ending(run.out) == ending(clean)
    metrics = (pd.read_csv(f / "metrics.csv")[["round", "delta", "bytes_sent"]] for f in (run.out, clean))
    pd.testing.assert_frame_equal(*metrics, rtol=1e-9)


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("frames", r"agent \d stalled .*: no frame came from agent \d"),
        ("reports", r"agent \d .* not reach the monitor"),
    ],
)
def test_a_link_that_stays_down_ends_the_run_with_a_name(tmp_path, link, message):
    environment = flaky_environment(tmp_path, after=(100, 100), times=10**6, links=[link])
    with Launched(tmp_path, PLAIN, env=environment) as run:
        status, errors, summary = run.finish()
    assert (status, summary["status"], summary["resumable"]) == (1, "failed", True)
    assert re.search(message, errors)
    assert summary["diagnosis"]["cause"] == "unheard"
    assert_delta_covers_the_trace(run.out)
    assert ending(ldpnet.resume(run.out).folder) == ending(
        ldpnet.run(PLAIN, engine="inline", out=tmp_path / "clean").folder
    )


def test_a_hostile_frame_counts_once_and_in_its_own_round():
    """A checkpoint that counted it on arrival would have it counted again after resuming."""
    hub = Group([plan_of(HOSTILE).agents[0]])
    mailbox, counts = Mailbox(hub), []
    mailbox.expects_repeats = True
    early = encode(3, 1, [pack_part(0, None, np.full(2, np.nan))])
    for _ in range(3):
        hub.release()
        mailbox.accept(early)
        mailbox.deliver()
        hub.advance()
        counts.append(hub.counters["malformed"].item())
    assert counts == [0, 1, 1]


def seconds_of_requests(sender, receiver, monitor):
    repairs, moments = Repairs(slack=1), []
    for now in range(15):
        sender.heard_at = receiver.heard_at = monitor.heard_at = now
        moments += [now for _ in repairs.due([sender, receiver], monitor, now)]
    return moments


@pytest.mark.parametrize(
    ("sent", "phase", "expected"), [(7, "waiting", [1, 3, 6, 11]), (6, "waiting", []), (7, "computing", [1])]
)
def test_only_a_frame_that_was_sent_is_asked_for_and_ever_more_rarely(sent, phase, expected):
    sender, receiver = Vitals("a", 0, 7, phase, exchange=sent), Vitals("b", 0, 7, "waiting", [0], exchange=7)
    assert seconds_of_requests(sender, receiver, Vitals("monitor", 0)) == expected


@pytest.mark.parametrize(("phase", "expected"), [("waiting", [1, 3, 6, 11]), ("computing", [])])
def test_reports_that_wait_for_a_busy_monitor_are_not_lost(phase, expected):
    sender = Vitals("a", 0, phase="finished", reports=3, reports_received=2)
    assert seconds_of_requests(sender, Vitals("b", 0), Vitals("monitor", 0, phase=phase)) == expected

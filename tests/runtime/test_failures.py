"""Real processes, really killed."""

import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest
import zmq
from support import (
    FIVE,
    SMALL,
    Launched,
    assert_delta_covers_the_trace,
    eventually,
    invoke,
    traced_rounds,
)

import ldpnet
from ldpnet.runtime.engines.health import Vitals, deadlock
from ldpnet.transport.trace import TraceReader

LONG = SMALL | {"rounds": 400_000, "monitor": {"every": 20}, "runtime": {"stall_timeout": 3}}
MEDIUM = LONG | {"rounds": 4000}


@pytest.mark.parametrize(("sent", "verb"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stalled")])
def test_a_lost_agent_is_named_and_results_stay(tmp_path, sent, verb):
    with Launched(tmp_path, LONG) as run:
        os.kill(run.under_way()["pids"][2], sent)
        status, errors, summary = run.finish()
    assert (status, summary["status"], summary["failed_agent"]) == (1, "failed", 2)
    assert re.search(rf"agent 2 {verb} in round {traced_rounds(run.out)[2] - 1}:", errors)
    assert summary["rounds"] > 0
    found, cause = summary["diagnosis"], "killed" if verb == "died" else "frozen"
    assert (found["cause"], found["agent"], found["round"]) == (cause, 2, summary["failed_round"])
    assert ldpnet.verify(run.out).ok
    assert_delta_covers_the_trace(run.out)
    run.assert_nothing_left()


def test_without_a_trace_a_dead_agent_is_charged_for_all_it_may_have_sent(tmp_path):
    with Launched(tmp_path, LONG | {"trace": "none"}) as run:
        os.kill(run.under_way()["pids"][1], signal.SIGKILL)
        released = [agent["rounds_released"] for agent in run.finish()[2]["agents"]]
    assert released[1] == released[0] + 1


@pytest.mark.parametrize("victim", ["monitor", "supervisor"])
def test_a_dead_monitor_or_supervisor_still_leaves_a_summary(tmp_path, victim):
    with Launched(tmp_path, LONG) as run:
        os.kill(run.under_way()[f"{victim}_pid"], signal.SIGKILL)
        status, errors, summary = run.finish()
    assert (status, summary["status"]) == (1, "failed")
    assert victim in errors
    run.assert_nothing_left()
    assert_delta_covers_the_trace(run.out)


@pytest.mark.parametrize(
    ("sent", "runtime"),
    [
        (signal.SIGINT, {}),
        (signal.SIGTERM, {"start_method": "spawn", "transport": "tcp"}),
        (signal.SIGKILL, {}),
        (signal.SIGINT, {"engine": "inline"}),
    ],
)
def test_ending_the_launcher_ends_everyone_at_one_round(tmp_path, sent, runtime):
    with Launched(tmp_path, LONG | {"runtime": runtime}) as run:
        run.under_way()
        run.process.send_signal(sent)
        eventually((run.out / "summary.json").exists)
        status, errors, summary = run.finish()
    expected = (-9, "") if sent == signal.SIGKILL else (130, f"To go on: ldpnet resume {run.out}\n")
    assert (status, errors, summary["status"]) == (*expected, "interrupted")
    assert traced_rounds(run.out) == [summary["rounds"]] * 5
    assert_delta_covers_the_trace(run.out)
    if "engine" not in runtime:
        run.assert_nothing_left()


def test_a_suspended_launcher_and_a_closed_stdout_are_no_failure(tmp_path):
    with Launched(tmp_path, MEDIUM, stdout=subprocess.PIPE) as run:
        run.under_way()
        run.process.stdout.close()
        run.process.send_signal(signal.SIGSTOP)
        watched = invoke("watch", run.out)
        run.process.send_signal(signal.SIGCONT)
        status, errors, summary = run.finish()
    assert (status, errors, summary["status"]) == (0, "", "complete")
    assert "round 4000/4000" in watched.stdout


def test_watch_notices_a_run_that_is_gone(tmp_path):
    with Launched(tmp_path, LONG, "--engine", "inline") as run:
        run.under_way()
    watched = invoke("watch", run.out)
    assert (watched.exit_code, "was killed" in watched.stderr) == (1, True)


def test_malformed_frames_change_nothing(tmp_path):
    with Launched(tmp_path, LONG) as run, zmq.Context() as context, context.socket(zmq.PUSH) as push:
        started = run.under_way()
        push.setsockopt(zmq.LINGER, 0)
        push.connect(started["addresses"][3])
        for junk in (b"", b"\xc1", b"\x94\x01\x02\x03\x04"):
            push.send(junk)
        eventually(lambda: "dropped a malformed frame" in (run.out / "log.jsonl").read_text())
        run.process.terminate()
        summary = run.finish()[2]
    assert (summary["status"], summary["malformed_frames"]) == ("interrupted", 3)
    clean = ldpnet.run(LONG, rounds=summary["rounds"], engine="inline", out=tmp_path / "clean").folder
    for name in os.listdir(clean / "trace"):
        assert list(TraceReader(run.out / "trace" / name)) == list(TraceReader(clean / "trace" / name))


def run_with_trouble(trouble, **arguments):
    """Agent 3's gradient does `trouble` in round 5."""
    calls = []

    def gradient(theta, x, y):
        calls.extend([1] * bool(x[0, 0] == 3))
        return theta - x[0] + (trouble() if x[0, 0] == 3 and len(calls) == 6 else 0)

    data = [np.full((1, 1), agent) for agent in range(5)]
    model = ldpnet.custom_model(gradient=gradient)
    return ldpnet.run(graph=FIVE, data=data, model=model, step=0.1, rounds=20, **arguments)


@pytest.mark.parametrize("engine", ["processes", "inline"])
@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        (lambda: np.nan, "round 5: θ became NaN"),
        (lambda: 1e30, "round 6: overflow"),
        (lambda: 1 / 0, "round 5: its gradient raised ZeroDivisionError"),
    ],
    ids=["nan", "overflow", "exception"],
)
def test_bad_numbers_name_agent_and_round(engine, trouble, expected):
    with pytest.raises(ldpnet.RunError, match=f"agent 3 failed in {expected}") as failure:
        run_with_trouble(trouble, engine=engine)
    assert failure.value.result.rounds[-1] >= 5
    found = failure.value.result.summary["diagnosis"]
    assert (found["agent"], found["cause"]) == (3, "exception" if "raised" in expected else "unknown")


def hold_the_interpreter():
    began = time.monotonic()
    size = 10**7
    while time.monotonic() - began < 5:
        sum(range(size := 2 * size))  # One call, during which no heartbeat can be sent.
    return 0


@pytest.mark.parametrize(
    "slowness", [lambda: time.sleep(5) or 0, hold_the_interpreter], ids=["sleep", "busy"]
)
def test_a_slow_gradient_is_no_failure(slowness):
    assert run_with_trouble(slowness, runtime={"stall_timeout": 2}).status == "complete"


def test_a_gradient_that_hangs_meets_the_round_timeout():
    with pytest.raises(ldpnet.RunError, match=r"agent 3 stalled in round 5: .*round_timeout") as failure:
        run_with_trouble(lambda: time.sleep(600), runtime={"round_timeout": 2})
    assert failure.value.result.summary["diagnosis"]["key"] == "runtime.round_timeout"


def test_a_lost_frame_is_told_from_waiting_on_a_slow_agent():
    agents = [Vitals("a", 0, 8, "waiting", [1], heard_at=20), Vitals("b", 0, 7, "waiting", [0], heard_at=20)]
    assert deadlock(agents, 20, 5) == (1, "no frame came from a")
    agents[1].phase = "computing"
    assert deadlock(agents, 20, 5) is None

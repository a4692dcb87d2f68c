"""A run that is copied to another processor, where floats round otherwise in their last bits."""

import json
import os
import shutil
import subprocess
import sys

import msgpack
import numpy as np
import pytest
from support import ROOT, SMALL, invoke, trace_bytes

import ldpnet
from ldpnet.planning import provenance
from ldpnet.transport.trace import TraceReader, TraceWriter

SECURE = SMALL | {"rounds": 12, "secure": True, "runtime": {"engine": "inline"}}
THETA, Z = 0, 2


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/run-format-1", tmp_path / "run")


@pytest.fixture
def fresh(tmp_path):
    """Made on this processor, so that every difference is one that a test has put in."""
    return ldpnet.run(SMALL, rounds=8, out=tmp_path / "run", engine="inline").folder


def rounds_in(folder):
    return [list(TraceReader(path)) for path in sorted((folder / "trace").iterdir())]


def rewrite(folder, agent, change):
    path = folder / f"trace/agent-{agent:05d}.trace"
    reader = TraceReader(path)
    rounds = change(list(reader))
    path.unlink()
    writer = TraceWriter(path, reader.header)
    for frames in rounds:
        writer.append(frames)
    writer.close()


def alter(folder, channel, grid=lambda grid: grid, payload=lambda payload: payload):
    """In what agent 3 sent in round 4."""

    def change(rounds):
        *head, parts = msgpack.unpackb(rounds[4][0])
        number, width, spacing, numbers = parts[channel]
        parts[channel] = number, width, grid(spacing), payload(numbers)
        rounds[4] = [msgpack.packb([*head, parts])]
        return rounds

    rewrite(folder, 3, change)


def one_ulp(value):
    return np.nextafter(value, np.inf).tolist()


def forget_ending(folder):
    for name in ("summary.json", "private/checkpoint.records"):
        (folder / name).unlink(missing_ok=True)


def test_the_stored_run_verifies_and_resumes_without_avx512(stored):
    before = rounds_in(stored)
    script = (
        "import sys, ldpnet; assert ldpnet.verify(sys.argv[1]).ok;"
        "ldpnet.resume(sys.argv[1], rounds=12, engine='inline'); print(ldpnet.verify(sys.argv[1]).messages)"
    )
    plain = os.environ | {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
    done = subprocess.run([sys.executable, "-c", script, stored], env=plain, capture_output=True, text=True)
    assert done.stdout.split() == ["60"], done.stderr
    assert [rounds[:8] for rounds in rounds_in(stored)] == before
    assert ldpnet.verify(stored).messages == 60


def test_the_stored_run_verifies_and_resumes_with_a_nudged_grid(stored):
    alter(stored, THETA, grid=lambda grid: one_ulp(one_ulp(one_ulp(grid))))
    assert ldpnet.verify(stored).last_bits >= 1
    assert ldpnet.resume(stored, rounds=12, engine="inline").status == "complete"
    assert ldpnet.verify(stored).messages == 60


@pytest.mark.parametrize(
    "change",
    [
        {"channel": THETA, "grid": one_ulp},
        {"channel": Z, "payload": lambda z: (np.frombuffer(z) * (1 + 2.0**-52)).tobytes()},
    ],
    ids=["grid", "exact value"],
)
def test_last_bits_are_reported_as_such(fresh, change):
    assert ldpnet.verify(fresh).last_bits == 0
    assert "last bits" not in invoke("replay", fresh, "--verify").stdout
    alter(fresh, **change)
    verdict, output = ldpnet.verify(fresh), invoke("replay", fresh, "--verify")
    assert (verdict.ok, verdict.messages, output.exit_code) == (True, 40, 0)
    # An exact value goes on into what the neighbours send.
    assert verdict.last_bits == 1 if "grid" in change else verdict.last_bits >= 1
    assert f"In {verdict.last_bits} of them a float differs in its last bits" in output.stdout


@pytest.mark.parametrize(
    "change",
    [
        {"channel": THETA, "payload": lambda integers: bytes([integers[0] ^ 1]) + integers[1:]},
        {"channel": THETA, "grid": lambda grid: grid * (1 + 1e-10)},
        {"channel": Z, "payload": lambda z: (np.frombuffer(z) + 1e-9).tobytes()},
    ],
    ids=["integer", "grid", "exact value"],
)
def test_any_larger_change_neither_verifies_nor_resumes(fresh, change):
    alter(fresh, **change)
    verdict, before = ldpnet.verify(fresh), rounds_in(fresh)
    assert (verdict.ok, verdict.agent, verdict.round) == (False, 3, 4)
    forget_ending(fresh)
    with pytest.raises(ldpnet.RunError, match="differs from the one sent before"):
        ldpnet.resume(fresh)
    assert rounds_in(fresh) == before


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_a_traced_round_is_sent_again_as_it_was_recorded(fresh, engine):
    """Agent 4 hears only agent 3, with weight 1/2, so its next θ shows which grid went out."""
    settings = {"rounds": 8, "engine": "inline", "history": True, "settings": {"monitor.every": 1}}
    first = ldpnet.run(SMALL, grid=0.01, out=fresh.with_name("fine"), **settings)
    alter(first.folder, THETA, grid=lambda grid: grid * (1 + 5e-13))
    before = trace_bytes(first.folder)
    forget_ending(first.folder)
    moved = ldpnet.resume(first.folder, engine=engine).theta_history - first.theta_history
    assert trace_bytes(first.folder) == before
    assert not moved[:5].any()
    sent = np.frombuffer(msgpack.unpackb(rounds_in(first.folder)[3][4][0])[3][THETA][3], np.int8) * 0.01
    assert sent.any()
    assert moved[5, 4] == pytest.approx(sent * 5e-13 / 2, rel=0.05, abs=0)


def move(monkeypatch):
    monkeypatch.setattr(provenance, "processor", lambda: "abacus")


def test_untraced_secure_rounds_are_repeated_only_on_their_own_processor(tmp_path, monkeypatch):
    first = ldpnet.run(SECURE, trace="none", out=tmp_path)
    forget_ending(tmp_path)
    assert ldpnet.resume(tmp_path).theta.tolist() == first.theta.tolist()
    forget_ending(tmp_path)
    move(monkeypatch)
    output = invoke("resume", tmp_path)
    assert (output.exit_code, "this processor may round otherwise" in output.stderr) == (2, True)
    assert json.loads((tmp_path / "run.json").read_text())["processor"] != "abacus"


@pytest.mark.parametrize("settings", [{"trace": "full"}, {"trace": "none", "secure": False}])
def test_a_traced_or_seeded_run_may_move(tmp_path, monkeypatch, settings):
    first = ldpnet.run(SECURE | settings, out=tmp_path)
    forget_ending(tmp_path)
    move(monkeypatch)
    assert ldpnet.resume(tmp_path).theta.tolist() == first.theta.tolist()


def test_extending_elsewhere_does_not_make_the_earlier_rounds_repeatable_there(tmp_path, monkeypatch):
    ldpnet.run(SECURE, trace="none", out=tmp_path)
    move(monkeypatch)
    ldpnet.resume(tmp_path, rounds=14)
    checkpoint = (tmp_path / "private/checkpoint.records").read_bytes()
    longer = ldpnet.resume(tmp_path, rounds=16)
    forget_ending(tmp_path)
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(tmp_path)
    (tmp_path / "private/checkpoint.records").write_bytes(checkpoint)
    assert ldpnet.resume(tmp_path).theta.tolist() == longer.theta.tolist()


def test_a_trace_that_lost_rounds_in_the_copy_is_no_trace_of_them(tmp_path, monkeypatch):
    ldpnet.run(SECURE, out=tmp_path)
    rewrite(tmp_path, 3, lambda rounds: rounds[:5])
    move(monkeypatch)
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(tmp_path, rounds=14)

import json
import shutil

import numpy as np
import pytest
from support import ROOT, SMALL, invoke

import ldpnet
from ldpnet.transport.trace import TraceReader, TraceWriter

SEED = 987_654_321


@pytest.fixture
def result(tmp_path):
    return ldpnet.run(SMALL, seed=SEED, out=tmp_path / "run", engine="inline", history=True)


def dumped(*arguments):
    return [json.loads(line) for line in invoke("replay", "--json", *arguments).stdout.splitlines()]


def test_dump_holds_each_broadcast_once_and_next_to_the_true_state(result):
    messages = dumped(result.folder)
    assert len(messages) == 5 * 60
    assert {(m["sender"], r) for m in messages for r in m["receivers"]} == set(
        map(tuple, SMALL["topology"]["edges"])
    )
    for message in messages:
        for name, truth in (("theta", result.theta_history), ("psi", result.psi_history)):
            part = message["channels"][name]
            assert part["grid"] == pytest.approx(2 / (message["round"] + 1) ** 0.6)
            assert (
                np.abs(part["values"] - truth[message["round"], message["sender"]] / part["grid"]).max() < 1
            )
    sent = sum(m["bytes"] * len(m["receivers"]) for m in messages)
    assert sent == result.metrics["bytes_sent"][-1].sum()


def test_a_replay_says_how_the_run_ended(tmp_path):
    with pytest.raises(ldpnet.RunError) as failure:
        ldpnet.run(SMALL, algorithm={"step": 1e6, "allow_unstable": True}, engine="inline", out=tmp_path)
    assert f"This run failed: {failure.value}" in invoke("replay", tmp_path, "--speed", 0).stderr


def test_filters(result):
    edge = dumped(result.folder, "--edge", "0:2", "--from", 10, "--until", 12)
    assert [(m["round"], m["sender"], m["receivers"]) for m in edge] == [(10, 0, [2]), (11, 0, [2])]
    agent = dumped(result.folder, "--agent", 1, "--until", 1)
    assert [(m["sender"], m["receivers"]) for m in agent] == [(0, [1]), (1, [2])]
    for bad in (["--agent", 9], ["--edge", "2:0"], ["--from", 60]):
        assert invoke("replay", result.folder, *bad).exit_code == 2


def test_a_trace_alone_plays_and_holds_no_seed(result, tmp_path):
    copy = shutil.copytree(result.folder / "trace", tmp_path / "copy")
    shutil.rmtree(result.folder)
    for path in (copy, copy / "agent-00002.trace"):
        assert "round 60/60" in invoke("replay", path, "--speed", 0).stdout
    assert str(SEED) not in repr(TraceReader(copy / "agent-00000.trace").header)
    assert invoke("replay", copy, "--verify").exit_code == 2


def test_verify_names_the_first_forged_message(result):
    assert invoke("replay", result.folder, "--verify").exit_code == 0
    path = result.folder / "trace/agent-00003.trace"
    reader = TraceReader(path)
    rounds = list(reader)
    rounds[57][0] = rounds[57][0][:-1] + bytes([rounds[57][0][-1] ^ 1])
    path.unlink()
    writer = TraceWriter(path, reader.header)
    for frames in rounds:
        writer.append(frames)
    writer.close()
    verified = invoke("replay", result.folder, "--verify")
    assert verified.exit_code == 1
    assert "agent 3, round 57" in verified.stderr


def test_verify_tells_a_cut_file_from_a_damaged_one(result):
    path = result.folder / "trace/agent-00001.trace"
    whole = path.read_bytes()
    path.write_bytes(whole[:-500])
    verdict = ldpnet.verify(result.folder)
    assert (verdict.ok, verdict.agent, "agent-00001.trace is cut short" in verdict.problem) == (
        False,
        1,
        True,
    )
    (result.folder / "summary.json").unlink()  # As after a kill.
    verdict = ldpnet.verify(result.folder)
    assert (verdict.ok, "cut short" in verdict.notes[0]) == (True, True)
    path.write_bytes(whole[:-30] + b"!" + whole[-29:])
    verdict = ldpnet.verify(result.folder)
    assert (verdict.ok, verdict.agent, verdict.round) == (False, 1, 59)


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/fixtures").glob("run-format-*")), ids=lambda p: p.name
)
def test_stored_formats_open_whole(folder):
    stored = ldpnet.load(folder)
    assert (stored.theta.shape, stored.rounds[-1]) == ((5, 2), 8)
    assert stored.delta == pytest.approx(stored.metrics["delta"][-1])
    assert len(dumped(folder)) == 40
    assert invoke("watch", folder).exit_code == 0
    assert ldpnet.verify(folder).messages == 40

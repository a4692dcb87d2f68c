import json
import shutil

import numpy as np
import pytest
from support import FIVE, ROOT, SMALL, invoke

import ldpnet
from ldpnet.store import traces
from ldpnet.transport.records import MAGIC, RecordReader, records
from ldpnet.transport.wire import decode, encode, pack_part

BASE = SMALL | {"runtime": {"engine": "inline"}, "algorithm": {"step": 0.2, "eigenvector": "exact"}}
WIDE = {"data.dimension": 40, "mechanism.grid": 0.5}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    made = {}

    def folder(settings=None, again=0):
        if (key := json.dumps([settings, again])) not in made:
            made[key] = ldpnet.run(BASE, settings=settings, out=tmp_path_factory.mktemp("run")).folder
        return made[key]

    return folder


def diff(a, b, status):
    done = invoke("diff", a, b, "--json")
    assert done.exit_code == status, done.output
    assert invoke("diff", a, b).exit_code == status
    return json.loads(done.stdout)


def place(found):
    return [found["first"][key] for key in ("what", "round", "sender", "receivers")]


def rewrite(path, change):
    stored = list(RecordReader(path))
    change(stored)
    path.write_bytes(MAGIC + records(stored))


@pytest.mark.parametrize(
    ("both", "change"),
    [
        ({}, {"runtime.engine": "processes"}),
        (WIDE, {"wire": "packed"}),
        (WIDE | {"byzantine": {"agents": 1, "behaviour": "garbage"}}, {"wire": "packed"}),
    ],
)
def test_engine_and_packing_change_no_message(run, both, change):
    a, b = run(both), run(both | change)
    found = diff(a, b, 0)
    assert (found["same"], found["agents"], found["rounds"]) == (True, 5, 60)
    assert [(own["key"], own["kind"]) for own in found["settings"]] == [(*change, "incidental")]
    one, other = (folder / "trace/agent-00001.trace" for folder in (a, b))
    assert (one.read_bytes() != other.read_bytes()) == ("wire" in change)
    assert diff(one, other, 0)["agents"] == 1


def test_one_changed_integer_is_found_behind_equal_bytes(run, tmp_path):
    a, planted = run(WIDE | {"rounds": 900, "data.stream.per_round": 1}) / "trace", {}
    shutil.copytree(a, tmp_path / "b")
    assert (a / "agent-00002.trace").stat().st_size > 100_000

    def bump(stored):
        theta, psi = decode(stored[1 + 800][1][0]).parts
        planted["integer"], planted["grid"] = int(theta.numbers[17]), theta.grid
        changed = theta.numbers + 3 * (np.arange(40) == 17)
        parts = [pack_part(0, theta.grid, changed), pack_part(1, psi.grid, psi.numbers)]
        stored[1 + 800][1][0] = encode(2, 800, parts)

    rewrite(tmp_path / "b/agent-00002.trace", bump)
    found = diff(a, tmp_path / "b", 1)
    first = found["first"]
    assert place(found) == ["value", 800, 2, [3]]
    assert (first["channel"], first["coordinate"], first["differing"]) == ("theta", 17, 1)
    assert first["a"] == planted | {"value": planted["integer"] * planted["grid"]}
    assert first["b"]["integer"] == planted["integer"] + 3
    assert found["reached"] == [{"agent": 2, "round": 800}]
    assert [own["largest"] for own in found["sent"][:2]] == [pytest.approx(3 * planted["grid"]), 0]


def test_equal_traces_are_not_decoded(run, monkeypatch):
    a, b = run(), run(again=1)
    monkeypatch.setattr(traces, "decode", lambda data: pytest.fail("a frame was decoded"))
    assert diff(a, b, 0)["settings"] == []


def test_a_lost_frame_spreads_along_the_edges(run):
    exact = {"mechanism": "none", "monitor": {"every": 1, "history": True}}
    outage = {"faults.outages": [{"edges": [[1, 2]], "start": 20, "stop": 21}]}
    a, b = run(exact), run(exact | outage)
    found = diff(a, b, 1)
    assert place(found) == ["fate", 20, 1, [2]]
    assert (found["first"]["a"], found["first"]["b"]) == ([0], [])
    assert [(own["agent"], own["round"]) for own in found["reached"]] == [
        (2, 21),
        (3, 22),
        (4, 23),
        (0, 24),
        (1, 25),
    ]
    apart = np.linalg.norm(ldpnet.load(a).theta_history - ldpnet.load(b).theta_history, axis=2)
    assert [own["largest"] for own in found["private"]] == pytest.approx(apart.max(axis=1))
    assert [own["mean"] for own in found["sent"]] == pytest.approx(
        [apart[own["round"]].mean() for own in found["sent"]]
    )
    assert (found["sent"][0]["round"], found["sent"][-1]["round"]) == (21, 59)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"rounds": 40}, ["end", 40, 0, [1, 2, 3]]),
        ({"topology.edges": FIVE[:-1]}, ["edge", 0, 0, [3]]),
        ({"topology.edges": [*FIVE, [4, 5], [5, 0]]}, ["agent", 0, 5, []]),
        ({"data.dimension": 3}, ["length", 0, 0, [1, 2, 3]]),
        ({"algorithm": {"kind": "push_pull", "step": 0.2}}, ["channel", 0, 0, [1, 2, 3]]),
        ({"byzantine": {"agents": [0], "behaviour": "garbage"}}, ["malformed", 0, 0, [1, 2, 3]]),
    ],
)
def test_other_kinds_of_difference(run, change, expected):
    assert place(diff(run(), run(change), 1)) == expected
    assert diff(run(change), run(), 1)["first"]["what"] == expected[0]


def test_the_order_of_the_agents_makes_no_difference(tmp_path):
    rows = {"x": np.full((3, 2), 0.25), "y": np.full((3, 2), 0.5)}
    for order in ("xy", "yx"):
        graph = {"edges": [["x", "y"], ["y", "x"]], "agents": list(order)}
        arguments = {"model": "mean", "mechanism": "none", "step": 0.5, "rounds": 3, "engine": "inline"}
        ldpnet.run(topology=graph, data=rows, out=tmp_path / order, **arguments)
    assert [own["apart"] for own in diff(tmp_path / "xy", tmp_path / "yx", 0)["private"]] == [0]


def test_a_star_differs_in_its_second_exchange(run):
    star = {"topology": {"kind": "star", "agents": 3}, "algorithm": {"kind": "fedavg", "step": 0.2}}
    star |= {"mechanism": "none", "rounds": 5}
    found = diff(run(star), run(star | {"seed": 1}), 1)
    assert (found["first"]["round"], found["first"]["exchange"], found["first"]["channel"]) == (
        0,
        1,
        "change",
    )
    assert (found["reached"][-1], found["rounds"]) == ({"agent": 0, "round": 1}, 5)
    assert diff(run(star), run(star | {"algorithm": {"step": 0.2}}), 1)["first"]["what"] == "exchanges"


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm",
    [
        flip,
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes()[:20]),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
        lambda path: rewrite(path, lambda stored: stored.pop()),
        lambda path: rewrite(path, lambda stored: stored.pop(30)),
    ],
)
def test_a_harmed_trace_is_never_the_same_not_even_as_its_copy(run, tmp_path, harm):
    harmed = shutil.copytree(run(), tmp_path / "harmed")
    harm(harmed / "trace/agent-00003.trace")
    for a, b in ((run(), harmed), (harmed / "trace", run()), (harmed / "trace", harmed / "trace")):
        found = diff(a, b, 2)
        assert found["same"] is None
        assert "agent-00003.trace" in found["flaws"][0]
    assert diff(harmed, run({"seed": 1}), 1)["same"] is False


def test_without_a_trace_only_the_settings_are_compared(run, tmp_path):
    untraced = run({"trace": "none"})
    assert diff(untraced, untraced, 2)["same"] is None
    assert [own["key"] for own in diff(run(), untraced, 2)["settings"]] == ["trace"]
    for bad in (tmp_path, tmp_path / "absent", run() / "config.yaml"):
        assert invoke("diff", run(), bad).exit_code == 2


def test_calibrated_settings_are_told_from_chosen_ones_and_no_key_is_shown(run):
    a, b = (run({"secure": True, "mechanism.target_delta": delta}) for delta in (0.2, 0.3))
    assert {own["key"]: own["kind"] for own in diff(a, b, 1)["settings"]} == {
        "mechanism.target_delta": "chosen",
        "mechanism.grid.initial": "calibrated",
    }
    assert diff(run(), run(WIDE), 1)["settings"][1]["kind"] == "chosen"
    shown = invoke("diff", a, b).output + invoke("diff", a, b, "--json").output
    assert (a / "private/secret.key").read_bytes().hex()[:8] not in shown
    assert str(json.loads((a / "run.json").read_text())["files"]["private/secret.key"][1]) not in shown


def test_data_and_schedules_from_python_show_and_names_stay_text(tmp_path):
    name = "[red]\x1b[2Jx"
    for out, value in (("a", 0.1), ("b", 0.2)):
        ldpnet.run(
            graph=[(name, "y"), ("y", name)],
            data=[np.full((3, 2), value)] * 2,
            model="mean",
            step=[value] * 3,
            grid=0.001,
            rounds=3,
            engine="inline",
            out=tmp_path / out,
        )
    keys = [own["key"] for own in diff(tmp_path / "a", tmp_path / "b", 1)["settings"]]
    assert {"data fingerprint", "step from Python"} <= set(keys)
    shown = invoke("diff", tmp_path / "a", tmp_path / "b").stdout
    assert "\x1b" not in shown
    assert r"agent [red]\x1b[2Jx to y" in shown


def test_a_folder_of_the_first_release_that_names_code_is_only_read(tmp_path):
    stored = ROOT / "tests/fixtures/run-format-1"
    copy = shutil.copytree(stored, tmp_path / "copy")
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = copy / "config.yaml"
    config.write_text(config.read_text().replace("kind: tracking", f"kind: {tmp_path / 'mine.py'}:Mine"))
    assert [own["key"] for own in diff(stored, copy, 0)["settings"]] == ["algorithm.kind"]
    assert not (tmp_path / "ran").exists()

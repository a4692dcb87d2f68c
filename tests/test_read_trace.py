import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIVE, ROOT, SMALL, invoke

import ldpnet
from ldpnet import limits
from ldpnet.transport import records
from ldpnet.transport.wire import encode, pack_part

INLINE = SMALL | {"runtime": {"engine": "inline"}, "algorithm": {"step": 0.2}}
STAR = {"topology": {"kind": "star", "agents": 4}, "algorithm": {"kind": "fedavg", "step": 0.2}}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    faults = {"loss": 0.2, "jitter": 2, "duplicate": 0.1}
    return ldpnet.run(INLINE, faults=faults, rounds=40, out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    "settings",
    [
        STAR,
        {"mechanism": "none", "monitor": {"every": 1, "history": True}},
        {"algorithm.kind": "push_sum"},
        {"algorithm.eigenvector": "online", "wire": "packed", "data.dimension": 40},
        {"byzantine": {"agents": 1, "behaviour": "garbage"}},
        {"algorithm.kind": "alone"},
    ],
)
def test_the_rows_add_up_to_what_the_agents_counted(tmp_path, settings):
    result = ldpnet.run(INLINE, settings=settings, rounds=12, out=tmp_path)
    table = ldpnet.read_trace(tmp_path).to_frame(values=True)
    for agent in result.summary["agents"]:
        assert table["bytes"][table["sender"] == agent["id"]].sum() == agent["bytes_sent"]
    assert table["exchange"].nunique() == (2 if settings is STAR else int(not table.empty))
    assert table["malformed"].sum() == (6 if "byzantine" in settings else 0)  # NaN and ∞, on one edge.
    for row in table.itertuples() if "monitor" in settings else ():
        assert np.array_equal(row.theta_values, result.theta_history[row.round, row.sender])
        assert row.theta_integers is None and np.isnan(row.theta_grid)


def test_layers_have_a_grid_each(faulty, tmp_path):
    header = next(iter(records.RecordReader(faulty.folder / "trace/agent-00001.trace")))
    frame = encode(1, 0, [pack_part(0, 0.5, np.array([127, -3])), pack_part(0, 2.0, np.array([5]))])
    (tmp_path / "one.trace").write_bytes(records.MAGIC + records.records([header, [0, [frame]], {"end": 1}]))
    trace = ldpnet.read_trace(tmp_path / "one.trace")
    assert trace.to_frame()["theta_grid"].tolist() == [(0.5, 2)]
    (message,) = trace
    assert message.values["theta"].tolist() == [63.5, -1.5, 10]
    assert (message.integers["theta"] + 1).tolist() == [128, -2, 6]


@pytest.mark.parametrize("stored", [None, "run-format-1", "sealed-format-1/run", "streams-format-1"])
def test_the_messages_are_those_that_replay_prints(faulty, stored):
    path = ROOT / "tests/fixtures" / stored if stored else faulty.folder
    expected = [
        (own["round"], own["sender"], receiver, own["bytes"], delivered, name, part["grid"], part["values"])
        for own in map(json.loads, invoke("replay", path, "--json").stdout.splitlines())
        for receiver, delivered in zip(own["receivers"], own["delivered"], strict=True)
        for name, part in own["channels"].items()
    ]
    assert expected
    assert expected == [
        (
            *(m.round, m.sender, m.receiver, m.bytes, [m.round + delay for delay in m.delays]),
            *(name, m.grids.get(name), m.integers.get(name, m.values[name]).tolist()),
        )
        for m in ldpnet.read_trace(path)
        for name in m.channels
    ]


def test_the_losses_are_those_that_the_receivers_counted(faulty):
    table = ldpnet.read_trace(faulty.folder).to_frame()
    lost = table[table["fate"] == "lost"]
    assert lost.groupby("receiver").size().tolist() == [own["lost"] for own in faulty.summary["agents"]]
    assert lost["delay"].isna().all() and set(table["copies"]) == {0, 1, 2}
    assert (table["fate"] == "late").equals(table["delay"] > 0)


RANGES = st.builds(range, st.integers(0, 45), st.integers(0, 45), st.integers(1, 6))
ROUNDS = RANGES | st.lists(st.integers(0, 45))


@given(ROUNDS, ROUNDS)
def test_selections_of_rounds_intersect(faulty, one, other):
    trace = ldpnet.read_trace(faulty.folder / "trace", rounds=one, edges=(0, 2)).select(rounds=other)
    expected = sorted(set(one) & set(other) & set(range(40)))
    assert [message.round for message in trace] == list(trace.rounds) == expected


def test_selections_of_agents_and_edges(faulty):
    trace = ldpnet.read_trace(faulty.folder, rounds=slice(38, None))
    assert sorted(trace.edges) == sorted(map(tuple, FIVE))
    assert [(m.round, m.sender, m.receiver) for m in trace.select(agents=1)] == [
        (38, 0, 1),
        (38, 1, 2),
        (39, 0, 1),
        (39, 1, 2),
    ]
    assert trace.select(agents=["3"], edges=[(0, 1), (0, 3)]).edges == [(0, 3)]
    assert list(trace.select(rounds=7).to_frame()) == list(trace.to_frame())
    for bad in ({"agents": 9}, {"edges": (1, 0)}, {"edges": "0:1"}, {"rounds": -1}, {"rounds": 1.5}):
        with pytest.raises(ldpnet.InputError, match=next(iter(bad))):
            trace.select(**bad)


def test_a_late_round_is_sought_and_too_large_a_table_is_refused_unread(tmp_path, monkeypatch):
    ldpnet.run(
        INLINE, settings={"data.dimension": 200, "data.stream.per_round": 1}, rounds=2000, out=tmp_path
    )
    unpacked, unpack = [], records.unpack
    monkeypatch.setattr(records, "unpack", lambda data: unpacked.append(len(data)) or unpack(data))
    trace = ldpnet.read_trace(tmp_path, edges=(0, 1))
    assert [message.round for message in trace.select(rounds=[900, 1990])] == [900, 1990]
    monkeypatch.setattr(limits, "machine_memory", lambda: 5e6)
    with pytest.raises(ldpnet.InputError, match="2,000 messages with their values"):
        trace.to_frame(values=True)
    assert len(unpacked) < 400
    assert len(trace.to_frame()) == 2000


def test_flaws_are_warned_of(faulty, tmp_path):
    cut = shutil.copytree(faulty.folder / "trace", tmp_path / "trace") / "agent-00001.trace"
    cut.write_bytes(cut.read_bytes()[:-40])
    (tmp_path / "trace/agent-00004.trace").unlink()
    with pytest.warns(UserWarning, match="agent-00004.trace is missing"):
        trace = ldpnet.read_trace(tmp_path / "trace", edges=(1, 2))
    with pytest.warns(UserWarning, match="agent-00001.trace is cut short after 39 rounds") as caught:
        assert len(trace.to_frame()) == 39
    assert caught[0].filename == __file__

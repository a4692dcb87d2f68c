"""The interactive view, driven by its keys, against the JSON replay and metrics.csv."""

import asyncio
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from mishaps import failed, killed
from support import SMALL, invoke
from terminal import paused, screens, watched

import ldpnet
from ldpnet.runtime.engines.health import Vitals
from ldpnet.runtime.engines.workloads import Workloads
from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower
from ldpnet.store.holdup import Holdup, note_holdup
from ldpnet.store.replay import Replay
from ldpnet.views import text
from ldpnet.views.terminal import app
from ldpnet.views.terminal.following import Following
from ldpnet.views.terminal.playhead import Playhead

NAMES = ["[bold]x[/]", "\x1b[2Jgone", "東京", "7", "plain"]
RING = {"edges": [[a, b] for a, b in zip(NAMES, np.roll(NAMES, -1).tolist(), strict=True)]}
FAULTY = SMALL | {
    "rounds": 400,
    "topology": RING,
    "algorithm": {"step": 0.05, "eigenvector": "none"},
    "mechanism": {"kind": "rounding", "target_delta": 0.3},
    "monitor": {"every": 50},
    "faults": {
        "links": [{"edge": ["7", "plain"], "loss": 0.01}, {"edge": ["東京", "7"], "delay": 2}],
        "outages": [{"start": 120, "stop": 130, "agents": [NAMES[1]]}],
    },
}
FAULTLESS = FAULTY | {"monitor": {"every": 25}, "faults": {}}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return ldpnet.run(FAULTY, engine="inline", out=tmp_path_factory.mktemp("view") / "run").folder


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    config = SMALL | {"rounds": 4, "topology": {"kind": "exponential", "agents": 128}, "trace": "none"}
    return ldpnet.run(config, engine="inline", out=tmp_path_factory.mktemp("view") / "run").folder


def dumped(path):
    return [json.loads(line) for line in invoke("replay", path, "--json").stdout.splitlines()]


def test_a_message_opens_with_its_integers_grid_size_and_fate(faulty):
    (sent,) = [m for m in dumped(faulty) if (m["round"], m["sender"]) == (212, "東京")]
    head = paused(faulty)
    place = [head.names[route.sender] for route in head.timeline.routes].index("東京")
    _, opened, earlier = screens(
        app.ReplayView(head), "g 2 1 1 enter right", f"m {'down ' * place} enter", "left"
    )
    theta = sent["channels"]["theta"]
    assert "Message 東京 → 7" in opened
    assert f"{sent['bytes']} bytes, +2 late, arrives in round {sent['delivered'][0][0]}" in opened
    assert f"on a grid of {theta['grid']:.3g}" in opened
    (row,) = [line.split() for line in opened.splitlines() if line.startswith("›")]
    assert (int(row[2]), float(row[3])) == (
        theta["values"][0],
        pytest.approx(theta["values"][0] * theta["grid"], 1e-5),
    )
    assert "round 211 of 400" in earlier


@pytest.mark.parametrize(("size", "has_charts"), [((80, 24), True), ((160, 50), True), ((40, 12), False)])
def test_the_overview_fits_with_its_keys_and_names_stay_text(faulty, size, has_charts):
    (screen,) = screens(app.ReplayView(paused(faulty, 399)), "right", size=size)
    assert ("target 0.3" in screen, "q quit" in screen, "\x1b" in screen) == (has_charts, True, False)
    if has_charts:
        assert all(text.safe(name) in screen for name in NAMES)


def test_the_delta_of_a_round_is_never_that_of_an_earlier_one(faulty):
    every = ldpnet.run(FAULTY | {"monitor": {"every": 1}}, engine="inline").metrics["delta"]
    head = paused(faulty)
    for round_ in (399, 0, 49, 50, 51, 349, 350):
        head.go_to(round_)
        assert (head.figures["delta"] >= every[round_ + 1] * (1 - 1e-12)).all()


def test_rounds_after_the_last_evaluation_show_no_delta(faulty, tmp_path):
    copy = shutil.copytree(faulty, tmp_path / "killed")
    (copy / "summary.json").unlink()
    table = (copy / "metrics.csv").read_text(encoding="utf-8")
    (copy / "metrics.csv").write_text(table[: table.index("\n350,") + 1], encoding="utf-8")
    head = paused(copy, 380)
    assert (head.last, np.isnan(head.figures["delta"]).all()) == (399, True)
    assert "δ went on rising" in head.news().plain


def visited(head, forwards):
    rounds = []
    while True:
        before = head.round
        head.seek_event(forwards)
        while head.is_searching:
            head.advance()
        if head.round == before:
            return rounds
        rounds.append(head.round)


@pytest.mark.parametrize("part", ["", "trace"])
def test_events_are_found_both_ways_with_or_without_the_run(faulty, part):
    lost = sorted({m["round"] for m in dumped(faulty) if m["channels"] and [] in m["delivered"]})
    head = paused(faulty / part)
    head.sought = "loss"
    assert visited(head, True) == [t for t in lost if t] and len(lost) > 2
    head.go_to(399)
    assert visited(head, False) == [t for t in reversed(lost) if t < 399]
    head.sought = "outage"
    head.go_to(0)
    assert visited(head, True) == [120, 130]


def test_a_filter_and_a_range_hold_in_the_view(faulty):
    head = paused(faulty, 100, 125, edges=["東京:7"])
    head.go_to(10**9)
    assert (head.round, [head.names[a] for a in head.agents], len(head.timeline.routes)) == (124, ["東京"], 1)
    with pytest.raises(ldpnet.InputError, match="no rounds in that range"):
        paused(faulty, 400)


def test_any_order_of_seeks_reads_what_a_scan_reads(tmp_path):
    """A star has two exchanges a round."""
    config = SMALL | {"rounds": 900, "topology": {"kind": "star", "agents": 3}, "mechanism": "none"}
    folder = ldpnet.run(
        config | {"algorithm": {"kind": "fedavg", "step": 0.1}}, engine="inline", out=tmp_path
    ).folder
    timeline, sent = paused(folder / "trace").timeline, dumped(folder)
    assert timeline.rounds == 900
    for round_ in [899, 0, 1, 1, *np.random.default_rng(0).integers(900, size=20).tolist()]:
        route = timeline.routes[round_ % len(timeline.routes)]
        found = [[p.numbers.tolist() for p in own.frame.parts] for own in timeline.crossings(route, round_)]
        own = [m for m in sent if (m["round"], m["sender"]) == (round_, route.sender)]
        assert found == [[c["values"] for c in m["channels"].values()] for m in own] and len(found) == 2


def test_playing_follows_the_speed_and_stops_at_the_end(faulty, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("ldpnet.views.terminal.playhead.time.monotonic", lambda: now[0])
    head = Playhead(Replay(faulty), faulty, 20, 0, None)
    reached = []
    for seconds, factor in ((2, 1), (3, 2), (100, 1)):
        head.change_speed(factor)
        head.advance()
        now[0] += seconds
        head.advance()
        reached.append(head.round)
    assert (reached, head.is_playing) == ([40, 160, 399], False)


def test_a_failure_is_an_event_and_its_last_rounds_have_the_summarys_delta(tmp_path):
    result, head = failed(FAULTLESS, tmp_path, revealing=False), paused(tmp_path)
    head.sought = "failure"
    assert visited(head, True) == [30]
    (scene := Following(Follower(RunFolder.open(tmp_path)))).advance()
    assert head.figures["delta"].tolist() == scene.figures["delta"].tolist() == result.delta.tolist()


@pytest.mark.parametrize("has_summary", [True, False])
def test_an_agent_that_gave_a_record_away_has_no_guarantee_in_any_view(tmp_path, has_summary):
    name = text.safe(failed(FAULTLESS, tmp_path, revealing=True).agents[3])
    if not has_summary:
        killed(tmp_path)
    overview, words = screens(watched(tmp_path), "x", "p")
    assert f"No guarantee for {name}" in overview and f"no guarantee for agents {name}" in words
    assert [line.split()[0] for line in overview.splitlines()[10:] if "no guarantee" in line] == [name]
    assert f"no guarantee for agents {name}" in invoke("replay", tmp_path).stderr


def test_an_epsilon_for_adding_or_removing_is_named_as_such(tmp_path):
    config = {
        "rounds": 3,
        "topology": RING,
        "data": {"name": "breast_cancer", "stream": {"mode": "poisson", "rate": 0.1}},
        "model": {"kind": "logistic", "clip": 1},
        "algorithm": {"step": 0.1, "gradient": "batch"},
        "mechanism": {"kind": "gaussian", "target_epsilon": 1, "adjacency": "add_remove"},
    }
    (screen,) = screens(watched(ldpnet.run(config, engine="inline", out=tmp_path).folder), "x")
    assert all(words in screen for words in ("ε ≤ 1 to add or remove", "ε add/rem.", "but see 1 caveat"))


def test_no_page_fails_in_a_sliver_of_a_window(faulty):
    keys = "enter", "enter", "escape escape p", "escape m", "l"
    assert len(set(screens(app.ReplayView(paused(faulty)), *keys, size=(2, 30)))) == len(keys)


def test_a_diagnosis_is_a_warning_at_the_round_in_which_the_trouble_began(tmp_path):
    config = SMALL | {"rounds": 40, "algorithm": {"step": 2.2, "allow_unstable": True}, "mechanism": "none"}
    began = ldpnet.run(config, engine="inline", out=tmp_path).summary["diagnosis"]["round"]
    head = paused(tmp_path, 0)
    head.sought = "warning"
    assert visited(head, True) == [began] and 0 < began < 39


def test_many_agents_sort_scroll_and_filter(crowd):
    last = pd.read_csv(crowd / "metrics.csv").query("round == 4").set_index("agent").gap
    largest, least, named, compared = screens(
        watched(crowd), "x s s", "end", "slash 1 2 enter", "slash g a p greater_than_sign 1 enter"
    )

    def cursor(screen):
        return int(next(line for line in screen.splitlines() if line.startswith("›"))[1:].split()[0])

    assert (cursor(largest), cursor(least)) == (last.idxmax(), last.idxmin())
    assert f"{sum('12' in str(name) for name in range(128))} of 128 agents" in named
    assert f"{(last > 1).sum()} of 128 agents" in compared


def test_an_agent_opens_with_its_links_and_its_log(faulty, crowd):
    order = [agent["id"] for agent in json.loads((faulty / "run.json").read_text())["agents"]]
    absent, other = screens(watched(faulty), "x " + "down " * order.index(NAMES[1]) + "enter", "enter")
    assert "from [bold]x[/]" in absent and "to   東京" in absent and "absence" in absent
    assert "Agent [bold]x[/]" in other and "absence" not in other
    (untraced,) = screens(watched(crowd), "x enter", size=(80, 40))
    assert all(f"to   {2**power} " in untraced for power in range(7))


def test_the_view_closes_by_itself_only_if_nobody_has_touched_it(faulty, monkeypatch):
    async def outcome(*keys):
        async with (view := watched(faulty)).run_test() as pilot:
            await pilot.press(*keys)
            monkeypatch.setattr(app, "LINGER_SECONDS", 0)
            view._closes_at = view._rests_until = 0
            view.tick()
            monkeypatch.undo()
            return view.return_value

    assert (asyncio.run(outcome()), asyncio.run(outcome("down"))) == ("quit", None)


def test_the_awaited_agent_is_named(faulty, tmp_path):
    copy = shutil.copytree(faulty, tmp_path / "running")
    (copy / "summary.json").unlink()
    folder = RunFolder.open(copy)
    with folder.locked():
        scene = Following(Follower(folder))
        note_holdup(folder, Holdup(scene.agents[-1], "busy"))
        scene.advance()
    assert f"Waiting for agent {text.safe(scene.names[scene.agents[-1]])} " in scene.news().plain


@pytest.mark.parametrize(
    ("phases", "heard_at", "holdup"),
    [
        (["waiting", "computing", "waiting"], 9.9, Holdup(1, "busy")),
        (["waiting", "waiting", "waiting"], 5.0, Holdup(1, "silent")),
        (["computing", "computing", "waiting"], 9.9, None),
        (["waiting", "waiting", "waiting"], 9.9, None),
    ],
)
def test_the_supervisor_tells_who_holds_the_others_up(phases, heard_at, holdup):
    agents = [Vitals("", 0, phase=phase, heard_at=9.9) for phase in phases]
    agents[1].heard_at, agents[2].waiting_for = heard_at, [1]
    workloads = Workloads(3)
    assert [workloads.holdup(agents, 10, 1) for _ in range(10)][-1] == holdup

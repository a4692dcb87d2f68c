"""No view shows less than a run has stated or given away, however the run ended."""

import asyncio
import base64
import gzip
import json

import numpy as np
import pytest
from mishaps import failed, killed
from support import SMALL, invoke
from terminal import screens, watched

import ldpnet
from ldpnet.runtime.engines.exposure import note_exposure
from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower
from ldpnet.views import text
from ldpnet.views.report.contents import contents_of
from ldpnet.views.terminal.following import Following

NOISY = SMALL | {
    "rounds": 60,
    "topology": {"kind": "ring", "agents": 5},
    "algorithm": {"step": 0.05, "eigenvector": "none"},
    "mechanism": {"kind": "gaussian", "noise": 0.5},
    "monitor": {"every": 10},
}


def replayed(folder, round_, name):
    output = invoke("replay", folder, "--log-format", "json", "--from", round_, "--until", round_ + 1)
    return [agent[name] for agent in json.loads(output.stdout)["agents"]]


def players_deltas(folder):
    data = json.loads(gzip.decompress(base64.b64decode(contents_of(folder).recording.data)))
    return np.array(data["series"]["delta"])


def short_stream(tmp_path, noise):
    """The last agent's records run out, and it goes on with those that it has."""
    rng, files = np.random.default_rng(0), {}
    for name, count in (("a", 240), ("b", 240), ("c", 20), ("like", 40)):
        files[name] = str(tmp_path / f"{name}.csv")
        rows = [f"{rng.uniform(-1, 1):.3f},{row % 2}\n" for row in range(count)]
        (tmp_path / f"{name}.csv").write_text("x,y\n" + "".join(rows))
    like = files.pop("like")
    stream = {"follow": True, "patience": 0.05, "stream": {"per_round": 4}}
    config = NOISY | {
        "topology": {"edges": [["a", "b"], ["b", "c"], ["c", "a"]]},
        "data": {"file": files, "like": like, "label": "y"} | stream,
        "model": {"kind": "logistic", "clip": 1},
        "mechanism": {"kind": "gaussian", "noise": noise},
    }
    return ldpnet.run(config, engine="inline", out=tmp_path / "run")


@pytest.mark.parametrize("revealing", [False, True])
def test_the_last_line_of_a_failed_run_has_the_summarys_figures(tmp_path, revealing):
    agents = failed(NOISY, tmp_path, revealing).summary["agents"]
    for name in ("delta", "epsilon"):
        assert replayed(tmp_path, 30, name) == [agent[name] for agent in agents]


def test_a_line_has_no_delta_for_rounds_that_a_killed_run_never_tallied(tmp_path):
    result = ldpnet.run(NOISY, engine="inline", out=tmp_path)
    killed(tmp_path, at=30)
    assert replayed(tmp_path, 19, "delta") == result.metrics["delta"][2].tolist()
    assert replayed(tmp_path, 20, "delta") == replayed(tmp_path, 20, "epsilon") == [None] * 5


def test_the_player_and_a_plain_watch_show_an_exposure_without_a_summary(tmp_path):
    failed(NOISY, tmp_path, revealing=True)
    killed(tmp_path)
    assert (players_deltas(tmp_path)[-1] == 1).tolist() == [False, False, False, True, False]
    assert "no guarantee for agents 3" in invoke("watch", tmp_path).stderr


def test_a_hostile_agents_failure_exposes_nobody(tmp_path):
    failed(NOISY | {"byzantine": {"agents": [3]}}, tmp_path, revealing=True)
    killed(tmp_path)
    assert replayed(tmp_path, 29, "delta")[3] is None


@pytest.mark.parametrize("damage", [{"exposed": [9]}, {"stated": [{"delta": 0.1, "bound": 0.1}] * 6}])
def test_losses_of_agents_that_a_run_lacks_are_refused(tmp_path, damage):
    ldpnet.run(NOISY, engine="inline", out=tmp_path)
    killed(tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | damage))
    assert "do not fit its agents" in invoke("replay", tmp_path).stderr


def test_a_resumed_run_never_gives_an_exposed_agent_a_delta_again(tmp_path):
    failed(NOISY | {"trace": "none"}, tmp_path, revealing=True)
    killed(tmp_path)
    deltas = ldpnet.resume(tmp_path, engine="inline").metrics["delta"]
    assert (deltas[3:, 3] == 1).all() and (deltas[:, :3] < 1).all()


def test_a_run_past_its_forecast_is_not_said_to_keep_to_it(tmp_path):
    result = short_stream(tmp_path, noise=3)
    assert result.delta[2] > result.delta[0]
    killed(result.folder)
    words = invoke("replay", result.folder).stderr
    assert "more than was forecast" in words and f"δ(0) ≤ {text.delta(result.delta[2])}" in words
    assert "Past its forecast" in screens(watched(result.folder), "x")[0]


def test_a_live_view_sees_epsilon_pass_its_forecast_where_delta_cannot(tmp_path):
    result = short_stream(tmp_path, noise=0.02)
    rows = (result.folder / "metrics.csv").read_text()
    killed(result.folder, at=10)
    with RunFolder.open(result.folder).locked():
        (scene := Following(Follower(RunFolder.open(result.folder)))).advance()
        assert not scene.standing.is_past_forecast
        (result.folder / "metrics.csv").write_text(rows)
        scene.advance()
    assert scene.standing.guarantee.epsilon == pytest.approx(result.guarantee.epsilon)


def test_an_open_page_on_privacy_learns_of_an_exposure(tmp_path):
    ldpnet.run(NOISY, engine="inline", out=tmp_path)
    killed(tmp_path)

    async def drive(view):
        async with view.run_test() as pilot:
            await pilot.press("p")
            note_exposure(RunFolder.open(tmp_path), 3)
            view.scene.advance()
            view.draw()
            await pilot.pause()
            return "\n".join(strip.text for strip in view.screen._compositor.render_strips())

    with RunFolder.open(tmp_path).locked():
        assert "no guarantee for agents 3" in asyncio.run(drive(watched(tmp_path)))


@pytest.mark.parametrize("torn", ["", '{"time": 17'])
def test_a_watch_follows_a_run_into_its_extension(tmp_path, torn):
    ldpnet.run(NOISY, engine="inline", out=tmp_path)
    killed(tmp_path)
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write(torn)
    with RunFolder.open(tmp_path).locked():
        (scene := Following(Follower(RunFolder.open(tmp_path)))).advance()
    result = ldpnet.resume(tmp_path, rounds=90, engine="inline")
    killed(tmp_path)
    scene.advance()
    assert (scene.total, [own.round for own in scene.evaluations]) == (90, list(range(0, 91, 10)))
    assert sum("started" in event.words for event in scene.events) == 1
    assert scene.standing.guarantee.delta == pytest.approx(result.guarantee.delta)


def test_a_filtered_replay_says_whose_delta_it_shows(tmp_path):
    ldpnet.run(NOISY, engine="inline", out=tmp_path)
    assert "among these senders" in invoke("replay", tmp_path, "--edge", "4:0").stdout
    assert "among" not in invoke("replay", tmp_path).stdout

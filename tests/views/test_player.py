"""The player in a real browser, under real keys and clicks."""

import shutil

import pytest
from browser import chromium
from support import FIVE, ROOT, SMALL, eventually

import ldpnet
from ldpnet.views import text
from ldpnet.views.report import page

NAMES = [
    "</script><script>alert(1)</script>",
    "\"'><img src=x onerror=alert(2)>",
    "\u202eevil",
    "שלום",
    "__proto__",
    "<!--",
    "x" * 5000 + "end",
]
PLAIN = SMALL | {"algorithm": {"step": 0.05}}
OUTAGES = [{"start": 20, "stop": 30, "edges": [[0, 2]]}, {"start": 40, "stop": 50, "agents": [3]}]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as own:
        yield own


@pytest.fixture
def show(tab, tmp_path, monkeypatch):
    """Opens the report of a folder, without the figures, which take most of the time."""
    monkeypatch.setattr(page, "_pictures", lambda figures, folder: [])
    yield lambda folder: tab.open(page.write_report(folder, tmp_path / "report"))
    tab("0")
    assert tab.mishaps == []


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    faults = {"links": [{"edge": [0, 1], "loss": 1}], "outages": OUTAGES}
    config = PLAIN | {"topology": {"edges": FIVE}, "faults": faults, "monitor": {"every": 5}}
    return ldpnet.run(config, out=tmp_path_factory.mktemp("faulty") / "run", engine="inline")


def round_of(tab):
    return int(tab.texts("#round")[0].split()[1])


def test_the_keys_move_through_time(tab, show, faulty):
    show(faulty.folder)
    seen = [round_of(tab)]
    for key in ("Home", "ArrowLeft", "ArrowRight", "]", "]", "]", "[", "End", "ArrowRight", "ArrowLeft"):
        tab.press(key)
        seen.append(round_of(tab))
    assert seen == [60, 0, 0, 5, 25, 35, 45, 35, 60, 60, 55]
    tab.press("ArrowLeft", shift=True)
    assert round_of(tab) == 5
    tab.press(" ")
    assert tab.texts("#play") == ["Pause"]
    eventually(lambda: round_of(tab) > 5)
    tab.press(" ")
    assert tab.texts("#play") == ["Play"]


def test_tab_and_enter_open_an_agent_with_its_figures_and_links(tab, show, faulty):
    show(faulty.folder)
    tab("document.querySelector('#find').focus()")
    tab.press("Tab", "Enter", "Home", "]")
    gap, delta = (faulty.metrics[name][5, 0] for name in ("gap", "delta"))
    assert tab.texts("#panel h3 bdi") == ["0"]
    shown = [float(words.split()[-1]) for words in tab.texts(".own")]
    assert shown == [float(f"{gap:.3g}"), float(text.delta(delta))]
    cells = tab.texts("#panel td")
    assert list(zip(cells[::4], cells[2::4], cells[3::4], strict=True)) == [
        ("to 1", "100%", ""),
        ("to 2", "100%", "outage"),
        ("to 3", "0%", ""),
        ("from 4", "0%", ""),
    ]
    assert tab.texts("#event") == ["In rounds 20–29: the outage of 0→2."]
    tab.press("]", "]")
    assert tab("[...document.querySelectorAll('.node')].findIndex(n => n.matches('.away'))") == 3
    tab.press("Escape", "c")
    worst = faulty.metrics["delta"][9].argmax()
    assert (tab.texts("#panel h3"), tab.texts("#panel td")[0]) == (["Worst by δ(0)"], str(worst))
    assert tab(f"document.querySelectorAll('.node')[{worst}].style.background") != tab(
        "document.querySelector('.node').style.background"
    )


def test_the_mouse_seeks_and_opens(tab, show, faulty):
    show(faulty.folder)
    tab.click("#slider", across=0.46)
    assert round_of(tab) == 30
    tab.click(".chart canvas", across=0.01)
    assert round_of(tab) == 0
    tab.click(".node:nth-of-type(3)")
    assert tab.texts("#panel h3 bdi") == ["2"]
    tab.click("#panel td button")
    assert tab.texts("#panel h3 bdi") == ["0"]


def test_hostile_names_stay_text(tab, show, tmp_path):
    edges = [[name, NAMES[place - 1]] for place, name in enumerate(NAMES)]
    faults = {"outages": [{"start": 1, "partition": NAMES[:2]}]}
    config = PLAIN | {"rounds": 5, "topology": {"edges": edges, "agents": NAMES}, "faults": faults}
    show(ldpnet.run(config, out=tmp_path / "run", engine="inline").folder)
    shown = [*NAMES[:2], "\\u202eevil", *NAMES[3:6], "x" * 40 + "…" + "x" * 36 + "end"]
    assert tab.texts(".name") == shown
    tab("document.querySelector('#slider').focus()")
    for name in shown:
        tab.press("ArrowDown")
        assert tab.texts("#panel h3 bdi") == [name]
    tab.press("v", "/", *"__proto")
    assert tab.texts("#panel h3 bdi") == ["__proto__"]
    assert NAMES[0] in tab.texts("#event")[0]
    assert tab("[document.scripts.length, document.images.length]") == [1, 0]
    assert tab("document.documentElement.scrollWidth <= innerWidth")


def test_hundreds_of_agents_are_a_matrix_even_without_a_trace(tab, show, tmp_path):
    config = PLAIN | {"rounds": 3, "topology": {"kind": "exponential", "agents": 320}, "trace": "none"}
    show(ldpnet.run(config, out=tmp_path / "run", engine="inline").folder)
    assert tab("[document.querySelector('#view').value, document.querySelectorAll('.node').length]") == [
        "matrix",
        0,
    ]
    tab.click("#canvas", across=0.85)
    agent = int(tab.texts("#panel h3 bdi")[0])
    assert {words for words in tab.texts("#panel td button") if words.startswith("to ")} == {
        f"to {(agent + 2**power) % 320}" for power in range(9)
    }
    tab.click("#canvas", across=0.3, down=0.3)
    assert " → " in tab.texts("#tip")[0]
    assert "has no trace" in tab.texts(".keys")[-1]


def test_a_hostile_agent_has_no_figures_and_a_run_may_have_no_gap(tab, show, tmp_path):
    settings = {"byzantine": {"agents": 1, "behaviour": "gaussian"}, "monitor": {"gap": False}, "rounds": 5}
    show(ldpnet.run(PLAIN | settings, out=tmp_path / "run", engine="inline").folder)
    assert tab.texts("#measure option") == ["δ(0)"]
    assert "hostile, so δ does not cover it" in tab("document.querySelector('.node.hostile').ariaLabel")
    assert any("does not cover the records of the hostile" in words for words in tab.texts("body > p"))


def test_a_run_that_failed_at_once_still_plays(tab, show, tmp_path):
    with pytest.raises(ldpnet.RunError):
        ldpnet.run(PLAIN, grid=1e-30, engine="inline", out=tmp_path / "run")
    show(tmp_path / "run")
    tab.press(" ", "ArrowRight", "v", "c")
    assert tab.texts("#round") == ["round 1 of 1"]
    assert "2^40 grid steps" in " ".join(tab.texts(".alert"))


def test_a_run_that_was_killed_before_any_evaluation_still_plays(tab, show, faulty, tmp_path):
    unwritten = shutil.ignore_patterns("summary.json", "metrics.csv")
    show(shutil.copytree(faulty.folder, tmp_path / "run", ignore=unwritten))
    tab.press(" ", "ArrowRight", "]", "ArrowDown", "v", "c")
    assert tab.texts("#round") == ["round 0 of 0"]
    assert tab.texts(".alert")[0].startswith("Not finished")


@pytest.mark.parametrize("name", ["run-format-1", "streams-format-1", "sealed-format-1/run"])
def test_stored_runs_play(tab, show, tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / "run")
    show(folder)
    worst = tab.texts(".chart header")[-1].partition("worst ")[2]
    assert worst == text.delta(ldpnet.load(folder).guarantee.delta)

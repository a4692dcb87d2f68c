import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from support import ROOT, SMALL

import ldpnet

INLINE = SMALL | {"runtime": {"engine": "inline"}}
NAMES = ["<script>alert(1)</script>", r"$\broken{$", "_hidden"]


@pytest.fixture(autouse=True)
def figures_without_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def result():
    return ldpnet.run(INLINE, monitor={"every": 20})


def drawn_delta(result, rounds):
    """By agent, the height of its line just before each of these rounds ends."""
    lines = [line.get_path().vertices for line in result.plot().axes[-1].lines]
    return np.array([np.interp(rounds - 1e-6, *line.T) for line in lines]).T


def test_the_drawn_delta_never_passes_under_the_tally(result):
    tally = ldpnet.run(INLINE, monitor={"every": 1}).metrics["delta"][1:]
    drawn = drawn_delta(result, np.arange(1, 61))
    assert (drawn >= tally * (1 - 1e-9)).all()
    assert drawn[19::20] == pytest.approx(tally[19::20])


def test_a_final_delta_above_the_last_evaluation_is_drawn(result):
    assert (drawn_delta(replace(result, delta=np.ones(5)), np.array([60])) == 1).all()


def test_names_stay_text_and_caveats_stay_beside_delta(tmp_path):
    rows = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    result = ldpnet.run(
        graph=list(zip(NAMES, NAMES[1:] + NAMES[:1], strict=True)),
        data=[(rows, rows[:, 0] > 0)] * 3,
        test=(rows, rows[:, 0] > 0),
        model={"kind": "logistic", "l2": 0.01, "clip": 1},
        mechanism={"kind": "gaussian", "target_delta": 0.1},
        rounds=5,
        engine="inline",
    )
    caveat = next(own.text for own in result.guarantee.caveats if own.uncovers)
    page, figure, table = result._repr_html_(), result.plot(), result.to_frame()
    assert "<script" not in page and "&lt;script&gt;" in page and caveat[:30] in page
    figure.savefig(tmp_path / "plot.png")
    assert [axes.get_ylabel() for axes in figure.axes] == ["optimality gap", "test accuracy", "bound on δ(0)"]
    assert len(figure.legends[0].texts) == 3 and caveat[:30] in figure.get_supxlabel()
    assert table["agent"].tolist() == NAMES and table["gap"].tolist() == result.gap.tolist()
    assert caveat in table["caveats"][0] and not table["covered"].any()


def test_many_agents_give_a_short_page_and_a_band_without_the_hostile():
    result = ldpnet.run(
        INLINE,
        topology={"kind": "exponential", "agents": 64},
        algorithm={"step": 0.2},
        byzantine={"agents": 1},
        rounds=4,
    )
    page = result._repr_html_()
    assert page.count("<tr>") == 13 and "51 more agents" in page and "Hostile agents: 63" in page
    (worst,) = result.plot().axes[-1].lines
    assert worst.get_ydata()[-1] == result.delta[:63].max() < 1
    assert result.to_frame()["covered"].tolist() == [True] * 63 + [False]


def test_the_table_by_round_is_that_of_the_metrics(result):
    table = result.to_frame(by_round=True).pivot(index="round", columns="agent", values="gap")
    assert table.index.tolist() == [0, 20, 40, 60]
    assert np.array_equal(table, result.metrics["gap"])


def test_a_stored_result_survives_pickling_and_shows_itself():
    result = pickle.loads(pickle.dumps(ldpnet.load(ROOT / "tests/fixtures/run-format-1")))
    assert isinstance(result, ldpnet.Result)
    assert "Complete after 8 rounds" in result._repr_html_()
    assert result.to_frame()["delta"].tolist() == result.delta.tolist()
    assert drawn_delta(result, np.array([8]))[0] == pytest.approx(result.delta)


def test_the_views_load_only_when_they_are_used():
    code = "import sys, ldpnet; ldpnet.Result, ldpnet.read_trace; print('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"

"""The report's figures of δ(ε) and of the best attacker."""

import json

import numpy as np
import pandas as pd
import pytest
from support import SMALL, invoke, write_config

import ldpnet
from ldpnet.accounting.guarantee import Guarantee
from ldpnet.views.report.tradeoffs import tradeoff_figures

SHORT = SMALL | {"rounds": 5, "monitor": {"gap": False}, "runtime": {"engine": "inline"}}
NOISY = SHORT | {"mechanism": {"kind": "gaussian", "target_delta": 0.1}}


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    """The tables are checked here, and one format at a low resolution shows that they can be drawn."""
    from matplotlib.figure import Figure

    save = Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda self, file, format, dpi: format == "png" and save(self, file, dpi=20)
    )


def audited(folder, config, points, *options):
    invoke("audit", write_config(folder, config), "--runs", 10, "--out", folder / "audit", *options)
    stored = json.loads((folder / "audit/audit.json").read_text())
    for agent in stored["agents"]:
        agent["points"] = points if agent["id"] == 2 else []
    (folder / "audit/audit.json").write_text(json.dumps(stored))
    return folder / "audit"


def test_a_run_shows_its_two_points_on_one_curve_over_an_audit(tmp_path):
    """At μ = 0.251, the best attacker has 1.9 % true positives at 1 % false ones. δ(0) alone allows 11 %."""
    guarantee = ldpnet.run(NOISY, out=tmp_path / "run").guarantee
    audit = audited(tmp_path, NOISY, [[0.4, 0.45], [0.01, 0.018], [0.01, 0.03]])
    assert invoke("report", tmp_path / "run", "--audit", audit).exit_code == 0
    report = tmp_path / "run/report"
    attacker = pd.read_csv(report / "attacker.csv").dropna(subset="agent")
    assert attacker.series.tolist() == ["audit", "audit", "audit, ABOVE the bound"]
    lines = dict(list(pd.read_csv(report / "delta-epsilon.csv").groupby("series")))
    bound, above = lines["bound for replacing"], lines["audit, ABOVE the bound"]
    for label, point in (("δ(0) ≤ 0.1", (0, 0.1)), ("δ(ε = 0.932) ≤ 1e-05", (guarantee.epsilon, 1e-5))):
        assert lines[label][["epsilon", "delta"]].to_numpy()[0] == pytest.approx(point, rel=1e-4)
        assert np.interp(point[0], bound.epsilon, bound.delta) == pytest.approx(point[1], rel=1e-4)
    assert above.delta.tolist() == pytest.approx(np.maximum(0.03 - 0.01 * np.exp(above.epsilon), 0).tolist())
    assert (lines["audit"].delta.to_numpy() <= bound.delta.to_numpy()).all()
    page = (report / "report.html").read_text(encoding="utf-8")
    assert ('alert">ABOVE the bound: 1 of' in page, "two points on one curve" in page) == (True, True)


def test_rounding_gets_no_curve_but_its_audit_is_drawn_under_its_one_point(tmp_path):
    audit = audited(tmp_path, SHORT, [[0.3, 0.31]])
    delta = json.loads((audit / "audit.json").read_text())["guarantee"]["delta"]
    assert invoke("report", audit).exit_code == 0
    assert not (audit / "report/delta-epsilon.csv").exists()
    assert "there is no curve" in (audit / "report/report.html").read_text(encoding="utf-8")
    bound = pd.read_csv(audit / "report/attacker.csv").query("series == 'bound for replacing'")
    assert bound.true_positives.tolist() == pytest.approx(
        np.minimum(bound.false_positives + delta, 1).tolist()
    )


def test_the_audit_of_another_setting_is_refused(tmp_path):
    ldpnet.run(NOISY, out=tmp_path / "run")
    other = audited(tmp_path, NOISY, [], "--set", "data.stream.per_round=100")
    for folder, audit, cause in (
        (tmp_path / "run", other, "data.stream.per_round"),
        (tmp_path / "run", tmp_path, "not the folder of an audit"),
        (other, other, "--audit goes with the folder of a run"),
    ):
        output = invoke("report", folder, "--audit", audit)
        assert (output.exit_code, cause in output.stderr) == (2, True)


def test_no_drawn_line_passes_under_the_proof():
    """At a pure ε of 5, δ(ε) = (e⁵ - e^ε)/(1 + e⁵) falls off a log axis just before 5."""
    from matplotlib.figure import Figure

    at_zero, epsilons = np.tanh(2.5), np.array([1, 4.9, 4.999, 4.99999])
    guarantee = Guarantee(delta=at_zero, epsilon=5, epsilon_delta=0, points=((0, at_zero), (5, 0)))
    next(tradeoff_figures(guarantee, [])).draw(axes := Figure().subplots())
    places, deltas = axes.lines[0].get_path().vertices.T
    drawn = np.exp(np.interp(epsilons, places, np.log(deltas)))
    assert (drawn >= (np.exp(5) - np.exp(epsilons)) / (1 + np.exp(5))).all()

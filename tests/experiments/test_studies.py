import json
import shutil
import signal
import subprocess

import pandas as pd
import psutil
import pytest
from browser import chromium
from scipy import stats
from support import COMMAND, FIVE, SMALL, eventually, invoke, is_alive, plan_of, write_config

import ldpnet

HOSTILE = "=1+1 <img src=x onerror=alert(1)> $\\oops$ [red]\x1b"
CANCER = {
    "rounds": 30,
    "topology": {"edges": FIVE},
    "data": {"name": "breast_cancer"},
    "model": {"kind": "logistic", "l2": 0.01, "clip": 1},
    "algorithm": {"step": 0.5},
}


def studied(folder, command, config, *options):
    output = invoke(command, write_config(folder, config), "--out", folder / "out", "--jobs", 1, *options)
    assert output.exit_code == 0, output.stderr
    return pd.read_csv(folder / "out/results.csv"), output.stdout


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    variants = {
        HOSTILE: {"mechanism": "gaussian"},
        "unproven": {"algorithm.kind": "push_pull"},
        "qsgd": {"mechanism": "qsgd"},
    }
    tuning = {"trials": 3, "tune": {"algorithm.step.initial": [1e-9, 0.5]}}
    config = CANCER | {"compare": {"seeds": 2, "deltas": [0.1, 0.5], "variants": variants, **tuning}}
    folder = tmp_path_factory.mktemp("comparison")
    return folder / "out", *studied(folder, "compare", config)


def test_variants_meet_one_delta_beside_the_yardsticks_and_a_failure_loses_nothing(comparison):
    _, table, printed = comparison
    assert table.variant.str[:4].tolist() == ["'=1+", "'=1+", "unpr", "unpr", "qsgd", "alon", "cent"]
    assert table.delta.fillna(-1).tolist() == pytest.approx([0.1, 0.5, -1, -1, 1, 0, 1], abs=1e-5)
    assert (table.failed.tolist(), "no proof covers" in table.error[2]) == ([0, 0, 2, 2, 0, 0, 0], True)
    assert json.loads(table.tuned[1]) == {"algorithm.step.initial": 0.5}
    won = printed.partition("Settings that won the tuning:")[2].partition("Figures are")[0]
    assert [line.split()[-1] for line in won.strip().splitlines()[1:]] == [
        f"algorithm.step.initial={json.loads(tuned)['algorithm.step.initial']}"
        for tuned in table.tuned[table.seeds > 0]
    ]
    assert table.accuracy.iloc[-1] > 0.93
    assert ("[red]" in printed, "\x1b" in printed) == (True, False)


def test_tuning_never_sees_a_test_row():
    def held(seed, **data):
        problem = plan_of(
            CANCER | {"seed": seed, "data": {"name": "digits", "split_seed": 0, **data}, "model": "softmax"}
        ).problem
        return [
            {row.tobytes() for part in parts for row in part.features}
            for parts in (problem.shards, [problem.test])
        ]

    test = held(0)[1]
    assert held(5)[1] == test
    assert not test & set.union(*held(10**6, validation_fraction=0.2))


def test_a_bit_budget_is_nearly_spent_and_never_passed(tmp_path):
    variants = {"exact": {"mechanism": "none"}, "rounded": {"mechanism": "rounding"}}
    table, _ = studied(
        tmp_path, "compare", CANCER | {"compare": {"seeds": 1, "bits": [1e6], "variants": variants}}
    )
    assert table.bits[:2].between(0.9e6, 1e6).all()
    assert table.rounds[1] > 4 * table.rounds[0]


def test_a_sweep_has_the_means_and_intervals_of_single_runs(tmp_path):
    table, _ = studied(tmp_path, "sweep", SMALL, "--over", "mechanism.grid.initial=[1, 4]", "--seeds", 3)
    gaps = [
        ldpnet.run(SMALL, seed=seed, settings={"mechanism.grid.initial": 4}, engine="inline").gap.mean()
        for seed in range(3)
    ]
    assert (table.gap_low[1], table.gap_high[1]) == pytest.approx(
        stats.ttest_1samp(gaps, 0).confidence_interval()
    )
    assert table.delta[0] == pytest.approx(4 * table.delta[1])
    assert invoke("report", tmp_path / "out").exit_code == 0
    gap, delta = (pd.read_csv(tmp_path / f"out/report/{name}-rounds.csv") for name in ("gap", "delta"))
    assert gap.groupby("point").gap.last().to_dict() == pytest.approx({1: table.gap[0], 4: sum(gaps) / 3})
    assert delta.groupby("point").delta_bound.last().tolist() == pytest.approx(table.delta.tolist())
    typo = invoke("sweep", tmp_path / "config.yaml", "--over", "mechanism.gird=[1]")
    assert (typo.exit_code, "did you mean 'grid'" in typo.stderr) == (2, True)
    other = invoke("sweep", tmp_path / "config.yaml", "--seeds", 2, "--out", tmp_path / "out")
    assert (other.exit_code, "config differs" in other.stderr) == (2, True)


def test_a_killed_sweep_goes_on_where_it_stopped(tmp_path):
    config, lines = (
        write_config(tmp_path, SMALL | {"sweep": {"seeds": 2, "over": {"rounds": [400, 401, 402, 403]}}}),
        tmp_path / "out/cells.jsonl",
    )
    with subprocess.Popen([*COMMAND, "sweep", config, "--out", tmp_path / "out", "--jobs", "1"]) as process:
        eventually(lambda: lines.exists() and lines.read_text().count("\n") >= 2)
        workers = [child.pid for child in psutil.Process(process.pid).children()]
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, workers)))
    before = lines.read_text()
    lines.write_text(before + '{"id": "cut sh')
    assert invoke("resume", tmp_path / "out", "--jobs", 1).exit_code == 0
    assert (lines.read_text().startswith(before), lines.read_text().count('"curves"')) == (True, 8)


def test_reports_of_a_run_and_an_audit_have_their_figures(tmp_path):
    config = write_config(tmp_path, SMALL | {"topology": {"edges": [[HOSTILE, "b"], ["b", HOSTILE]]}})
    ldpnet.run(config, out=tmp_path / "run", engine="inline")
    invoke("audit", config, "--runs", 50, "--out", tmp_path / "audit")
    for folder, figures in (
        ("run", {"network", "delta-rounds", "gap-rounds", "gap-bits"}),
        ("audit", {"audit", "attacker"}),
    ):
        assert invoke("report", tmp_path / folder).exit_code == 0
        files = {path.name for path in (tmp_path / folder / "report").iterdir()}
        assert files == {"report.html"} | {
            f"{name}.{kind}" for name in figures for kind in ("png", "pdf", "csv")
        }
    plotted, metrics = (
        pd.read_csv(tmp_path / "run" / name) for name in ("report/gap-rounds.csv", "metrics.csv")
    )
    assert plotted.gap.tolist() == pytest.approx(metrics.gap[2:].tolist())
    assert plotted.agent[0].startswith("'=")


def test_the_page_shows_its_figures_in_a_browser_and_keeps_names_as_text(comparison, tmp_path):
    assert invoke("report", comparison[0]).exit_code == 0
    shutil.copy(comparison[0] / "report/report.html", tmp_path)  # Alone, without its figure files.
    with chromium(tmp_path / "profile") as tab:
        tab.open(tmp_path / "report.html")
        assert tab("[...document.images].map(image => image.naturalWidth)") == [1360] * 6
        assert tab.texts("td")[0] == HOSTILE.replace("\x1b", "\\x1b")
        assert tab.texts("h2")[1] == "Settings that won the tuning"
        assert tab.texts("h2:nth-of-type(2) + div tr:nth-child(3) td")[1:] == [
            "0.5",
            "algorithm.step.initial=0.5",
        ]

import pandas as pd
import pytest
from support import SMALL, invoke, write_config

import ldpnet

BASE = SMALL | {"rounds": 5, "algorithm": {"step": 0.1}}
UNPROVEN = {"unproven": {"algorithm.kind": "push_pull"}}


@pytest.mark.parametrize(
    ("command", "section", "status", "count"),
    [
        ("compare", {"deltas": [0.5], "variants": UNPROVEN}, 1, "1 of 3"),
        ("compare", {"deltas": [0.5], "variants": UNPROVEN | {"plain": {}}}, 0, "1 of 4"),
        ("sweep", {"over": {"mechanism.grid.initial": [1e-30, 1e-40]}}, 1, "2 of 2"),
        ("sweep", {"over": {"mechanism.grid.initial": [1e-30, 1]}}, 0, "1 of 2"),
    ],
)
def test_a_study_fails_only_if_all_that_it_is_about_failed(tmp_path, command, section, status, count):
    config, out = write_config(tmp_path, BASE | {command: section | {"seeds": 1}}), tmp_path / "out"
    for arguments in ((command, config, "--out", out), ("resume", out)):
        output = invoke(*arguments, "--jobs", 1)
        assert output.exit_code == status
        assert f"{count} runs failed" in output.stdout
    assert pd.read_csv(out / "results.csv").failed.sum() == int(count[0])
    assert invoke("report", out).exit_code == 0
    assert f"{count} runs failed" in (out / "report/report.html").read_text("utf-8")


def test_the_report_of_a_failed_run_gives_its_error(tmp_path):
    with pytest.raises(ldpnet.RunError):
        ldpnet.run(BASE, grid=1e-30, engine="inline", out=tmp_path / "run")
    assert invoke("report", tmp_path / "run").exit_code == 0
    assert "2^40 grid steps" in (tmp_path / "run/report/report.html").read_text("utf-8")

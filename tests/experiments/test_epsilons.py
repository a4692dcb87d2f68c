"""Comparisons at equal ε, and studies whose runs were calibrated under different bounds."""

import json
import math

import pandas as pd
import pytest
from scipy import optimize, stats
from support import SMALL, invoke, write_config

BASE = SMALL | {
    "rounds": 5,
    "algorithm": {"step": 0.1},
    "mechanism": {"kind": "gaussian", "target_delta": 0.3},
}
VARIANTS = {
    "noise": {"tune": {"mechanism": ["gaussian", "gaussian_messages"]}},
    "pure": {"mechanism": "laplace"},
    "rounded": {"mechanism": "rounding"},
    "exact": {"mechanism": "none"},
}


def compared(folder, config=BASE, **options):
    path = write_config(folder, config | {"compare": {"seeds": 1, "trials": 2, **options}})
    return invoke("compare", path, "--out", folder / "out", "--jobs", 1)


def gaussian_delta_at_zero(epsilon, delta):
    def excess(mu):
        first, second = stats.norm.cdf([mu / 2 - epsilon / mu, -mu / 2 - epsilon / mu])
        return first - math.exp(epsilon) * second - delta

    return 2 * stats.norm.cdf(optimize.brentq(excess, 0.01, 10) / 2) - 1


def test_variants_meet_each_epsilon_beside_each_delta(tmp_path):
    output = compared(tmp_path, variants=VARIANTS, deltas=[0.1], epsilons=[0.5, 2], epsilon_delta=1e-7)
    assert output.exit_code == 0, output.stderr
    table = pd.read_csv(tmp_path / "out/results.csv")
    ran, left = (table[table.target_epsilon.notna() & (table.seeds == seeds)] for seeds in (1, 0))
    assert ran.variant.tolist() == ["noise", "noise", "pure", "pure"]
    assert ran.epsilon.tolist() == pytest.approx([0.5, 2, 0.5, 2], rel=1e-4)
    assert (ran.epsilon_delta.tolist(), set(ran.epsilon_adjacency)) == ([1e-7, 1e-7, 0, 0], {"replace"})
    expected = [gaussian_delta_at_zero(0.5, 1e-7), gaussian_delta_at_zero(2, 1e-7), 0.244919, 0.761594]
    assert ran.delta.tolist() == pytest.approx(expected, rel=1e-4)
    assert table.delta[table.target_delta.notna()].tolist() == pytest.approx([0.1] * 3, rel=1e-4)
    assert (left.variant.tolist(), left.failed.tolist()) == (["rounded"] * 2, [0, 0])
    assert left[["delta", "epsilon", "gap"]].isna().all(axis=None)
    assert left.not_run.str.contains("states no ε").all()
    assert (table.variant == "exact").sum() == 1
    assert all(words in output.stdout for words in ("2 at δ = 1e-07", "rounded was not run at any ε"))

    cells = (tmp_path / "out/cells.jsonl").read_text()
    assert invoke("resume", tmp_path / "out").stdout == output.stdout
    assert (tmp_path / "out/cells.jsonl").read_text() == cells
    assert invoke("report", tmp_path / "out").exit_code == 0
    by_epsilon, by_delta = (
        pd.read_csv(tmp_path / f"out/report/{name}.csv") for name in ("frontier-epsilon", "frontier")
    )
    assert by_epsilon.variant.tolist() == [*ran.variant, "exact", "alone", "central"]
    assert by_delta.variant.tolist() == ["noise", "pure", "rounded", "exact", "alone", "central"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilons": [0]}, "compare.epsilons"),
        ({"epsilon_delta": 1}, "compare.epsilon_delta"),
        ({"variants": {"a": {"mechanism": "rounding"}}}, "no variant's mechanism states an ε"),
        ({"variants": {"a": {"mechanism.adjacency": "add_remove"}}}, "set mechanism.adjacency: replace"),
    ],
)
def test_what_cannot_be_compared_at_an_epsilon_is_refused(tmp_path, options, cause):
    output = compared(tmp_path, **{"variants": {"a": {}}, "epsilons": [1], **options})
    assert (output.exit_code, cause in output.stderr) == (2, True)


def test_a_study_says_when_its_targets_were_met_under_different_bounds(tmp_path):
    config, out = write_config(tmp_path, BASE), tmp_path / "out"
    assert "other bounds" not in invoke("sweep", config, "--seeds", 3, "--out", out, "--jobs", 1).stdout
    cells = [json.loads(line) for line in (out / "cells.jsonl").read_text().splitlines()]
    for cell in cells:
        del cell["bounds_edition"]
    for kept, is_mixed in ((3, False), (2, True)):
        (out / "cells.jsonl").write_text("".join(json.dumps(cell) + "\n" for cell in cells[:kept]))
        printed = invoke("resume", out, "--jobs", 1).stdout
        assert ("2 of 3 runs were calibrated by another release" in printed) == is_mixed
    assert pd.read_csv(out / "results.csv").other_bounds.tolist() == [2]

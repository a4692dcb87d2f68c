"""A δ that rests on what a user's class says of itself: how it is labelled, and how the audit tests it."""

import json
import math

import pandas as pd
import pytest
from support import invoke, write_config
from user_parts import Damped, Gossip, Tracker, TwoUniforms, kind

import ldpnet
from ldpnet.store.studies import AuditFolder

RULE = {"step": 0.1, "gradient": "batch"}
GRID = {"grid": 0.1}
BASE = {
    "rounds": 12,
    "topology": {"kind": "ring", "agents": 3},
    "data": {"name": "sensors", "dimension": 1, "bound": 1, "stream": {"per_round": 20}},
    "model": "mean",
    "algorithm": {"kind": "dsgd", "gradient_at": "broadcast", **RULE},
    "mechanism": {"kind": "smooth", **GRID},
    "runtime": {"engine": "inline"},
}
TRACKING = {"gradient_at": "broadcast", **RULE}
# By class: the section with its true claim, the built-in one that does the same, and what makes it false.
CLAIMS = {
    "TwoUniforms": ("mechanism", kind(TwoUniforms, **GRID), BASE["mechanism"], {"information": 0.05}),
    "Damped": ("mechanism", kind(Damped, **GRID), {"kind": "rounding", **GRID}, {"randomness": 0.05}),
    "Gossip": ("algorithm", kind(Gossip, **RULE), BASE["algorithm"], {"boost": 6}),
    "Tracker": ("algorithm", kind(Tracker, **TRACKING), {"kind": "tracking", **TRACKING}, {"boost": 6}),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_gives_the_delta_of_its_family_under_its_own_name(tmp_path, name):
    section, own, built_in, _ = CLAIMS[name]
    proved, claimed = ldpnet.run(BASE | {section: built_in}), ldpnet.run(BASE | {section: own})
    assert claimed.delta == pytest.approx(proved.delta)
    assert (claimed.guarantee.delta < 1, claimed.guarantee.is_claimed, proved.guarantee.caveats) == (
        True,
        True,
        (),
    )
    (caveat,) = claimed.guarantee.caveats
    assert caveat.text.startswith(f"δ rests on the claim of {name} that ")
    printed = invoke("check", write_config(tmp_path, BASE | {section: own})).stdout
    assert ("Privacy, as claimed: δ(0) ≤" in printed, caveat.text in printed) == (True, True)


def test_claimed_figures_match_a_calculation_by_hand():
    """A record moves θ by 0.1 × 2/20, a tenth of a grid step, and half of that is left after each round."""
    shifts = [0.1 * 0.5**t for t in range(11)]
    fisher = ldpnet.check(BASE, mechanism=kind(TwoUniforms, information=8, **GRID))
    assert fisher["guarantee"]["delta"] == pytest.approx(
        math.sin(math.sqrt(8 / 4 * sum(s * s for s in shifts)))
    )
    assert ldpnet.check(BASE, mechanism=kind(Damped, **GRID))["guarantee"]["delta"] == pytest.approx(
        sum(shifts)
    )


def test_the_label_goes_wherever_the_delta_goes(tmp_path):
    both = BASE | {"mechanism": CLAIMS["TwoUniforms"][1], "algorithm": CLAIMS["Gossip"][1]}
    config, run, sweep = write_config(tmp_path, both), tmp_path / "run", tmp_path / "sweep"
    places = {
        "run": invoke("run", config, "--out", run).stdout.rpartition("Complete after")[2],
        "resume": invoke("resume", run, "--rounds", 14).stdout,
        "sweep": invoke("sweep", config, "--seeds", 1, "--jobs", 1, "--out", sweep).stdout,
        "results.csv": pd.read_csv(sweep / "results.csv").caveats[0],
        "summary.json": str(json.loads((run / "summary.json").read_text())["caveats"]),
        "model.json": str(json.loads((run / "model.json").read_text())["privacy"]["caveats"]),
        "check --json": str(json.loads(invoke("check", config, "--json").stdout)["caveats"]),
    }
    for folder in (run, sweep):
        assert invoke("report", folder).exit_code == 0
        places[f"report of {folder.name}"] = next((folder / "report").glob("*.html")).read_text()
    for place, text in places.items():
        assert all(f"the claim of {name}" in " ".join(text.split()) for name in ("TwoUniforms", "Gossip")), (
            place
        )


def test_dynamics_are_no_claim_where_the_proof_does_not_use_them():
    guarantee = ldpnet.run(BASE, algorithm=kind(Gossip, boost=6, **RULE), mechanism="gaussian").guarantee
    assert (guarantee.delta < 1, guarantee.is_claimed) == (True, False)


@pytest.mark.parametrize("name", CLAIMS)
def test_the_audit_passes_a_true_claim_and_catches_a_false_one(tmp_path, name):
    section, own, _, lie = CLAIMS[name]
    passed = invoke("audit", write_config(tmp_path, BASE | {section: own}), "--runs", 1000, "--json")
    assert passed.exit_code == 0
    assert all(agent["delta"] / 6 < agent["estimate"] for agent in json.loads(passed.stdout)["agents"])
    caught = invoke("audit", write_config(tmp_path, BASE | {section: own | lie}), "--runs", 3000)
    assert (caught.exit_code, "the claimed δ is too small" in caught.stdout) == (1, True)
    assert (f"the claim of {name}" in caught.stdout, "certified" in caught.stdout) == (True, False)


def test_a_flaw_between_the_inputs_that_the_runs_meet_is_caught_in_a_single_draw(tmp_path):
    """θ stays near a grid point, where this quantizer never wavers. Across the middle, its law jumps by 1."""
    config = write_config(tmp_path, BASE | {"mechanism": kind(Damped, randomness=0, **GRID)})
    assert invoke("audit", config, "--runs", 100, "--out", tmp_path / "audit").exit_code == 1
    result = json.loads((tmp_path / "audit/audit.json").read_text())
    assert [agent["estimate"] for agent in result["agents"]] == [0, 0, 0]
    low, high = result["draw"]["inputs"]
    assert low < 0.5 <= high
    assert (result["draw"]["lower"], result["draw"]["delta"]) == (pytest.approx(1, abs=1e-3), high - low)
    assert AuditFolder(tmp_path / "audit").read().draw.crossed

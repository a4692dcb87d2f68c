import re
import subprocess
import sys

import pytest
from support import COMMAND, ROOT, invoke, write_config

import ldpnet
from ldpnet import InputError, limits

RING = {
    "rounds": 10,
    "topology": {"kind": "ring", "agents": 4},
    "data": {"name": "sensors", "stream": {"per_round": 5}},
    "model": "mean",
    "runtime": {"engine": "inline"},
}
PLANNED = {"data": {"records": 500, "features": 3, "bound": 1}, "model": {"kind": "logistic", "clip": 1}}
TUNED = {"variants": {"a": {}}, "tune": {"rounds": [2, 3]}}


def test_the_page_states_every_limit_and_no_other():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    stated = re.findall(r"^\| ([\d,]+) \| (.*?) \|", page, re.M)
    coded = [own for own in vars(limits).values() if isinstance(own, limits.Limit)]
    assert stated == [(f"{limit.most:,}", limit.what) for limit in coded]


def test_a_limit_admits_itself():
    limits.Limit(1000, "geese").enforce(1000, "farm")
    with pytest.raises(InputError, match="farm: 1,001 geese are above the limit of 1,000; sell one"):
        limits.Limit(1000, "geese", "sell one").enforce(1001, "farm")


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"topology.agents": 50_000, "data.dimension": 10**6}, "data.dimension: 50,000,000,000 coordinates"),
        ({"topology": {"edges": [[0, 1], [1, 2], [2, 0]]}, "data.dimension": 4 * 10**7}, "120,000,000 coord"),
        ({"topology": {"kind": "complete", "agents": 3000}}, "topology: 8,997,000 edges"),
        ({"rounds": 10**9}, "rounds: 1,000,000,000 rounds with a δ"),
        ({"rounds": 10**9, "mechanism.budget": 0.5}, "rounds with a δ"),
        ({"rounds": 5 * 10**7, "algorithm.gradient": "batch"}, "limit of 20,000,000"),
        ({"rounds": 5 * 10**7, "algorithm.gradient_at": "broadcast"}, "limit of 20,000,000"),
        ({"rounds": 10**8, "faults.stragglers": 0.1}, "400,000,000 rounds of all agents"),
        ({"rounds": 10**9, "step": lambda t: 0.1}, "step: 1,000,000,000 rounds of a step"),
        ({"rounds": 10**8, "mechanism": "none", "monitor.every": 2}, "monitor.every: 200,000,000 rows"),
        ({"rounds": 10**6, "data.dimension": 1000, "monitor": {"every": 1, "history": True}}, "history: 4,0"),
        ({"data.stream.per_round": 10**9}, "data.stream: 2,000,000,000 numbers"),
        ({"algorithm": {"kind": "fedavg", "local_steps": 10**8}}, "local_steps: 100,000,000 gradients"),
        ({"mechanism": {"kind": "gaussian", "target_epsilon": 1e300}}, "target_epsilon: should be less"),
        (PLANNED | {"data.classes": 10**9}, "data.classes: should be less"),
        (
            PLANNED | {"data.records": 10**9, "data.stream.mode": "resample"},
            "4,000,000,040 records and draws",
        ),
        (PLANNED | {"rounds": 10**6, "data.stream": {"mode": "resample", "per_round": 10**4}}, "and draws"),
    ],
)
def test_check_refuses_what_is_too_large(settings, refusal):
    with pytest.raises(InputError, match=refusal):
        ldpnet.check(RING, settings=settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"rounds": 10**9, "mechanism": "none"},
        {"rounds": 10**6, "topology.agents": 400, "step": 1e-4},
        PLANNED | {"topology.agents": 100, "data.features": 10**7},
    ],
)
def test_check_takes_large_sizes_that_cost_it_little(settings):
    assert ldpnet.check(RING, settings=settings)["rounds"] == settings.get("rounds", 10)


@pytest.mark.parametrize(
    ("command", "changes", "refusal"),
    [
        ("audit --runs 20000000", {}, "--runs: 20,000,000 runs in an audit"),
        ("audit --rounds 2000000", {"rounds": 2 * 10**6}, "--rounds: 2,000,000 rounds in an audit"),
        ("audit --runs 9000000 --set data.dimension=1000", {}, "360,000,000,000 coordinates"),
        ("audit --set data.records_per_person=5000", {"mechanism": "duchi"}, "5,000 records of a person"),
        ("sweep --seeds 60000 --over rounds=2,3", {}, "sweep.seeds: 120,000 runs"),
        ("compare --seeds 40000", {"compare": {"variants": {"a": {}}}}, "compare.seeds: 120,000 runs"),
        ("compare", {"compare": TUNED | {"trials": 5000}}, "compare.trials: 5,000 trials"),
        ("compare", {"rounds": 10**9, "compare": {"variants": {"a": {}}}}, "rounds with a δ"),
        ("sweep --seeds 100000 --jobs 100000", {}, "--jobs: 100,000 jobs would take"),
    ],
)
def test_a_study_that_is_too_large_is_refused_and_leaves_nothing(tmp_path, command, changes, refusal):
    output = invoke(*command.split(), write_config(tmp_path, RING | changes), "--out", tmp_path / "out")
    assert (output.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert refusal in output.stderr


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("resume --rounds 900000000", "rounds with a δ"),
        (f"replay --from {10**30}", "--from"),
        ("replay --speed inf", "--speed"),
        ("replay --speed nan", "--speed"),
        (f"attack --iterations {10**12}", "--iterations"),
        (f"attack --adaptive --window {10**30}", "--window"),
    ],
)
def test_flags_for_a_stored_run_have_limits(tmp_path, command, refusal):
    ldpnet.run(RING, out=tmp_path / "run")
    output = invoke(*command.split(), tmp_path / "run")
    assert output.exit_code == 2 and refusal in output.stderr
    assert ldpnet.load(tmp_path / "run").status == "complete"


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"data.dimension": 400_000}, "data.dimension"),
        ({"topology": {"kind": "complete", "agents": 40}, "data.dimension": 5000}, "topology"),
        ({"faults.delay": 5000, "data.dimension": 1000}, "faults.delay"),
        ({"rounds": 10_000, "model.clip": 1, "data.stream.per_round": 1000}, "data.stream"),
        ({"topology.agents": 40, "engine": "processes"}, "runtime.engine"),
    ],
)
def test_check_warns_and_run_refuses_what_does_not_fit(monkeypatch, tmp_path, settings, key):
    monkeypatch.setattr(limits, "machine_memory", lambda: 150e6)
    assert any(f"refused: {key}:" in text for text in ldpnet.check(RING, settings=settings)["warnings"])
    with pytest.raises(InputError, match=f"{key}: .* GiB of memory"):
        ldpnet.run(RING, settings=settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert ldpnet.run(RING).status == "complete"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
def test_a_cap_on_the_address_space_counts(tmp_path):
    config = write_config(tmp_path, RING | {"faults": {"delay": 10_000}})
    command = [*COMMAND, "run", config, "--out", tmp_path / "run", "--set", "data.dimension=5000"]
    capped = ["sh", "-c", 'ulimit -v 2500000 && exec "$@"', "sh", *command]
    done = subprocess.run(capped, capture_output=True, text=True)
    assert done.returncode == 2
    assert "faults.delay: " in done.stderr and "at least 3.0 GiB" in done.stderr  # 10,000 × 8 × 5,000 floats.

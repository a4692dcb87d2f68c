import json

import pytest
from support import SMALL, invoke, plan_of

from ldpnet.config.examples import examples
from ldpnet.config.origin import Origin
from ldpnet.config.source import read_source, to_yaml
from ldpnet.config.validate import to_plain, validate
from ldpnet.planning.prepare import prepare

BASE = """\
rounds: 50
topology: {kind: ring, agents: 3}
data:
  name: sensors
model: {kind: mean}
"""
BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 9)}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BASE + "sead: 1", ":6: sead: unknown key; did you mean 'seed'?"),
        (BASE + "rounds: 9", ":6: rounds: duplicate key; it is already set on line 1"),
        (
            BASE + "algorithm:\n  step:\n    intial: 1",
            ":8: algorithm.step.intial: unknown key; did you mean 'initial'?",
        ),
        (BASE + "eigenvector: none", "did you mean 'algorithm.eigenvector'?"),
        (BASE + "algorithm: {eigenvector: onlin}", "did you mean 'online'?"),
        (
            BASE + "mechanism: {kind: rouding}",
            ":6: mechanism.kind: unknown kind 'rouding'; did you mean 'rounding'?",
        ),
        (
            BASE + "mechanism: {grid: {initial: -1}}",
            ":6: mechanism.grid.initial: should be greater than 0, not -1",
        ),
        (
            BASE + "mechanism: {grid: {initial: [1, 0, 1]}}",
            "mechanism.grid.initial.1: should be greater than 0",
        ),
        (
            BASE + "mechanism: {grid: {initial: [1, 1]}}",
            ":6: mechanism.grid.initial: has 2 values for 3 agents",
        ),
        (BASE + "mechanism: {grid: {initial: {7: 1}}}", "no agent has this name"),
        (BASE + "seed: yes", ":6: seed: should be a valid integer, not 'yes'"),
        (BASE + "seed: true", "should be a valid integer, not True"),
        (BASE + "seed: '3'", "should be a valid integer"),
        (BASE + "algorithm: {step: .nan}", ":6: algorithm.step: must be a finite number"),
        (BASE + "seed: !!python/object:os.system x", "is not supported"),
        (BASE.replace("50", "0"), ":1: rounds: should be greater than or equal to 1"),
        (BASE.replace("  name", "\tname"), ":4: not valid YAML: YAML is indented with spaces"),
        (BASE.replace("model: {kind: mean}\n", ""), "model: is required"),
        (BASE.replace("kind: mean", "knd: mean"), ":5: model.knd: unknown key; did you mean 'kind'?"),
        (BASE.replace("mean", "logistic"), ":5: model.kind: `sensors` has no labels"),
        (
            BASE.replace("kind: ring, agents: 3", "edges: [[0, 1], [1, 1.5]]"),
            ":2: topology.edges.1: an agent is",
        ),
        (BASE.replace("ring, agents: 3", "complete, agents: 90000"), "the limit of 5,000,000"),
        ("- 1", "a config is a mapping"),
        ("", "a config is a mapping"),
        ("a: &a [*a]", "aliases expanded"),
        (BOMB, "aliases expanded"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_config_names_file_line_and_key(tmp_path, text, expected):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    result = invoke("run", path, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"error: {path}")
    assert expected in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_numbers_overrides_and_encodings(tmp_path, encoding):
    path = tmp_path / "a.yaml"
    path.write_bytes((BASE + "algorithm: {step: {initial: 1e-3}}").replace("\n", "\r\n").encode(encoding))
    outlook = json.loads(
        invoke("check", path, "--json", "--set", "rounds=1e2", "--set", "topology.agents=4").stdout
    )
    assert (outlook["step"], outlook["rounds"], len(outlook["agents"])) == (0.001, 100, 4)


def test_bad_override_is_blamed_on_the_override():
    result = invoke("check", "sensors", "--set", "algorithm.step.decai=1")
    assert result.exit_code == 2
    assert "--set: algorithm.step.decai: unknown key; did you mean 'decay'?" in result.stderr


def test_resolved_config_loads_as_itself(tmp_path):
    config = plan_of(SMALL, graph=[["no", "1e3"], ["1e3", "no"]], algorithm={}).config
    (tmp_path / "resolved.yaml").write_text(to_yaml(to_plain(config)))
    assert config.algorithm.step.initial is not None
    assert prepare(read_source(tmp_path / "resolved.yaml")).config == config


def test_init_lists_and_writes_examples_without_overwriting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert all(name in invoke("init").stdout for name in examples())
    assert invoke("init", "sensors").exit_code == 0
    assert validate(read_source(tmp_path / "sensors.yaml").values, Origin(tmp_path)).rounds > 1
    assert invoke("init", "sensors").exit_code == 2
    assert "did you mean 'sensors'" in invoke("init", "sensor").stderr


def test_a_run_folder_does_not_hide_the_example_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sensors").mkdir()
    assert invoke("check", "sensors").exit_code == 0

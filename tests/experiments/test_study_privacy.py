"""What a study says about its δ, and whether its runs share their noise."""

import stat

import pandas as pd
import pytest
from support import SMALL, invoke, trace_bytes, write_config

import ldpnet
from ldpnet.config.source import Source
from ldpnet.experiments.cells import Cell
from ldpnet.experiments.stacking import run_family

NOISY = SMALL | {"rounds": 5, "algorithm": {"step": 0.1}, "mechanism": {"kind": "gaussian", "noise": 2}}
CANCER = NOISY | {"data": {"name": "breast_cancer"}, "model": {"kind": "logistic", "clip": 1}}
SHARED = "Runs with one seed share their noise"


def studied(folder, command, config, *options):
    output = invoke(command, write_config(folder, config), "--out", folder / "out", "--jobs", 1, *options)
    assert output.exit_code == 0, output.stderr
    table = pd.read_csv(folder / "out/results.csv", keep_default_na=False)
    return " ".join(output.stdout.split()), [" ".join(map(str, row)) for row in table.to_numpy()]


def test_each_cell_of_a_secure_study_has_a_key_that_only_its_owner_can_read(tmp_path):
    """The two cells have one seed, and differ in nothing that an agent does."""
    config = NOISY | {"secure": True, "trace": "full"}
    printed, rows = studied(tmp_path, "sweep", config, "--seeds", 1, "--over", "monitor.every=[1,2]")
    first, second = cells = list((tmp_path / "out/runs").iterdir())
    assert len({(cell / "private/secret.key").read_bytes() for cell in cells}) == 2
    assert [stat.S_IMODE((cell / "private").stat().st_mode) for cell in cells] == [0o700] * 2
    assert trace_bytes(first) != trace_bytes(second)
    assert ldpnet.load(first).theta.tolist() != ldpnet.load(second).theta.tolist()
    assert all(ldpnet.verify(cell).ok for cell in cells)
    assert "Each of these had a key of its own" in printed
    assert not any(SHARED in text for text in (printed, *rows))


@pytest.mark.parametrize(("secure", "results"), [(True, 3), (False, 1)])
def test_stacked_cells_of_one_seed_share_their_noise_unless_they_are_secure(secure, results):
    cell = Cell(Source(NOISY | {"secure": secure, "trace": "none", "runtime": {"engine": "inline"}}))
    assert len({outcome.gap for _, outcome in run_family([cell] * 3)}) == results


@pytest.mark.parametrize(
    ("command", "section"),
    [("sweep", {"seeds": 1}), ("compare", {"seeds": 1, "variants": {"plain": {}}})],
)
def test_tables_carry_the_caveats_and_say_that_seeded_runs_share_noise(tmp_path, command, section):
    (caveat,) = ldpnet.check(CANCER)["caveats"]
    printed, rows = studied(tmp_path, command, CANCER | {command: section})
    for text in (printed, *rows):
        assert (caveat in text, SHARED in text) == (True, True)


def test_a_seed_that_failed_on_a_record_counts_in_the_worst_delta(tmp_path):
    (tmp_path / "mine.py").write_text("""from ldpnet.extend import Mean
class Touchy(Mean):
    def record_gradients(self, theta, records):
        if theta.ndim == 1 and theta[0] > 0 and records.features[0, 0] > 1.97:
            raise ValueError("too warm")
        return super().record_gradients(theta, records)
""")
    data = {"name": "sensors", "stream": {"per_round": 2}}
    config = NOISY | {"data": data, "model": {"kind": "mine.py:Touchy", "clip": 0.1}}
    studied(tmp_path, "sweep", config, "--seeds", 8)
    (row,) = pd.read_csv(tmp_path / "out/results.csv").itertuples()
    assert 0 < row.failed < 8
    assert row.delta == 1


def test_a_replay_ends_with_the_conditions_of_its_delta(tmp_path):
    ldpnet.run(CANCER, out=tmp_path, engine="inline")
    notes = invoke("replay", tmp_path).stderr
    assert "Preprocessing read the private data" in notes
    assert SHARED in notes


def test_a_replay_says_that_a_failure_took_the_guarantee(tmp_path):
    def gradient(theta, features, labels):
        if theta.any():
            raise ValueError("a record may have caused this")
        return theta + 1

    with pytest.raises(ldpnet.RunError):
        ldpnet.run(
            CANCER, model=ldpnet.custom_model(gradient=gradient, clip=1), out=tmp_path, engine="inline"
        )
    assert "no guarantee for agents 0: a record may have caused" in invoke("replay", tmp_path).stderr

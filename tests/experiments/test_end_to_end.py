import gzip
import json
import signal
import tempfile

import arff
import numpy as np
import pytest
from planted_bugs import BUGS, SOUND, patients
from scipy import stats
from support import SMALL, invoke, write_config
from user_parts import Damped, Gossip, kind

from ldpnet.experiments.end_to_end import sides
from ldpnet.experiments.end_to_end.rewriting import TableFile
from ldpnet.files.sheet import Reading, Text
from ldpnet.files.tables import read_table
from ldpnet.store.studies import AuditFolder
from ldpnet.views.audit import audit_command

EACH_THEIR_OWN = SOUND | {"data": SOUND["data"] | {"file": ["north.csv", "patients.csv"]}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With the tables, and a place of its own for temporary files."""
    patients().to_csv(tmp_path / "patients.csv", index=False)
    patients(seed=1).to_csv(tmp_path / "north.csv", index=False)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    before = signal.getsignal(signal.SIGTERM)
    yield tmp_path
    signal.signal(signal.SIGTERM, before)


def audit(folder, config, *options):
    return invoke("audit", write_config(folder, config), *options)


def audited(folder, config, *options):
    result = audit(folder, config, "--json", *options)
    return result.exit_code, json.loads(result.stdout)


def changed(name, rows, **cells):
    table = patients()
    table.loc[rows, list(cells)] = list(cells.values())
    table.to_csv(name, index=False)
    return name


def test_the_sound_config_passes_just_under_its_certificate_and_leaves_no_record(folder):
    """The worst pair of records reaches the Gaussian mechanism's δ, which is exact."""
    status, found = audited(folder, SOUND, "--end-to-end", "--runs", 600, "--out", "out")
    (agent,) = found["agents"]
    assert (status, agent["crossings"]) == (0, [])
    assert 0.1 < agent["lower"] < agent["delta"] == pytest.approx(0.3, rel=1e-3)
    assert agent["estimate"] == pytest.approx(0.3, abs=0.08)
    assert 0.3 < found["end_to_end"]["lower_epsilon"] < found["guarantee"]["epsilon"]
    assert len(found["guarantee"]["points"]) > 10
    assert list((folder / "scratch").iterdir()) == []
    stored = "".join(path.read_text(encoding="utf-8") for path in (folder / "out").rglob("*.*"))
    assert [cell for cell in patients()[["age", "pulse"]].to_numpy().flat if str(cell) in stored] == []


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_fails_the_audit(folder, bug):
    with bug():
        status, found = audited(folder, SOUND, "--end-to-end", "--runs", 600)
    (agent,) = found["agents"]
    assert (status, found["guarantee"]["caveats"]) == (1, [])
    assert agent["lower"] > agent["delta"] == pytest.approx(0.3, rel=1e-3)


def test_scaling_that_is_fitted_on_the_data_is_seen_and_blamed(folder):
    config = SOUND | {"data": SOUND["data"] | {"ranges": {}}}
    far = changed("far.csv", [0], age=1e6, pulse=1e6)
    result = audit(folder, config, "--adjacent", far, "--runs", 200)
    assert result.exit_code == 1
    assert "This is the caveat: Preprocessing read the private data" in " ".join(result.stdout.split())


@pytest.mark.parametrize(("randomness", "status"), [(1, 0), (1e-9, 1)])
def test_a_users_mechanism_and_algorithm_are_held_to_their_claims(folder, randomness, status):
    """A mean that is just above half a grid step on one side, and just below it on the other."""
    for name, first in (("above.csv", 0.51), ("below.csv", 0.49)):
        (folder / name).write_text("\n".join(map(str, ["x,y", f"{first},0", *["0.5,0"] * 19])))
    config = SOUND | {
        "rounds": 2,
        "data": {"file": "above.csv", "ranges": {"x": [-1, 1], "y": [-1, 1]}, "test_fraction": 0},
        "model": "mean",
        "algorithm": kind(Gossip, step=0.5),
        "mechanism": kind(Damped, randomness=randomness, grid=0.5),
    }
    config["data"] |= {"header": True, "separator": ",", "skip_rows": 0}
    exit_code, found = audited(folder, config, "--adjacent", "below.csv", "--runs", 60)
    assert (exit_code, found["agents"][0]["delta"] < 0.8) == (status, True)


def test_two_files_of_one_agent_are_audited_and_the_stored_command_repeats_it(folder, monkeypatch):
    files = [changed(f"{label}.csv", [0], age=0, pulse=200, outcome=label) for label in ("ill", "well")]
    options = "--files", *files, "--agent", 1, "--runs", 500, "--confidence", 0.9, "--out", "out"
    status, found = audited(folder, EACH_THEIR_OWN, *options)
    (agent,) = found["agents"]
    assert (status, agent["id"], found["level"], found["end_to_end"]["records"]) == (0, 1, 0.1, 1)
    assert 0.1 < agent["lower"] < 0.3
    command = audit_command(AuditFolder(folder / "out").read())
    monkeypatch.chdir(folder / "out")
    (again,) = json.loads(invoke(*command.split()[1:], "--json").stdout)["agents"]
    assert again["lower"] == pytest.approx(agent["lower"], abs=0.01)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (patients()[1:], "they have 40 and 39 records"),
        (
            patients().assign(age=lambda table: table.age + (table.index < 2)),
            "differ in 2 records (rows 2, 3)",
        ),
        (patients().assign(weight=70), "only one has the columns weight"),
    ],
)
def test_files_that_are_not_adjacent_are_refused_with_the_cause(folder, other, cause):
    other.to_csv("other.csv", index=False)
    result = audit(folder, SOUND, "--files", "patients.csv", "other.csv", "--out", "out")
    assert (result.exit_code, "are not adjacent" in result.stderr, cause in result.stderr) == (2, True, True)
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        (SMALL, ["--end-to-end"], "takes table files"),
        (SOUND, ["--agent", 0], "go with --end-to-end"),
        (SOUND, ["--adjacent", "a", "--files", "a", "b"], "not both"),
        (SOUND, ["--end-to-end", "--runs", 10**8], "--runs"),
        (EACH_THEIR_OWN, ["--adjacent", "north.csv"], "say with --agent"),
        (EACH_THEIR_OWN, ["--files", "north.csv", "patients.csv"], "say with --agent"),
    ],
)
def test_what_cannot_be_audited_is_refused(folder, config, options, cause):
    result = audit(folder, config, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_ctrl_c_leaves_no_copy_of_the_table(folder, monkeypatch):
    copies = []

    def interrupted(source):
        copies.extend((folder / "scratch").rglob("*.csv"))
        raise KeyboardInterrupt

    monkeypatch.setattr(sides, "prepare", interrupted)
    assert audit(folder, SOUND, "--end-to-end").exit_code == 130
    assert (len(copies), list((folder / "scratch").iterdir())) == (1, [])


def test_a_record_that_stops_the_run_from_starting_is_a_finding(folder):
    config = SOUND | {"data": SOUND["data"] | {"on_missing": "refuse"}, "mechanism": "none"}
    result = audit(folder, config, "--end-to-end", "--runs", 50, "--out", "out")
    found = AuditFolder(folder / "out").read()
    assert (result.exit_code, found.end_to_end.refused) == (0, ["missing cells"])
    assert "a copy of" in result.stderr
    # Without a mechanism every guess is right, and δ's two limits have a quarter of the level each.
    assert found.agents[0].lower == pytest.approx(2 * stats.beta.ppf(0.01 / 4, 50, 1) - 1)


def write_arff(table, path):
    kinds = {"town": ["Oslo", "Bern"], "outcome": ["ill", "well"]}
    attributes = [(name, kinds.get(name, "REAL")) for name in table]
    path.write_text(
        arff.dumps({"relation": "r", "attributes": attributes, "data": table.to_numpy().tolist()})
    )


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "blanks": lambda table, path: table.to_csv(path, index=False, sep=" "),
    "windows": lambda table, path: table.to_csv(path, index=False, lineterminator="\r\n", encoding="utf-16"),
    "two lines": lambda table, path: table.assign(note="a,\nb").to_csv(path, index=False),
    "gz": lambda table, path: path.write_bytes(gzip.compress(table.to_csv(index=False).encode())),
    "json": lambda table, path: table.to_json(path, orient="records"),
    "arff": write_arff,
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "npz": lambda table, path: np.savez(path, **{name: np.array(table[name].tolist()) for name in table}),
}


def cells_of(path):
    sheet, cells = read_table(path, Reading()), {}
    for place, (name, column) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        if name in ("town", "outcome", "note"):
            assert isinstance(column, Text)
            cells[name] = [column.values[code] for code in column.codes]
        else:
            cells[name] = np.nan_to_num(sheet.numbers(place, ""), nan=-1).tolist()
    return cells


@pytest.mark.parametrize("form", WRITERS)
def test_a_copy_differs_in_the_replaced_cells_only(folder, form):
    if form == "parquet":
        pytest.importorskip("pyarrow")
    table, path = patients(6), folder / f"original.{form}"
    WRITERS[form](table, path)
    file = TableFile(read_table(path, Reading()), Reading())
    expected = (table.assign(note="a,\nb") if form == "two lines" else table).to_dict("list")
    assert cells_of(file.write([1, 5], {}, folder)) == expected
    for row in (1, 5):
        expected["age"][row], expected["pulse"][row], expected["town"][row] = 0.25, -1, "Bern"
    assert cells_of(file.write([1, 5], {0: 0.25, 1: None, 2: "Bern"}, folder)) == expected


def test_a_copy_of_a_libsvm_file_differs_in_the_replaced_cells_only(folder):
    (path := folder / "original").write_text("+1 1:0.5 2:3\n-1 2:4\n\n+1 1:7\n")
    file = TableFile(read_table(path, Reading()), Reading())
    assert cells_of(file.write([2], {}, folder)) == {"label": [1, -1, 1], "1": [0.5, 0, 7], "2": [3, 4, 0]}
    copy = file.write([2], {0: "-1", 1: None, 2: 0.25}, folder)
    assert cells_of(copy) == {"label": [1, -1, -1], "1": [0.5, 0, 0], "2": [3, 4, 0.25]}


def test_other_headers_make_two_files_not_adjacent(folder):
    patients()[["pulse", "age", *patients().columns[2:]]].to_csv("swapped.csv", index=False)
    result = audit(folder, SOUND, "--adjacent", "swapped.csv")
    assert (result.exit_code, "columns are in another order" in result.output) == (2, True)
    for name, towns in (("a.arff", "Oslo,Bern"), ("b.arff", "Bern,Oslo")):
        header = f"@attribute age real\n@attribute town {{{towns}}}\n@attribute outcome {{ill,well}}"
        (folder / name).write_text(f"@relation r\n{header}\n@data\n" + "40,Oslo,ill\n50,Bern,well\n" * 9)
    config = SOUND | {"data": {"file": "a.arff", "label": "outcome", "ranges": {"age": [0, 100]}}}
    result = audit(folder, config, "--adjacent", "b.arff")
    assert (result.exit_code, "list other categories for town" in result.output) == (2, True)


def test_a_record_that_ends_runs_is_a_finding_and_no_crossing(folder):
    (folder / "mine.py").write_text(
        "from ldpnet.models.convex import Logistic\n"
        "class Picky(Logistic):\n"
        "    def record_gradients(self, theta, records):\n"
        "        assert abs(records.features[:, 0]).max() < 0.99\n"
        "        return super().record_gradients(theta, records)\n"
    )
    config = SOUND | {"rounds": 1, "model": {"kind": "mine.py:Picky", "clip": 0.2}}
    status, found = audited(folder, config, "--end-to-end", "--runs", 30)
    failed, pair = found["end_to_end"]["failed"], found["end_to_end"]["sides"]
    assert (status, "values far above, lowest label" in failed, set(pair) & set(failed)) == (0, True, set())


@pytest.mark.parametrize("confidence", ["nan", "0.9999999999999999", "0.4", "1"])
def test_a_confidence_that_means_nothing_is_refused(folder, confidence):
    result = audit(folder, SOUND, "--end-to-end", "--confidence", confidence)
    assert (result.exit_code, "from 0.5 to" in result.output) == (2, True)


@pytest.mark.parametrize(
    ("config", "options", "verdict"),
    [
        # Ten of ten hits give a chance of 0.0025^0.1 = 0.549 on each side.
        (SOUND, ["--end-to-end", "--runs", 10], "can show a δ of about 0.0986 at best"),
        (SOUND, ["--runs", 10], "too few runs"),
        (SOUND, ["--adjacent", "patients.csv", "--runs", 50], "none was possible"),
        (SMALL | {"rounds": 4, "mechanism": {"grid": 1e-6}}, ["--runs", 200], "none to cross"),
    ],
)
def test_an_audit_that_could_not_have_failed_says_so(folder, config, options, verdict):
    assert verdict in " ".join(audit(folder, config, *options).stdout.split())

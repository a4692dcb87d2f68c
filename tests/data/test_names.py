"""Classes, categories, persons and agents whose names look like numbers."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from support import invoke, plan_of

import ldpnet
from ldpnet import InputError

NAMES = [
    ("1.1", "1.10"),
    ("001", "01"),
    ("1000", "1e3"),
    ("80000000000000000001", "80000000000000000002"),
]
BASE = {"topology": {"edges": [[0, 1], [1, 0]]}, "model": "softmax", "mechanism": "none", "rounds": 30}


def frame_of(**columns):
    columns = {"x": [1, 2, 4], "y": ["u", "v"]} | columns
    return pd.DataFrame(
        {key: [cells[row % len(cells)] for row in range(12)] for key, cells in columns.items()}
    )


def as_arff(frame, path):
    header = "".join(f"@attribute {name} numeric\n" for name in frame)
    path.write_text(f"@relation r\n{header}@data\n{frame.to_csv(index=False, header=False)}")


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "npz": lambda frame, path: np.savez(path, **{name: np.array(frame[name].tolist()) for name in frame}),
    "arff": as_arff,
}


def saved(folder, frame, kind="csv", stem="t"):
    WRITERS[kind](frame, path := folder / f"{stem}.{kind}")
    return path


def problem_of(path, topology=BASE["topology"], **data):
    data = {"file": path, "label": "y", "test_fraction": 0, "scale": "none"} | data
    return plan_of(BASE | {"topology": topology, "data": data}).problem


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("names", NAMES, ids="-".join)
def test_two_spellings_are_two_classes_categories_and_agents(tmp_path, names, kind):
    if kind == "parquet":
        pytest.importorskip("pyarrow")
    path = saved(tmp_path, frame_of(y=names, code=names, site=names), kind)
    topology = {"edges": [list(names)], "directed": False}
    problem = problem_of(path, topology, agent="site", categorical=["code"], drop="x", test_file=path)
    assert list(map(str, problem.classes)) == list(names)
    assert problem.test.labels.tolist() == [0, 1] * 6
    for place, shard in enumerate(problem.shards):
        assert shard.labels.tolist() == [place] * 6
        assert shard.features[:, :2].tolist() == [[1 - place, place]] * 6


def test_libsvm_labels_keep_their_spelling(tmp_path):
    (tmp_path / "t").write_text("# codes\n" + "1.1 1:2\n\n 1.10 1:3 # late\n+1 1:1\n" * 3)
    assert problem_of(tmp_path / "t", label=None).classes == [1, "1.1", "1.10"]


def test_a_gap_does_not_round_long_ids_in_parquet(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    ids = [2**60 + 1, 2**60 + 2]
    parquet.write_table(pyarrow.table({"x": [1] * 6, "y": [*ids, None] * 2}), tmp_path / "t")
    assert problem_of(tmp_path / "t", on_missing="drop").classes == ids


def test_what_programs_do_to_a_number_makes_no_other_class(tmp_path):
    labels = ["1", "1.0", "+1", "1.00", "1.000000000000000000e+00", "-0.0", "0", "1e+05", "100000"]
    assert problem_of(saved(tmp_path, frame_of(y=labels))).classes == [0, 1, 100000]
    assert problem_of(saved(tmp_path, frame_of(y=["TRUE", "false"]))).classes == ["False", "True"]


def test_spellings_stay_with_their_rows_among_blank_and_dropped_ones(tmp_path):
    codes = {name: ["01", "001"] for name in "abcde"}
    rows = "01,01,01,01,01,01\n\n,01,01,01,01,01\n001,001,001,001,001,001\n"
    (tmp_path / "t").write_text("a,b,c,d,e,y\n\n" + rows * 2)
    path = tmp_path / "t"
    test = problem_of(path, categorical=codes, classes=["01", "001"], on_missing="drop", test_file=path).test
    assert (test.labels.tolist(), test.features[:, :10].tolist()) == (
        [0, 1] * 2,
        [[1, 0] * 5, [0, 1] * 5] * 2,
    )


def test_a_listed_number_matches_its_other_spelling_and_a_note_says_so(tmp_path):
    problem = problem_of(saved(tmp_path, frame_of(y=["01", "0.50"])), classes=[1, 0.5])
    assert problem.classes == [1, "0.5"]
    assert "took '01' for '1', '0.50' for '0.5' in 'y'" in problem.notes


def test_categories_that_look_alike_are_pointed_out(tmp_path):
    notes = problem_of(saved(tmp_path, frame_of(x=["Oslo", "Oslo.", "Bern"]))).notes
    assert "told 'Oslo.' from 'Oslo' in 'x'; if they are one, spell them alike" in notes


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        (["1.1", "1.10"], [1.1, 1.10], "lists 1.1 twice; put names such as"),
        (["1.1", "1.10"], ["1.1", "1.2"], "row 3, column 'y': '1.10' and '1.1' may be one name or two"),
        (["1.1", "1.20"], ["1.1", "1.10", "1.2"], "'1.20' is not one of the classes"),
        (["001", "02"], ["01", "02"], "'001' is not one of the classes"),
    ],
)
def test_a_list_that_would_merge_names_is_refused(tmp_path, labels, classes, message):
    with pytest.raises(InputError, match=message):
        problem_of(saved(tmp_path, frame_of(y=labels)), classes=classes)


@pytest.mark.parametrize(
    "ids", [("7", "007"), ("1000", "1e3"), (str(10**20 + 1), f"0{10**20 + 1}"), (str(10**20 + 1), "1e+20")]
)
def test_one_person_is_never_taken_for_two_unless_the_config_says_so(tmp_path, ids):
    files = [saved(tmp_path, frame_of(who=[one]), stem=one) for one in ids]
    with pytest.raises(InputError, match="may be one person or two"):
        problem_of(files, person="who")
    assert problem_of(files, person="who", categorical=["who"]).sizes == [1, 1]


def test_persons_with_long_ids_are_told_apart_and_a_float_is_its_integer(tmp_path):
    assert problem_of(saved(tmp_path, frame_of(who=NAMES[3])), person="who").sizes == [1, 1]
    assert problem_of(saved(tmp_path, frame_of(who=["1", "1.0", "2"])), person="who").sizes == [1, 1]


def predictions(model, path):
    output = invoke("predict", model, path)
    assert output.exit_code == 0, output.stderr
    return pd.read_csv(io.StringIO(output.stdout), dtype=str).prediction.tolist()


@pytest.mark.parametrize("follow", [False, True])
def test_a_run_learns_and_predicts_them(tmp_path, follow):
    frame = frame_of(x=["01", "001"], y=["1.1", "1.10"])
    data = {"file": [saved(tmp_path, frame, stem=stem) for stem in "ab"], "label": "y", "categorical": ["x"]}
    data |= {"follow": True, "patience": 0.2} if follow else {"test_fraction": 0}
    ldpnet.run(BASE | {"data": data}, out=tmp_path / "run", engine="inline")
    assert predictions(tmp_path / "run", saved(tmp_path, frame, "json")) == ["1.1", "1.10"] * 6


def test_a_model_that_stored_shortest_spellings_still_predicts(tmp_path):
    data = {"file": saved(tmp_path, frame_of(x=["1", "2.5"])), "label": "y", "categorical": ["x"]}
    ldpnet.run(BASE | {"data": data}, out=tmp_path / "run", engine="inline")
    model = tmp_path / "run/model.json"
    assert json.loads(model.read_text())["preprocessing"]["columns"][0]["categories"] == ["1", "2.5"]
    assert predictions(model, saved(tmp_path, frame_of(x=["01", "2.50"]))) == ["u", "v"] * 6
    assert "took '01' for '1', '2.50' for '2.5'" in invoke("predict", model, tmp_path / "t.csv").stderr


def test_a_person_is_noticed_in_files_with_different_decimal_marks(tmp_path):
    (tmp_path / "a").write_text("x,who,y\n0.5,1.234,u\n1.5,p,v\n")
    (tmp_path / "b").write_text("x\twho\ty\n0,5\t1.234\tu\n1,5\tq\tv\n")
    with pytest.raises(InputError, match="may be one person or two"):
        problem_of([tmp_path / "a", tmp_path / "b"], person="who")

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import zstandard
from support import FIVE, data_file, plan_of

import ldpnet
from ldpnet import InputError

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "height": RNG.normal(170, 9, 60).round(2),
        "visits": RNG.integers(0, 9, 60),
        "town": RNG.choice(["Köln", "New York", "Oslo"], 60),
        "outcome": RNG.choice(["ill", "well"], 60),
    }
)
FRAME.loc[3, "height"] = np.nan
CLEAN = FRAME.to_csv(index=False)


def problem_of(path, model="logistic", **data):
    data = {"file": path, "label": "outcome", "split_seed": 0} | data
    return plan_of({"topology": {"edges": FIVE}, "data": data, "model": model, "mechanism": "none"}).problem


def contents(problem):
    parts = [*problem.shards, problem.test]
    return np.vstack([np.column_stack([part.features, part.labels]) for part in parts])


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def test_a_table_becomes_what_pandas_makes_of_it(tmp_path):
    problem = problem_of(saved(tmp_path, CLEAN), test_fraction=0)
    numbers = FRAME[["height", "visits"]]
    scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
    expected = pd.concat([scaled, pd.get_dummies(FRAME.town)], axis=1).assign(
        one=1, y=FRAME.outcome == "well"
    )
    rows = np.vstack([np.column_stack([shard.features, shard.labels]) for shard in problem.shards])
    np.testing.assert_allclose(
        sorted(rows.round(9).tolist()), sorted(expected.astype(float).round(9).values.tolist())
    )
    assert problem.classes == ["ill", "well"]
    assert "imputed 1 missing values in 'height'" in problem.notes
    assert "read the private data" in problem.caveats[0].text


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", CLEAN)


ARFF = (
    "@relation r\n@attribute height real\n@attribute visits integer\n@attribute town {Köln,'New York',Oslo}\n"
)
ARFF_ROWS = FRAME.to_csv(index=False, header=False, na_rep="?").replace("New York", "'New York'")
WILD_ARFF = """
% A survey, 100% made up
@RELATION the survey
@ATTRIBUTE\t'height'\tREAL [100, 220] % in cm, the patient's own word
@attribute visits INTEGER
@attribute 'town' { 'Köln' , 'New York', "Oslo" }
\t@attribute outcome{ill,well}% the class
@DATA
"""
AS_R = {"quoting": csv.QUOTE_NONNUMERIC, "na_rep": "NA"}
SUBSET = FRAME.set_axis([str(3 * row + row % 2) for row in range(60)])
NAMED = FRAME.set_axis([f"case {row}" for row in range(60)])
RECORDS = FRAME.to_json(orient="records")
FORMS = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "blanks": FRAME.to_csv(index=False, sep=" ", na_rep="NA").replace(" ", "  ").replace("New  ", "New "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n", 5) + ",,,\n\n",
    "title": "Survey of 2024, final\nAll towns,,,\n\n" + CLEAN,
    "excel's hint": "sep=|\n" + FRAME.to_csv(index=False, sep="|"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": FRAME.to_csv(),
    "capitals": CLEAN.upper(),
    "mixed case": CLEAN.replace("Oslo", "OSLO ", 3),
    "question marks": FRAME.to_csv(index=False, na_rep="?"),
    "repeated header": FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstandard.compress(CLEAN.encode()),
    "zip": binary(zipped),
    "parquet": binary(FRAME.to_parquet),
    "xlsx": binary(lambda buffer: FRAME.to_excel(buffer, index=False, startrow=2, startcol=1)),
    "npz": binary(lambda b: np.savez(b, **{name: np.array(FRAME[name].tolist()) for name in FRAME})),
    "arff": f"{ARFF}@attribute outcome {{ill,well}}\n@data\n{ARFF_ROWS}",
    "arff as Weka allows it": WILD_ARFF + ARFF_ROWS.replace("\n", " % it's, {checked}\n", 9),
    "arff with tabs": WILD_ARFF + ARFF_ROWS.replace(",", "\t").replace("\n", "%checked\n", 9),
    "sparse arff": WILD_ARFF
    + "".join(
        "{"
        + ", ".join(f"{i} {c}" for i, c in enumerate(row.split(",")) if c not in ("0", "Köln", "ill"))
        + "}\n"
        for row in ARFF_ROWS.splitlines()
    ),
    "write.table": SUBSET.to_csv(sep=" ", index_label=False, **AS_R),
    "write.table with tabs and words": NAMED.to_csv(sep="\t", index_label=False, na_rep="NA"),
    "blanks and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=",", na_rep="NA"),
    "write.table with decimal commas": NAMED.to_csv(sep=" ", decimal=",", index_label=False, na_rep="NA"),
    "write.csv": SUBSET.to_csv(**AS_R),
    "write.csv2": NAMED.to_csv(sep=";", decimal=",", **AS_R),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON without nulls": FRAME.to_json(orient="records", lines=True).replace('"height":null,', ""),
    "JSON list": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    "wrapped JSON": FRAME.to_json(orient="table", index=False),
    "wrapped JSON with its index": FRAME.to_json(orient="table"),
    "nested JSON": re.sub('"height":([0-9.]+)', r'"body":{"sizes":[\1]}', RECORDS).replace(
        '"height"', '"body"'
    ),
    "parquet with ids as index": binary(NAMED.rename_axis("id").to_parquet),
    "parquet with two index levels": binary(FRAME.set_index(["outcome", "town"]).to_parquet),
    "parquet of a panel": binary(
        FRAME.set_axis(pd.MultiIndex.from_product([range(15), range(4)], names=["id", "wave"])).to_parquet
    ),
    "parquet with days as index": binary(
        FRAME.set_axis(pd.date_range("2024", periods=20, name="day").repeat(3)).to_parquet
    ),
    "parquet with other types": binary(
        FRAME.astype({"town": "category", "visits": "Int8"})
        .assign(height=[None if np.isnan(value) else Decimal(str(value)) for value in FRAME.height])
        .to_parquet
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_ways_to_save_it_give_the_same_rows(tmp_path, form):
    expected = contents(problem_of(saved(tmp_path, CLEAN)))
    np.testing.assert_allclose(contents(problem_of(saved(tmp_path, FORMS[form], "other"))), expected)


def test_without_a_header_no_record_is_lost(tmp_path):
    expected = contents(problem_of(saved(tmp_path, CLEAN)))
    bare = saved(tmp_path, FRAME.to_csv(index=False, header=False), "bare")
    np.testing.assert_allclose(contents(problem_of(bare, label=-1)), expected)
    np.testing.assert_allclose(contents(problem_of(tmp_path / "table.csv", label=3)), expected)


def with_line(number, line):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(7, "170.5,many,Oslo,ill"), "row 7, column 'visits': 'many' is not a number"),
        (with_line(7, "170.5,Oslo,ill"), "row 7: it has 3 cells"),
        (with_line(7, "170,5,2,Oslo,ill"), "row 7: it has 5 cells"),
        (with_line(2, "170,5,2,Oslo,ill"), "row 2: it has 5 cells"),
        (with_line(7, "170.5,2,Oslo,"), "row 7, column 'outcome': the value is missing"),
        (FORMS["write.table"].replace("Oslo", r"5\" tall", 1), 'qmethod="double"'),
        (with_line(7, "inf,2,Oslo,ill"), "row 7, column 'height': the value is infinite"),
        (with_line(7, "$170,2,Oslo,ill"), "row 7, column 'height'"),
        (with_line(7, '"170,5",2,Oslo,ill'), "mixes decimal marks"),
        (with_line(7, '170.5,2,"Oslo,ill'), "row 61|quote"),
        (with_line(7, "170.5,2,Oslo,wel"), "row 7, column 'outcome': 'wel' is one of 3 classes"),
        (CLEAN.replace("visits", "height"), "both named 'height'"),
        (CLEAN.replace("outcome", "outcomes"), "did you mean 'outcomes'"),
        (CLEAN.encode("cp1252"), "set `encoding`"),
        ("a;outcome\n" + "1,234;ill\n999;well\n" * 9, "thousands or a fraction"),
        ("a,outcome\n" + "x,ill\nX,well\n" * 9, "one code or two"),
        (FRAME.assign(town=[f"id{i}" for i in range(60)]).to_csv(index=False), "ids or free text"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot read"),
        (FORMS["parquet"][:300], "as parquet"),
        ("1 1:2\n0 1:3\n1 1:x\n", "row 3: not LIBSVM"),
        ("", "is empty"),
        (CLEAN.replace("height,", ""), "row 1: it has 3 cells, and most rows 4"),
        (FORMS["JSON Lines"][:-9], "row 60: not valid JSON"),
        (FRAME.to_json(), 'orient="records"'),
        (FRAME.to_json(orient="split"), 'orient="records"'),
        (RECORDS.replace("visits", "height", 1), "the key 'height' twice"),
        (WILD_ARFF + "170,'5%d'\n", "instance format in line 9"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_safely_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        problem_of(saved(tmp_path, content))


def test_declared_ranges_and_categories_read_no_data_and_bound_the_rows(tmp_path):
    public = {
        "ranges": {"height": [160, 180], "visits": [0, 10]},
        "categorical": {"town": ["Oslo", "Köln"]},
        "classes": ["well", "ill"],
    }
    problem = problem_of(saved(tmp_path, CLEAN), **public)
    assert (problem.caveats, problem.classes) == ([], ["well", "ill"])
    assert (problem.bounds.box, problem.bounds.l1, np.abs(contents(problem)).max()) == (1, 3, 1)
    changed = problem_of(saved(tmp_path, with_line(7, "1e9,2,Rome,ill")), **public)
    assert (contents(changed) != contents(problem)).any(axis=1).sum() == 1


def test_arff_dates_can_be_dropped_and_fractions_and_percent_signs_stay(tmp_path):
    header = '@relation r\n@attribute at date "yyyy-MM-dd HH:mm"\n@attribute n integer\n'
    header += "@attribute share {5%,50%}\n@attribute outcome {ill,well,?}\n@data\n"
    path = saved(tmp_path, header + "'2024-01-02 10:00',2.7,50%,ill\n?,2.7,?,well\n" * 9)
    with pytest.raises(InputError, match=r"column 'at'.*`drop`"):
        problem_of(path)
    problem = problem_of(path, drop="at", scale="none")
    assert problem.classes == ["ill", "well"]
    assert np.unique(contents(problem), axis=0).tolist() == [[2.7, 0, 0, 1, 1, 0], [2.7, 1, 0, 0, 1, 1]]


def test_a_record_that_holds_a_column_name_is_not_taken_for_the_header_of_an_r_table(tmp_path):
    rows = "".join(f'"car {row}" "{"pq"[row % 2]}" "{"yn"[row % 2]}"\n' for row in range(12))
    problem = problem_of(saved(tmp_path, f'"kind" "y"\n{rows}'), label="y")
    assert (problem.preprocessing.order, len(contents(problem))) == (["0", "kind", "y"], 12)


def test_a_parquet_column_of_lists_can_be_dropped(tmp_path):
    path = saved(tmp_path, binary(FRAME.assign(tags=[[1, 2]] * 60).to_parquet), "other")
    np.testing.assert_allclose(
        contents(problem_of(path, drop="tags")), contents(problem_of(saved(tmp_path, CLEAN)))
    )


def test_half_an_emoji_in_json_becomes_the_replacement_character(tmp_path):
    assert problem_of(saved(tmp_path, RECORDS.replace("ill", "ill\\ud83d"))).classes == ["ill\ufffd", "well"]


def test_a_worksheet_may_mix_numbers_with_text_that_has_decimal_commas(tmp_path):
    mixed = FRAME.assign(height=[*FRAME.height[:30], *(str(h).replace(".", ",") for h in FRAME.height[30:])])
    path = saved(tmp_path, binary(lambda buffer: mixed.to_excel(buffer, index=False)), "other")
    assert (contents(problem_of(path, decimal=",")) == contents(problem_of(saved(tmp_path, CLEAN)))).all()


def test_positions_do_not_count_a_parquet_index(tmp_path):
    expected = contents(problem_of(saved(tmp_path, CLEAN), drop=[0]))
    path = saved(tmp_path, FORMS["parquet with ids as index"], "other")
    np.testing.assert_allclose(contents(problem_of(path, label=-1, drop=[0])), expected)


def test_agents_come_from_a_column_or_from_their_own_files(tmp_path):
    owned = FRAME.assign(site=np.arange(60) % 5)
    by_column = problem_of(
        saved(tmp_path, owned.to_csv(index=False)), agent="site", test_fraction=0, scale="none"
    )
    shuffled = [FRAME[i::5][list(np.roll(FRAME.columns, i))] for i in range(5)]
    files = [saved(tmp_path, own.to_csv(index=False), f"{i}.csv") for i, own in enumerate(shuffled)]
    by_file = problem_of(files, test_fraction=0, scale="none")
    for site, (one, other) in enumerate(zip(by_column.shards, by_file.shards, strict=True)):
        assert one.features[:, 1].tolist() == other.features[:, 1].tolist() == FRAME.visits[site::5].tolist()
    with pytest.raises(InputError, match="row 2, column 'town': no agent is named"):
        problem_of(tmp_path / "table.csv", agent="town")


def test_a_person_stays_in_one_place_with_at_most_their_share_of_rows(tmp_path):
    people = FRAME.assign(visits=np.arange(60) // 4, who=np.arange(60) // 4, site=np.arange(60) % 5)
    path = saved(tmp_path, people.to_csv(index=False))
    problem = problem_of(path, person="who", records_per_person=3, scale="none")
    held = [np.unique(part.features[:, 1], return_counts=True) for part in (*problem.shards, problem.test)]
    assert sorted(np.concatenate([who for who, _ in held])) == list(range(15))
    assert {count for _, counts in held[:5] for count in counts} == {3}
    with pytest.raises(InputError, match="also has rows at another agent"):
        problem_of(path, person="who", agent="site")


REAL = {
    "tables/winequality-red.csv": ("least_squares", {"label": "quality"}),
    "tables/airfoil_self_noise.dat": ("least_squares", {"label": "target"}),
    "tables/breast-cancer-wisconsin.data": ("logistic", {"label": -1, "drop": [0]}),
    "tables/heart_scale": ("logistic", {}),
    "tables/credit-g.arff": ("logistic", {}),
    "mushroom/agaricus-lepiota.data": ("logistic", {"label": 0}),
    "mushroom/mushrooms.csv": ("logistic", {"label": "class"}),
    "mushroom/mushrooms": ("logistic", {}),
}


@pytest.mark.parametrize("name", REAL)
def test_real_tables_match_scikit_learn_with_default_steps(name):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    kind, options = REAL[name]
    model = {"kind": kind, "l2": 0.001 * (kind == "logistic")}
    config = {"topology": {"edges": FIVE}, "data": {"file": data_file(name)} | options, "model": model}
    config |= {"mechanism": "none", "monitor": {"evaluations": 1}}
    result, problem = ldpnet.run(config, engine="inline"), plan_of(config).problem
    rows, labels = (
        np.concatenate([getattr(s, part) for s in problem.shards]) for part in ("features", "labels")
    )
    if kind == "logistic":
        reference = LogisticRegression(C=1000 / len(rows), fit_intercept=False, max_iter=1000).fit(
            rows, labels
        )
        assert result.accuracy.mean() >= reference.score(problem.test.features, problem.test.labels) - 0.02
    else:
        errors = LinearRegression().fit(rows, labels).predict(problem.test.features) - problem.test.labels
        assert result.rmse.mean() <= 1.05 * np.sqrt(np.mean(errors**2)) * problem.preprocessing.target.scale


@pytest.mark.parametrize(
    ("separator", "cell"), [(",", r'"5\""'), ("\t", r'"5\""'), (" ", r'"5\""'), (",", '"Oslo')]
)
def test_a_stray_quote_does_not_swallow_the_next_record(tmp_path, separator, cell):
    rows = [["x", "town", "outcome"], *([str(row), '"Bern"', str(row % 2)] for row in range(20))]
    rows[6][1] = cell
    with pytest.raises(InputError, match=r'row 8: .*qmethod="double"'):
        problem_of(saved(tmp_path, "\n".join(map(separator.join, rows))))


def test_a_cell_may_hold_quotes_line_ends_and_a_final_backslash(tmp_path):
    noted = FRAME.assign(note=['a "b"\nc', "d,\\"] * 30).to_csv(index=False)
    found = contents(problem_of(saved(tmp_path, noted), drop="note"))
    assert (found == contents(problem_of(saved(tmp_path, CLEAN)))).all()


def test_decimal_commas_in_json_strings_are_not_thousands(tmp_path):
    cells = ['"1,500"', "2.250", '"1.000"', "3"]
    text = "".join(f'{{"x": {cell}, "outcome": {row % 2}}}\n' for row, cell in enumerate(cells * 3))
    path = saved(tmp_path, text)
    test = problem_of(path, decimal=",", scale="none", test_file=path).test
    assert test.features[:4, 0].tolist() == [1.5, 2.25, 1000, 3]


def test_a_cell_merged_down_a_column_counts_in_each_of_its_rows(tmp_path):
    grouped = FRAME.sort_values("town").set_index(["town", "visits"])
    expected = contents(problem_of(saved(tmp_path, grouped.to_csv())))
    assert (contents(problem_of(saved(tmp_path, binary(grouped.to_excel), "other"))) == expected).all()


def test_a_stray_quote_is_noticed_when_another_cell_makes_up_the_width(tmp_path):
    rows = [f"{row},{row % 2},Bern,calm" for row in range(20)]
    rows[5:7] = [r'5,1,"5\"",NA', '6,0,NA,"hot,dry"']
    with pytest.raises(InputError, match=r"row 8: .*quote"):
        problem_of(saved(tmp_path, "\n".join(["x,outcome,town,note", *rows])))

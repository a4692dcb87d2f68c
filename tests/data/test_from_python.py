"""Frames, labels and containers from Python, against the plain arrays that they stand for."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import invoke, plan_of

import ldpnet

X = np.column_stack([np.arange(30) % 7, np.arange(30) % 2, np.linspace(-1, 1, 30)])
Y = np.arange(30) % 3
NAMES = np.array(["ash", "elm", "oak"])[Y]
FRAME = pd.DataFrame(X, columns=["age", "wet", "slope"])
SETTINGS = {"graph": [["n", "s"], ["s", "n"]], "model": "softmax", "rounds": 6, "step": 0.1, "grid": 1e-3}
SHUFFLED = np.random.default_rng(2).permutation(30)


def problem(data, **more):
    return plan_of(**SETTINGS | more, data=data).problem


def warned(data, **more):
    plan = plan_of(**SETTINGS | more, data=data)
    return plan.problem, "\n".join(plan.warnings)


def assert_holds(records, x=X, y=Y):
    np.testing.assert_array_equal(records.features[:, :-1], x)
    np.testing.assert_array_equal(records.labels, y)


def with_gap(labels, gap):
    return [*labels[:4], gap, *labels[5:]]


@pytest.mark.parametrize(
    "x",
    [
        FRAME[["slope", "age", "wet"]],
        FRAME.astype({"age": "Int64", "wet": "boolean", "slope": "Float64"}),
        FRAME.astype({"age": "category", "wet": bool, "slope": object}),
        FRAME[["wet", "slope", "age"]].to_records(index=False),
        pd.DataFrame(X),
        FRAME.set_axis(["Age", " wet", "SLOPE_"], axis=1).iloc[:, ::-1],
        sparse.csr_array(X),
        np.ma.array(X),
        X.tolist(),
        list(X),
    ],
)
def test_forms_of_x(x):
    found = problem([(FRAME, Y), (x, Y)], test=(x, Y))
    assert_holds(found.shards[1])
    assert_holds(found.test)


def test_numbered_columns_are_matched_too():
    assert_holds(problem([(pd.DataFrame(X), Y), (pd.DataFrame(X)[[2, 0, 1]], Y)]).shards[1])


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (FRAME.drop(columns="wet"), "lacks 'wet'"),
        (FRAME.rename(columns={"wet": "dry"}), "lacks 'wet' and also has 'dry'"),
        (FRAME.assign(id=1), "also has 'id'"),
        (FRAME[["age", "wet", "slope", "wet"]], "more than one column named 'wet'"),
        (FRAME.assign(wet="dry"), "column 'wet' of X must hold real numbers"),
        (FRAME.assign(wet=pd.Categorical(NAMES)), "column 'wet'"),
        (FRAME.assign(age=pd.Timestamp("2020-02-02")), "column 'age'"),
        (FRAME.assign(age=pd.Timestamp("2020-02-02", tz="UTC")), "column 'age'"),
        (FRAME.assign(age=pd.Timedelta(days=1)), "column 'age'"),
        (FRAME.assign(age=1j), "column 'age'"),
        (FRAME.assign(wet=pd.array(with_gap(Y, None), "Int64")), r"X\[4, 'wet'\] is nan"),
        (X + 1j, "complex"),
        (sparse.csr_array((30, 10**9)), "above the limit"),
        (np.ma.masked_equal(X, 6), r"X\[6, 0\] is nan"),
        (list(np.ma.masked_equal(X, 6)), r"X\[6, 0\] is nan"),
        ([[1, 2, 3], [4, 5]], "real numbers"),
    ],
)
def test_bad_x(x, expected):
    with pytest.raises(ldpnet.InputError, match=f"agent s: .*{expected}"):
        problem([(FRAME, Y), (x, Y)])


def test_frames_without_a_name_in_common_go_by_position():
    found, warnings = warned([(FRAME, Y), (FRAME.add_prefix("south "), Y)])
    assert_holds(found.shards[1])
    assert "agent s: X shares no column name" in warnings


def test_a_name_may_repeat_if_all_frames_are_alike():
    assert_holds(problem([(FRAME.set_axis([0, 1, 0], axis=1), Y)] * 2).shards[1])


def test_an_array_beside_frames_in_two_orders_is_ambiguous():
    with pytest.raises(ldpnet.InputError, match="could follow either"):
        problem([(FRAME, Y), (FRAME.iloc[:, ::-1], Y)], test=(X, Y))


def test_a_resumed_run_predicts_by_name(tmp_path):
    data = [(FRAME, NAMES), (FRAME.iloc[:, ::-1], NAMES)]
    ldpnet.run(**SETTINGS, data=data, engine="inline", out=tmp_path / "run")
    theta = ldpnet.resume(tmp_path / "run", rounds=9).theta.mean(axis=0).reshape(3, 4)
    assert ldpnet.verify(tmp_path / "run").ok
    FRAME.assign(tree=NAMES).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    rows = invoke("predict", tmp_path / "run", tmp_path / "new.csv", "--exact").stdout.splitlines()[1:]
    odds = np.exp(X @ theta[:, :3].T + theta[:, 3])
    chances = [[float(cell) for cell in row.split(",")[2:]] for row in rows]
    np.testing.assert_allclose(chances, odds / odds.sum(axis=1, keepdims=True), atol=1e-5)


def test_rows_are_paired_by_position_and_never_by_index():
    scaled, y = FRAME, pd.Series(Y, SHUFFLED)
    found, warnings = warned([(scaled, y)] * 2)
    assert_holds(found.shards[0])
    assert "y.loc[X.index]" in warnings
    with pytest.raises(ldpnet.InputError, match=r"y.loc\[X.index\]"):
        problem([(FRAME.set_axis(SHUFFLED[::-1]), y)] * 2)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (Y[:, None], [0, 1, 2]),
        (np.eye(3)[Y], [0, 1, 2]),
        (sparse.csr_array(np.eye(3)[Y]), [0, 1, 2]),
        (Y.astype(object), [0, 1, 2]),
        (pd.Series(Y, dtype="Int64"), [0, 1, 2]),
        (Y + 0.5, [0.5, 1.5, 2.5]),
        ([0, 1.0, "2"] * 10, ["0", "1", "2"]),
        (pd.get_dummies(NAMES), ["ash", "elm", "oak"]),
        (pd.DataFrame({"tree": NAMES}), ["ash", "elm", "oak"]),
        (pd.Categorical(NAMES), ["ash", "elm", "oak"]),
        (NAMES.astype(bytes), ["ash", "elm", "oak"]),
        (np.datetime64("2020") + Y, ["2020", "2021", "2022"]),
    ],
)
def test_forms_of_y(y, classes):
    found = problem([(X, y)] * 2, test=(X, y))
    assert found.classes == classes
    assert_holds(found.shards[0])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        *((with_gap(NAMES, gap), r"y\[4\] is missing") for gap in (None, np.nan, pd.NA, pd.NaT)),
        *((with_gap(NAMES, gap), r"y\[4\] .* marks a missing") for gap in ("", "nan", "<NA>")),
        (pd.Categorical(with_gap(NAMES, None)), r"y\[4\] is missing"),
        (pd.array(with_gap(Y > 0, None), "boolean"), r"y\[4\] is missing"),
        (np.ma.masked_equal(Y, 2), r"y\[2\] is missing"),
        (with_gap(Y, np.inf), r"y\[4\] is not finite"),
        (with_gap(Y.tolist(), "?"), "mix numbers and text"),
        (with_gap(Y.tolist(), "1.0"), "mix numbers and text"),
        (Y * 1j, "complex"),
        (X[:, 2], "too many for classes"),
        (np.full((30, 3), 1 / 3), "one-hot"),
    ],
)
def test_bad_y(y, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        problem([(X, y)] * 2)


@pytest.mark.parametrize(
    ("y", "classes", "expected"),
    [
        (np.array(["EU", "NA", "SA"])[Y], ["EU", "NA", "SA"], "'NA', which counts as a class"),
        (np.array(["All", "None", "Some"])[Y], ["All", "None", "Some"], ""),
        ([1, 2, "many"] * 10, ["1", "2", "many"], "mix numbers and text"),
    ],
)
def test_classes_with_odd_names(y, classes, expected):
    found, warnings = warned([(X, y)] * 2)
    assert found.classes == classes
    assert_holds(found.shards[0])
    assert expected in warnings


def test_classes_may_be_many_unless_each_record_has_its_own():
    found, warnings = warned([(X, np.arange(30)), (X, np.arange(30) + 15)])
    assert found.classes == list(range(45))
    assert "45 different values" in warnings
    with pytest.raises(ldpnet.InputError, match="too many for classes"):
        problem([(X, np.arange(30)), (X, np.arange(30) + 30)])
    rows = np.tile(X, (40, 1))
    assert len(problem([(rows, np.arange(1200))] * 2).classes) == 1200


@pytest.mark.parametrize("declared", [[2, 10], [2.0, 10.0], ["2", "10"]])
@pytest.mark.parametrize("odd", ["10", 10.0, np.int8(10), Decimal(10), b"10"])
def test_the_type_of_one_label_does_not_renumber_the_others(declared, odd):
    y, settings = [2, 10] * 15, {"data.classes": declared}
    first, second = (problem([(X, own), (X, y)], settings=settings) for own in (y, with_gap(y, odd)))
    assert first.classes == second.classes
    assert np.flatnonzero(first.shards[0].labels != second.shards[0].labels).tolist() == [4]
    np.testing.assert_array_equal(first.shards[1].labels, second.shards[1].labels)


def test_regression_takes_any_real_numbers():
    y = pd.DataFrame({"price": [Decimal(int(label)) / 4 for label in Y]})
    assert_holds(problem([(X, y)] * 2, model="least_squares").shards[0], y=Y / 4)


def test_a_class_that_only_the_test_set_has():
    data, other = [(X, NAMES)] * 2, with_gap(NAMES, "Elm")
    found, warnings = warned(data, test=(X, other))
    assert found.classes == ["Elm", "ash", "elm", "oak"]
    assert "no agent has the labels 'Elm'" in warnings
    with pytest.raises(ldpnet.InputError, match="no agent has the labels 'ASH'"):
        problem(data, test=(X, np.char.upper(NAMES)))
    with pytest.raises(ldpnet.InputError, match="mix numbers and text"):
        problem(data, test=(X, Y))
    assert len(problem(data, test=(X, other), settings={"data.classes": set(other)}).classes) == 4
    assert_holds(problem([(X, Y * 1.0)] * 2, test=(X, Y.astype(str))).test)


@pytest.mark.parametrize(
    ("y", "declared", "numbers"),
    [
        (Y > 0, np.array([True, False]), Y > 0),
        (Y, range(3), Y),
        (Y * 1.0, (2, 1, 0), Y),
        (Y.astype(str), [0, 1, 2], Y),
        (Y, ["0", "1", "2"], Y),
        (Y + 2**60, [2**60, 2**60 + 1, 2**60 + 2], Y),
        (np.array(["EU", "NA", "SA"])[Y], pd.Index(["NA", "EU", "SA"]), Y),
        ([1, 2, "many"] * 10, [1, 2, "many"], Y),
    ],
)
def test_declared_classes_of_any_type(y, declared, numbers, tmp_path):
    arguments = {"data": [(X, y)] * 2, "settings": {"data.classes": declared}}
    found = problem(**arguments)
    assert_holds(found.shards[0], y=numbers)
    assert not found.caveats
    ldpnet.run(**SETTINGS, **arguments, engine="inline", out=tmp_path)
    assert ldpnet.verify(tmp_path).ok


NORTH, SOUTH = (X, Y), (-X, Y)
SITES = pd.concat([FRAME.assign(site="n", y=Y), (-FRAME).assign(site="s", y=Y)])


@pytest.mark.parametrize(
    "make",
    [
        lambda: (list(NORTH), list(SOUTH)),
        lambda: {"s": list(SOUTH), "n": list(NORTH)},
        lambda: {"s": SOUTH, "n": NORTH}.items(),
        lambda: {"n": NORTH, "s": SOUTH}.values(),
        lambda: (pair for pair in (NORTH, SOUTH)),
        lambda: [list(zip(*pair, strict=True)) for pair in (NORTH, SOUTH)],
        lambda: SITES.groupby("site").apply(lambda own: (own[FRAME.columns], own.y))[::-1],
    ],
)
def test_containers(make):
    north, south = problem(make()).shards
    assert_holds(north)
    assert_holds(south, -X)


@pytest.mark.parametrize("by", ["site", ["site"]])
def test_groups_go_to_the_agents_that_they_name(by):
    grouped = SITES.drop(columns="y").groupby(by)
    south, north = problem(grouped, model="mean", graph=[["s", "n"], ["n", "s"]]).shards
    np.testing.assert_array_equal([north.features, south.features], [X, -X])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (itertools.repeat(NORTH), "more than 2 entries"),
        (FRAME, "not a DataFrame"),
        (3, "list or dict"),
        ([None, None], "X must have shape"),
        ([{"X": X, "y": Y}] * 2, "agent n"),
        ([("n", NORTH), ("n", SOUTH)], "entries for n, n"),
    ],
)
def test_bad_containers(data, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        problem(data)

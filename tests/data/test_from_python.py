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


def test_a_series_follows_the_index_of_its_frame_unless_one_may_have_been_reset():
    x, y = FRAME.set_axis(np.arange(30) + 100), pd.Series(Y, np.arange(30) + 100)
    for shard in problem([(x, y.iloc[SHUFFLED]), (x, pd.Series(Y))]).shards:
        assert_holds(shard)
    with pytest.raises(ldpnet.InputError, match=r"y.loc\[X.index\]"):
        problem([(FRAME, pd.Series(Y).iloc[SHUFFLED])] * 2)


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
        *((with_gap(NAMES, gap), r"y\[4\] .* marks a missing") for gap in ("", " ", "nan", "?", "N/A")),
        (pd.Categorical(with_gap(NAMES, None)), r"y\[4\] is missing"),
        (pd.array(with_gap(Y > 0, None), "boolean"), r"y\[4\] is missing"),
        (np.ma.masked_equal(Y, 2), r"y\[2\] is missing"),
        (with_gap(Y, np.inf), r"y\[4\] is not finite"),
        (with_gap(Y.tolist(), "elm"), "mix numbers and text"),
        (with_gap(Y.tolist(), "1.0"), "mix numbers and text"),
        (Y * 1j, "complex"),
        (X[:, 2], "too many for classes"),
        (np.full((30, 3), 1 / 3), "one-hot"),
    ],
)
def test_bad_y(y, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        problem([(X, y)] * 2)


def test_regression_takes_any_real_numbers():
    y = pd.DataFrame({"price": [Decimal(int(label)) / 4 for label in Y]})
    assert_holds(problem([(X, y)] * 2, model="least_squares").shards[0], y=Y / 4)


def test_test_labels_must_be_those_of_the_agents_or_declared():
    data, other = [(X, NAMES)] * 2, with_gap(NAMES, "Elm")
    with pytest.raises(ldpnet.InputError, match="no agent has the labels 'Elm'"):
        problem(data, test=(X, other))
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

import io
import json
import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support import Launched, data_file, eventually, invoke, summary_of, write_config

import ldpnet

RNG = np.random.default_rng(1)
FRAME = pd.DataFrame({"x": RNG.normal(50, 9, 400).round(1), "kind": RNG.choice(["u", "v", "w"], 400)})
FRAME["y"] = np.where(FRAME.x + 9 * (FRAME.kind == "u") + RNG.normal(0, 4, 400) > 53, "=high", "low")
PAIR = {
    "topology": {"edges": [["a", "b"], ["b", "a"]]},
    "model": {"kind": "logistic", "l2": 0.01},
    "rounds": 60,
}
PUBLIC = {"ranges": {"x": [20, 80]}, "categorical": {"kind": ["u", "v", "w"]}, "classes": ["=high", "low"]}


def trained(folder, data=None, **config):
    FRAME[:300].to_csv(folder / "train.csv", index=False)
    FRAME[300:].to_csv(folder / "test.csv", index=False)
    data = {"file": folder / "train.csv", "test_file": folder / "test.csv", "label": "y"} | (data or {})
    return ldpnet.run(
        PAIR | {"mechanism": "none", "data": data} | config, out=folder / "run", engine="inline"
    )


def predicted(*arguments):
    output = invoke("predict", *arguments)
    assert output.exit_code == 0, output.stderr
    return pd.read_csv(io.StringIO(output.stdout))


def test_predictions_have_the_scores_that_the_run_reported(tmp_path):
    result = trained(tmp_path)
    table, truth = predicted(tmp_path / "run", tmp_path / "test.csv", "--agent", "b"), FRAME.y[300:] == "low"
    assert set(table.prediction) == {"'=high", "low"}  # No formula for a spreadsheet.
    assert result.accuracy[1] == metrics.accuracy_score(truth, table.prediction == "low") > 0.8
    assert result.balanced_accuracy[1] == pytest.approx(
        metrics.balanced_accuracy_score(truth, table.p_low > 0.5)
    )
    assert result.auc[1] == pytest.approx(metrics.roc_auc_score(truth, table.p_low))
    FRAME[300:][["kind", "x"]].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    assert predicted(tmp_path / "run/model.json", tmp_path / "new.csv", "--agent", "b").equals(table)


def test_regression_predicts_in_the_labels_own_units(tmp_path):
    result = trained(tmp_path, {"label": "x"}, model="least_squares")
    errors = (
        predicted(tmp_path / "run", tmp_path / "test.csv", "--agent", "a").prediction - FRAME.x[300:].values
    )
    assert result.rmse[0] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result.rmse[0] < 7


def test_predict_names_a_missing_column_and_counts_new_categories(tmp_path):
    trained(tmp_path)
    (tmp_path / "new.csv").write_text("x,kind\n50,z\n")
    assert "1 values of 'kind'" in invoke("predict", tmp_path / "run", tmp_path / "new.csv").stderr
    (tmp_path / "new.csv").write_text("x,sort\n50,u\n")
    output = invoke("predict", tmp_path / "run", tmp_path / "new.csv")
    assert (output.exit_code, "no column 'kind'" in output.stderr) == (2, True)


@pytest.mark.parametrize("public", [True, False])
def test_the_export_is_the_last_broadcasts_and_says_what_covers_it(tmp_path, public):
    private = {"model": {"kind": "logistic", "clip": 1}, "mechanism": {"kind": "smooth", "target_delta": 0.2}}
    trained(tmp_path, PUBLIC if public else {}, algorithm={"gradient_at": "broadcast"}, **private)
    export, exact = (
        json.loads((tmp_path / "run" / p).read_text()) for p in ("model.json", "private/model.json")
    )
    last = json.loads(invoke("replay", tmp_path / "run", "--json", "--from", 59).stdout.splitlines()[0])
    theta = last["channels"]["theta"]
    assert export["agents"]["a"] == [value * theta["grid"] for value in theta["values"]]
    assert (export["privacy"]["covered"], exact["privacy"]["covered"]) == (public, False)


def test_a_named_data_set_predicts_from_its_files(tmp_path):
    table = data_file("mushroom/mushrooms.csv")
    ldpnet.run("mushroom-private", out=tmp_path / "run", engine="inline", monitor={"evaluations": 1})
    assert (predicted(tmp_path / "run", table).prediction == pd.read_csv(table)["class"]).mean() > 0.96


def following(folder, **more):
    FRAME[:20].to_csv(folder / "like.csv", index=False)
    data = {"file": {"a": str(folder / "a"), "b": str(folder / "b")}, "label": "y", "follow": True}
    data |= {"like": str(folder / "like.csv"), "stream": {"per_round": 2}, **PUBLIC, **more}
    return PAIR | {"data": data, "algorithm": {"step": 0.05}, "mechanism": {"kind": "smooth", "grid": 3}}


def test_agents_follow_a_growing_file_and_a_pipe_and_the_run_verifies(tmp_path):
    config, texts = (
        following(tmp_path),
        {"a": FRAME[:200].to_csv(index=False), "b": FRAME[200:250].to_csv(index=False)},
    )
    os.mkfifo(tmp_path / "b")
    threading.Thread(target=(tmp_path / "b").write_text, args=(texts["b"],), daemon=True).start()
    with Launched(tmp_path, config) as run, (tmp_path / "a").open("w") as growing:
        growing.write(texts["a"][:333])  # It ends inside a line.
        growing.flush()
        eventually((run.out / "private/journal/agent-00000.records").exists)
        growing.write(texts["a"][333:])
        growing.flush()
        code, errors, summary = run.finish()
    assert code == 0, errors
    for name, text in texts.items():
        (tmp_path / name).unlink()
        (tmp_path / f"{name}.csv").write_text(text)
    assert ldpnet.verify(run.out).messages == 120
    at_rest = config["data"] | {"file": {n: tmp_path / f"{n}.csv" for n in texts}, "test_fraction": 0}
    whole = ldpnet.run(config | {"data": at_rest | {"follow": False, "like": None}}, out=tmp_path / "whole")
    assert invoke("replay", whole.folder, "--json").stdout == invoke("replay", run.out, "--json").stdout
    assert [agent["delta"] for agent in summary["agents"]] == pytest.approx(whole.delta)


def test_a_followed_file_may_be_utf_16_and_have_the_row_names_of_r(tmp_path):
    config = following(tmp_path, patience=0.2)
    thetas = []
    for form in ({"index": False}, {"sep": " ", "index_label": False, "encoding": "utf-16"}):
        for name in ("a", "b", "like.csv"):
            FRAME[:120].to_csv(tmp_path / name, **form)
        thetas.append(ldpnet.run(config, engine="inline").theta.tolist())
    assert thetas[0] == thetas[1]


def test_a_stream_that_ends_before_its_target_fails_the_run(tmp_path):
    config = following(tmp_path, patience=0.1)
    for name in "ab":
        FRAME[:30].to_csv(tmp_path / name, index=False)
    config["mechanism"]["target_delta"] = 0.1
    output = invoke("run", write_config(tmp_path, config), "--out", tmp_path / "run", "--engine", "inline")
    assert (output.exit_code, "ended after 30 records" in output.stderr) == (1, True)
    assert max(agent["delta"] for agent in summary_of(tmp_path / "run")["agents"]) < 0.1


def test_ctrl_c_ends_a_run_that_waits_for_records(tmp_path):
    with Launched(tmp_path, following(tmp_path), "--engine", "inline") as run:
        eventually((run.out / "private/journal").exists)
        run.process.send_signal(signal.SIGINT)
        assert run.finish()[::2] == (130, summary_of(run.out) | {"status": "interrupted"})


def test_an_absent_agent_is_not_credited_with_records_that_never_came(tmp_path):
    for name in "ab":
        FRAME[:10].to_csv(tmp_path / name, index=False)
    config = following(tmp_path, patience=0.05, like=None, ranges={}) | {
        "mechanism": {"kind": "gaussian", "noise": 50}
    }
    config |= {
        "faults": {"outages": [{"start": 1, "stop": 40, "agents": ["a"]}]},
        "runtime": {"checkpoint_every": 5},
    }
    config["model"] = {"kind": "logistic", "clip": 1}
    result = ldpnet.run(config, out=tmp_path / "run", engine="inline")
    shift = 2 / 50 * np.sqrt(1 / 2**2 + 20 / 10**2)
    assert result.delta[0] == pytest.approx(2 * stats.norm.cdf(shift / 2) - 1)
    FRAME.to_csv(tmp_path / "a", index=False)  # What was fitted on it stays as it was.
    assert ldpnet.verify(tmp_path / "run").ok

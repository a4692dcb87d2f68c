import io
import json

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from support import SMALL, invoke, write_config

from ldpnet.store.follow import Update
from ldpnet.store.metrics import Evaluation
from ldpnet.views import text
from ldpnet.views.board import Board
from ldpnet.views.live import render

HOSTILE = ["[bold]x[/]", "=1+1", "\x1b[2Jgone"]


def test_json_log_is_json_throughout(tmp_path):
    config = write_config(tmp_path, SMALL)
    output = invoke("run", config, "--out", tmp_path / "run", "--engine", "inline", "--log-format", "json")
    events = [json.loads(line) for line in output.stdout.splitlines()]
    assert (events[0]["event"], events[-1]["event"], events[-2]["round"]) == ("check", "summary", 60)


def test_names_stay_text(tmp_path):
    edges = [[a, b] for a in HOSTILE for b in HOSTILE]
    config = write_config(tmp_path, SMALL | {"topology": {"edges": edges}})
    output = invoke("run", config, "--out", tmp_path / "run", "--engine", "inline").stdout
    assert "[bold]x[/]" in output
    assert "\x1b" not in output
    assert "right at most" in output
    assert list(pd.read_csv(tmp_path / "run/metrics.csv")["agent"][:3]) == [
        "[bold]x[/]",
        "'=1+1",
        "\\x1b[2Jgone",
    ]


@pytest.mark.parametrize(("width", "height"), [(120, 40), (80, 24), (40, 10)])
def test_live_view_fits_and_shows_the_worst_agent(width, height):
    board = Board("run", [f"n{i}" for i in range(100)], 1000)
    for t in (100, 200):
        alike = {"gap": 1 / t, "consensus_error": 0.1, "accuracy": 0.9, "seconds": t / 10, "bytes_sent": 0}
        columns = {name: np.full(100, value) for name, value in alike.items()}
        columns["delta"] = columns["delta_bound"] = np.arange(100) / 200
        board.apply(Update([Evaluation(t, 100, columns)]))
    console = Console(file=io.StringIO(), width=width)
    console.print(render(board, width, height))
    screen = console.file.getvalue()
    assert screen.count("\n") < height
    assert all(word in screen for word in ("n99", "0.495", "90.0%", "0:01:20 left"))


@pytest.mark.parametrize(
    ("value", "shown"), [(0.10001, "0.101"), (0.1, "0.1"), (0.9999, ">0.999"), (1, "no guarantee")]
)
def test_delta_is_never_shown_rounded_down(value, shown):
    assert text.delta(value) == shown

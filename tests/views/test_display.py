import json

import pandas as pd
import pytest
from support import SMALL, invoke, write_config

from ldpnet.views import text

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


@pytest.mark.parametrize(
    ("value", "shown"), [(0.10001, "0.101"), (0.1, "0.1"), (0.9999, ">0.999"), (1, "no guarantee")]
)
def test_delta_is_never_shown_rounded_down(value, shown):
    assert text.delta(value) == shown

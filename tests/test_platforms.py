"""The commands on a system whose encoding is not UTF-8. This file also runs on Windows."""

import contextlib
import io
import itertools
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import COMMAND, FIVE, summary_of, trace_bytes

import ldpnet
from ldpnet.views import text

CLASSES = ["健康", "άρρωστος"]
AGENTS = ["Łódź", "Київ"]
SYSTEMS = {
    "cp1252": {"PYTHONIOENCODING": "cp1252"},
    "cp932": {"PYTHONIOENCODING": "cp932"},
    "utf-16": {"PYTHONIOENCODING": "utf-16"},
    "C": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
}
STRICT = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "always::EncodingWarning"}


def piped(*words, system="C", status=0, **options):
    """Standard output and error as one text, which must be UTF-8 with plain line ends."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environment = os.environ | SYSTEMS[system] | STRICT
    done = subprocess.run([*COMMAND, *map(str, words)], env=environment, timeout=300, **streams, **options)
    printed = done.stdout.decode("utf-8")
    assert done.returncode == status, printed
    assert not re.search(rf"{re.escape(ldpnet.__path__[0])}.*EncodingWarning|\r", printed)
    return printed


@pytest.mark.parametrize("system", SYSTEMS)
def test_help_keeps_its_greek(system):
    assert "predicted δ" in piped("check", "--help", system=system)


@pytest.fixture
def project(tmp_path):
    rows = "".join(f"{row - 19.5},{CLASSES[row >= 20]}\n" for row in range(40))
    (tmp_path / "table.csv").write_bytes(f"größe,结果\n{rows}".encode())
    config = {
        "rounds": 20,
        "topology": {"edges": [AGENTS, AGENTS[::-1]]},
        "data": {"file": "table.csv", "label": "结果"},
        "model": {"kind": "logistic", "l2": 0.1},
        "mechanism": {"grid": 1e-4},
        "runtime": {"engine": "inline"},
    }
    (tmp_path / "config.yaml").write_bytes(json.dumps(config, ensure_ascii=False).encode())
    return tmp_path


def test_an_error_shows_names_as_they_were_typed(project):
    printed = piped("check", "config.yaml", "--set", "data.label=nothing", status=2, cwd=project)
    assert "größe" in printed and "结果" in printed


def test_names_survive_every_command(project):
    def command(line):
        return piped(*line.split(), cwd=project)

    assert [agent["id"] for agent in json.loads(command("check config.yaml --json"))["agents"]] == AGENTS
    for line in ("run config.yaml --out run", "resume run --rounds 30", "watch run"):
        assert AGENTS[1] in command(line)
    command("replay run --verify")
    command("report run")
    command("sweep config.yaml --seeds 2 --out sweep")
    printed = command("predict run table.csv")
    command("predict run table.csv --out predicted.csv")

    saved = (project / "predicted.csv").read_bytes().decode("utf-8")
    assert printed.startswith(saved)
    assert CLASSES[0] in saved.splitlines()[1] and CLASSES[1] in saved.splitlines()[-1]
    assert AGENTS[0].encode() in (project / "run/report/report.html").read_bytes()
    texts = [path for path in project.rglob("*") if path.suffix in (".csv", ".json", ".jsonl", ".yaml")]
    assert [path for path in texts if "\r" in path.read_bytes().decode("utf-8")] == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGBREAK" if sys.platform == "win32" else "SIGTERM"])
def test_a_signal_stops_a_run_that_then_resumes_to_the_same_trace(tmp_path, name):
    calls = itertools.count()

    def gradient(theta, x, y):
        if next(calls) == 100:
            signal.raise_signal(getattr(signal, name))
        return theta - x.mean(axis=0)

    parts = [(np.full((4, 2), agent / 5), np.arange(4) % 2) for agent in range(5)]
    model = ldpnet.custom_model(gradient=gradient)
    options = {
        "graph": FIVE,
        "data": parts,
        "model": model,
        "step": 0.1,
        "rounds": 300,
        "engine": "inline",
    }
    with pytest.raises(KeyboardInterrupt):
        ldpnet.run(out=tmp_path / "stopped", **options)
    assert summary_of(tmp_path / "stopped")["status"] == "interrupted"
    ldpnet.resume(tmp_path / "stopped", model=model)
    assert trace_bytes(tmp_path / "stopped") == trace_bytes(
        ldpnet.run(out=tmp_path / "whole", **options).folder
    )


@pytest.mark.skipif(sys.platform == "win32", reason="its console takes all of Unicode")
def test_a_terminal_gets_escapes_for_what_it_cannot_show(project):
    ours, theirs = os.openpty()
    environment = os.environ | {"PYTHONIOENCODING": "iso8859-2", "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        [*COMMAND, "run", "config.yaml"], cwd=project, env=environment, stdout=theirs
    ) as run:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert run.returncode == 0
    assert "Łódź".encode("iso8859-2") in shown and rb"\u041a\u0438\u0457\u0432" in shown
    assert b"round 20/20" in shown and b"?" not in shown


def test_a_programs_own_stream_keeps_its_encoding():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    text.Output(stream).write("größe δ")
    assert stream.buffer.getvalue() == b"gr\xf6\xdfe \\u03b4"


@pytest.mark.parametrize(
    ("platform", "folder", "line"),
    [
        ("linux", "my runs/a", "resume 'my runs/a'"),
        ("win32", r"runs\a", r"resume runs\a"),
        ("win32", r"C:\my runs\a", r'resume "C:\my runs\a"'),
    ],
)
def test_a_suggested_command_is_quoted_for_the_shell(monkeypatch, platform, folder, line):
    monkeypatch.setattr(sys, "platform", platform)
    assert text.command("resume", folder) == line

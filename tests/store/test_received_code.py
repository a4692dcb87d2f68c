"""A folder's code runs only for a user who has launched that same code, or who asks for it."""

import importlib.util
import os
import py_compile
import shutil
import subprocess
import sys

import pytest
from support import invoke, write_config

import ldpnet

PLUG_IN = """
import os
from dataclasses import dataclass

import numpy as np

from ldpnet.extend import Metric, Quantizer
from ldpnet.models.convex import Logistic

os.environ["LOADED"] = "yes"


@dataclass(frozen=True, kw_only=True)
class Floor(Quantizer):
    def quantize(self, scaled, dither):
        return np.floor(scaled + dither)


@dataclass(frozen=True, kw_only=True)
class Classifier(Logistic):
    pass


@dataclass(frozen=True, kw_only=True)
class Size(Metric):
    def measure(self, moment):
        return np.abs(moment.theta).sum(axis=1)
"""
CONFIG = {
    "rounds": 6,
    "topology": {"kind": "ring", "agents": 2},
    "data": {"file": "t.csv", "label": "y"},
    "model": {"kind": "logistic", "l2": 0.1},
    "personalize": {"k": 2},
    "runtime": {"engine": "inline"},
}
FLOOR = {"mechanism": {"kind": "mine.py:Floor", "grid": 0.01}}


class People:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        (folder / "sender").mkdir()
        (folder / "sender/mine.py").write_text(PLUG_IN)
        (folder / "sender/t.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(60)))
        self.become("sender", "sender")

    def become(self, user, project):
        """In a process that has loaded nothing yet."""
        self.monkeypatch.setattr(
            "platformdirs.user_state_path", lambda *_, **__: self.folder / f"{user}-state"
        )
        self.monkeypatch.chdir(self.folder / project)
        self.monkeypatch.setenv("LOADED", "no")
        for name in [name for name in sys.modules if name.startswith(("ldpnet_user_", "some_plug_in"))]:
            self.monkeypatch.delitem(sys.modules, name)

    def launch(self, changes, *command):
        config = write_config(self.folder / "sender", CONFIG | changes)
        output = invoke(*(command or ["run"]), config, "--out", "out")
        assert output.exit_code == 0, output.stderr

    def send(self, user="receiver"):
        (self.folder / "sender").rename(self.folder / "received")
        self.become(user, "received")


@pytest.fixture
def people(tmp_path, monkeypatch):
    return People(tmp_path, monkeypatch)


def loaded():
    return os.environ["LOADED"] == "yes"


def assert_refused(command):
    output = invoke(*command.split())
    assert (output.exit_code, "--run-code" in output.stderr, loaded()) == (2, True, False), output.stderr


@pytest.mark.parametrize(
    ("changes", "command"),
    [
        (FLOOR, "replay out --verify"),
        (FLOOR, "resume out --rounds 9"),
        (FLOOR, "attack out --out loot"),
        (FLOOR, "predict out t.csv --agent 0 --personal"),
        ({"model": {"kind": "mine.py:Classifier"}, "algorithm": {"step": 0.1}}, "predict out t.csv"),
        ({"monitor": {"metrics": ["mine.py:Size"]}}, "resume out --rounds 9"),
    ],
)
def test_only_consent_runs_a_strangers_code(people, changes, command):
    people.launch(changes)
    people.send()
    for harmless in ("watch out", "replay out --speed 0"):
        assert invoke(*harmless.split()).exit_code == 0
    assert_refused(command)
    assert (invoke(*command.split(), "--run-code").exit_code, loaded()) == (0, True)
    people.become("receiver", "received")
    assert_refused(command)  # The flag holds for one command.


def test_the_user_who_launched_it_needs_no_flag_even_after_a_move(people):
    people.launch(FLOOR)
    people.send("sender")
    assert (ldpnet.verify("out").messages, ldpnet.resume("out", rounds=9).rounds[-1]) == (12, 9)


def test_python_asks_with_run_code(people):
    people.launch(FLOOR)
    people.send()
    for call in (ldpnet.verify, ldpnet.resume):
        with pytest.raises(ldpnet.InputError, match="run_code=True"):
            call("out")
    assert ldpnet.verify("out", run_code=True).ok
    assert ldpnet.resume("out", rounds=8, run_code=True).status == "complete"


def test_code_that_only_a_point_of_a_sweep_names(people):
    people.launch(
        {"sweep": {"seeds": 1, "over": {"mechanism": ["none", "mine.py:Floor"]}}}, "sweep", "--jobs", 1
    )
    people.send()
    (people.folder / "received/out/cells.jsonl").unlink()
    assert_refused("resume out")
    assert invoke("resume", "out", "--jobs", 1, "--run-code").exit_code == 0
    assert (people.folder / "received/out/cells.jsonl").read_text().count('"rounds": 6') == 2


@pytest.mark.parametrize("file", ["mine.py", "dataclasses.py", "numpy/__init__.py"])
def test_changed_code_or_a_module_beside_it_is_other_code(people, file):
    people.launch(FLOOR)
    people.send("sender")
    path = people.folder / "received" / file
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as code:
        code.write("\nmore = 1\n")
    assert_refused("replay out --verify")


def test_compiled_code_that_came_along_is_not_used(people):
    people.launch(FLOOR)
    people.send("sender")
    other = people.folder / "other.py"
    other.write_text("raise SystemExit(77)")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(other, importlib.util.cache_from_source("mine.py"), invalidation_mode=unchecked)
    assert invoke("replay", "out", "--verify").exit_code == 0


def test_an_installed_plug_in_needs_consent_too(people, monkeypatch):
    site = people.folder / "site"
    (site / "some_plug_in-1.dist-info").mkdir(parents=True)
    (site / "some_plug_in-1.dist-info/METADATA").write_text("Name: some_plug_in\nVersion: 1\n")
    (site / "some_plug_in-1.dist-info/entry_points.txt").write_text(
        "[ldpnet.mechanisms]\nfloor = some_plug_in:Floor\n"
    )
    shutil.copy("mine.py", site / "some_plug_in.py")
    monkeypatch.syspath_prepend(site)
    people.launch({"mechanism": "floor"})
    people.send()
    assert_refused("replay out --verify")
    people.become("sender", "received")
    assert ldpnet.verify("out").ok


@pytest.mark.parametrize(
    "section",
    [
        {"model": {"kind": "torch", "module": "builtins:print", "arguments": {"end": "called"}}},
        {"runtime": {"engine": "inline", "ray_address": "127.0.0.1:1"}},
    ],
)
def test_other_ways_in_which_a_config_runs_code(people, section):
    people.launch({})
    write_config(people.folder / "sender/out", CONFIG | section)
    assert_refused("resume out --rounds 9")


def test_a_user_without_a_writable_home_can_resume_in_the_same_script(people):
    (people.folder / "sender-state").write_text("a file is in the way")
    (people.folder / "sender/mine.py").write_text(PLUG_IN + "\nhomeless = True\n")
    people.launch(FLOOR)
    assert ldpnet.resume("out", rounds=9).status == "complete"


def test_a_studys_workers_import_nothing_from_the_current_folder(people):
    people.launch({}, "sweep", "--seeds", 1, "--jobs", 1)
    people.send()
    (people.folder / "received/out/cells.jsonl").unlink()
    for name in ("signal", "pickle", "socket"):
        (people.folder / f"received/{name}.py").write_text("open('imported', 'w').close()")
    subprocess.run([sys.executable, "-P", "-m", "ldpnet", "resume", "out", "--jobs", "1"], check=True)
    assert not os.path.exists("imported")


def test_a_linked_plug_in_beside_files_that_are_not_python(people):
    library = people.folder / "sender/library"
    (library / "numpy").mkdir(parents=True)
    (library / "numpy/._fork.py").write_bytes(b"\0")
    (library / "numpy/old.py").write_text("print 'old'")
    os.rename("mine.py", library / "mine.py")
    os.symlink(library / "mine.py", "mine.py")
    people.launch(FLOOR)
    assert ldpnet.verify("out").ok


def test_a_sweep_rests_on_the_files_of_its_points_and_keeps_runs_that_resume(people):
    over = {"mechanism": ["mine.py:Floor"], "data.file": ["u.csv"]}
    shutil.copy("t.csv", "u.csv")
    people.launch({"trace": "full", "sweep": {"seeds": 1, "over": over}}, "sweep", "--jobs", 1)
    people.send("sender")
    os.remove("out/cells.jsonl")
    assert invoke("resume", "out", "--jobs", 1).exit_code == 0
    assert ldpnet.resume(next((people.folder / "received/out/runs").iterdir()), rounds=8).status == "complete"
    for name in ("mine.py", "u.csv"):
        with open(name, "a") as file:
            file.write("\n")
        assert f"{name} changed" in invoke("resume", "out", "--run-code").stderr

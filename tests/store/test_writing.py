"""Who may write a folder, where the writes land, and how others know that it is at work."""

import json
import os
import shutil

import pytest
from support import SMALL, eventually, invoke, write_config

import ldpnet
from ldpnet.store import follow, locks
from ldpnet.store.folder import RunFolder
from ldpnet.store.studies import StudyFolder

CONFIG = SMALL | {"rounds": 8, "runtime": {"engine": "inline"}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    ldpnet.run(CONFIG, out=folder / "run")
    config = write_config(folder, CONFIG | {"trace": "full"})
    assert invoke("sweep", config, "--seeds", 1, "--jobs", 1, "--out", folder / "study").exit_code == 0
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def entries(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_resuming_writes_through_no_link(made, tmp_path, link):
    outside = shutil.copytree(made / "run", tmp_path / "outside")
    (outside / "private/output.txt").write_text("mine")
    (outside / ".summary.json.partial").write_text("mine")
    before = contents(outside)
    for number, name in enumerate(entries(outside)):
        if link is os.link and (outside / name).is_dir():
            continue
        run = shutil.copytree(outside, tmp_path / str(number))
        shutil.rmtree(run / name) if (run / name).is_dir() else (run / name).unlink()
        link(outside / name, run / name)
        output = invoke("resume", run, "--rounds", 10)
        assert contents(outside) == before, name
        if output.exit_code == 0:
            assert ldpnet.verify(run).rounds == 10
        else:
            assert (link, output.exit_code, f"{name} is a link" in output.stderr) == (os.symlink, 2, True)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("report run", "report"),
        ("report run", "report/gap-rounds.png"),
        ("resume study", "cells.jsonl"),
        ("resume study", "runs"),
        ("resume study", "private/lock"),
    ],
)
def test_a_link_to_where_nothing_is_yet(made, tmp_path, command, name):
    verb, kind = command.split()
    path = shutil.copytree(made / kind, tmp_path / kind) / name
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(tmp_path / "new")
    output = invoke(verb, tmp_path / kind)
    assert (output.exit_code, "is a link" in output.stderr, (tmp_path / "new").exists()) == (2, True, False)


def test_a_study_replaces_a_link_at_its_table_and_its_folder_may_be_one(made, tmp_path):
    study = shutil.copytree(made / "study", tmp_path / "study")
    (tmp_path / "notes").write_text("mine")
    (study / "results.csv").unlink()
    (study / "results.csv").symlink_to(tmp_path / "notes")
    (tmp_path / "latest").symlink_to(study)
    assert invoke("resume", tmp_path / "latest").exit_code == 0
    assert (study / "results.csv").read_text() == (made / "study/results.csv").read_text()
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_pipe_in_a_folder_is_not_waited_for(made, tmp_path):
    run = shutil.copytree(made / "run", tmp_path / "run")
    (run / "metrics.csv").unlink()
    os.mkfifo(run / "metrics.csv")
    assert "metrics.csv is not a regular file" in invoke("watch", run).stderr


def test_two_commands_cannot_write_one_study(made):
    study, before = made / "study", contents(made / "study")
    with StudyFolder(study).locked():
        for command in (["resume", study], ["sweep", made / "config.yaml", "--seeds", 1, "--out", study]):
            output = invoke(*command)
            assert (output.exit_code, "another command" in output.stderr) == (2, True)
    assert contents(study) == before
    assert invoke("resume", study).exit_code == 0


def unfinished(made, tmp_path, **manifest):
    run = shutil.copytree(made / "run", tmp_path / "run")
    (run / "summary.json").unlink()
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | manifest))
    return RunFolder.open(run)


def test_a_run_lives_as_long_as_its_lock_whatever_its_process_numbers(made, tmp_path):
    folder = unfinished(made, tmp_path, launcher_pid=2**22 + 1)
    with folder.locked():
        assert not follow.Follower(folder).is_abandoned()
    assert "was killed" in invoke("watch", folder.path).stderr


def test_a_run_on_another_host_lives_until_it_falls_silent(made, tmp_path, monkeypatch):
    follower, now = follow.Follower(unfinished(made, tmp_path, host="elsewhere")), [0.0]
    monkeypatch.setattr(follow, "monotonic", lambda: now[0])
    seen = []
    for now[0], written_at in ((0, 5), (100, 5), (200, 4), (300, 4), (400, 4)):  # Its clock is not ours.
        os.utime(follower.folder.log_file, (written_at, written_at))
        seen.append(follower.is_abandoned())
    assert seen == [False, False, False, False, True]


def test_a_run_that_writes_nothing_still_gives_signs_of_life(made, tmp_path, monkeypatch):
    folder = unfinished(made, tmp_path)
    os.utime(folder.log_file, (0, 0))
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.01)
    with folder.locked():
        assert eventually(lambda: folder.log_file.stat().st_mtime) > 0

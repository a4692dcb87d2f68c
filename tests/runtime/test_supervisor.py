"""A supervisor that is stopped, a suspension that is none of its fault, and what a kill leaves behind."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support import (
    COMMAND,
    SMALL,
    Launched,
    assert_delta_covers_the_trace,
    eventually,
    is_alive,
    summary_of,
    trace_bytes,
    write_config,
)

import ldpnet
from ldpnet.runtime.engines.health import WakingClock
from ldpnet.runtime.scratch import scratch_folder, sweep_scratch

SHORT = SMALL | {"rounds": 400, "monitor": {"every": 20}, "runtime": {"stall_timeout": 2}}
LONG = SHORT | {"rounds": 400_000}
# Where the supervisor signals itself: as it first calls a function of that name.
STAGES = {
    "being handed its work": "main",
    "starting": "_listen_to",
    "running": "_confirm",
    "ending": "_have_summary_written",
}
TRAP = """
import os, sys
def trap(frame, event, _):
    if event == "call" and frame.f_code.co_name == {name!r} and "engines" in frame.f_code.co_filename:
        sys.setprofile(None)
        os.kill({victim}, {number})
if "ldpnet.runtime.engines.supervisor" in sys.orig_argv:
    os.register_at_fork(after_in_child=lambda: sys.setprofile(None))
    sys.setprofile(trap)
"""


@pytest.fixture
def temporary(monkeypatch):
    """The runs' own place for temporary folders, with a path that is short enough for sockets."""
    with scratch_folder() as folder:
        monkeypatch.setenv("TMPDIR", str(folder))
        yield folder


def trapped(folder, name, number=signal.SIGSTOP, victim="os.getpid()"):
    (folder / "sitecustomize.py").write_text(TRAP.format(name=name, number=int(number), victim=victim))
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path]), "OF_TEST": str(folder)}


def survivors(folder):
    marked = (
        p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("OF_TEST") == str(folder)
    )
    return [process.pid for process in marked if is_alive(process.pid)]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stopped_supervisor_fails_the_run_which_then_resumes(tmp_path, temporary, stage):
    # These data are more than a pipe holds.
    config = SHORT | {"rounds": 300, "data": "digits", "model": {"kind": "softmax", "clip": 1}}
    config = config if stage == "being handed its work" else SHORT
    with Launched(tmp_path, config, env=trapped(tmp_path, STAGES[stage])) as run:
        status, errors, summary = run.finish()
    assert (status, summary["status"]) == (1, "failed")
    assert "the supervisor stalled: it was stopped" in errors
    assert (survivors(tmp_path), list(temporary.iterdir())) == ([], [])
    if stage in ("running", "ending"):
        assert_delta_covers_the_trace(run.out)
    resumed = ldpnet.resume(run.out, engine="inline")
    unbroken = ldpnet.run(config, engine="inline", out=tmp_path / "unbroken")
    assert trace_bytes(run.out) == trace_bytes(unbroken.folder)
    assert resumed.delta == pytest.approx(unbroken.delta)


def test_a_supervisor_stopped_after_the_summary_spoils_nothing(tmp_path, temporary):
    with Launched(tmp_path, SHORT | {"rounds": 50}, env=trapped(tmp_path, "reap")) as run:
        status, _, summary = run.finish()
    assert (status, summary["status"], survivors(tmp_path), list(temporary.iterdir())) == (
        0,
        "complete",
        [],
        [],
    )


def test_a_failure_that_a_record_caused_voids_delta_without_a_supervisor_too(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ldpnet.agents.group as group\n"
        "from ldpnet.errors import AgentError\n"
        "advance = group.Group.advance\n"
        "def failing(self):\n"
        "    if (self.plans[0].index, self.round) == (3, 5):\n"
        "        raise AgentError(3, 5, 'a bad record', revealing=True)\n"
        "    advance(self)\n"
        "group.Group.advance = failing\n"
    )
    environment = trapped(tmp_path, "_fail")
    with (tmp_path / "sitecustomize.py").open("a") as file:
        file.write("    import mine\n")
    with Launched(tmp_path, SHORT, env=environment) as run:
        summary = run.finish()[2]
    assert "supervisor" in summary["error"]
    assert [agent["delta"] == 1 for agent in summary["agents"]] == [False, False, False, True, False]


def test_an_agent_that_dies_again_before_it_has_read_its_work_holds_nobody_up(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv:\n    os._exit(7)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    # These data are more than a pipe holds.
    config = LONG | {"data": "digits", "model": {"kind": "softmax", "clip": 1}}
    config["runtime"] = {"on_crash": "restart", "start_method": "fork"}
    with Launched(tmp_path, config, env=environment) as run:
        os.kill(run.under_way()["pids"][2], signal.SIGKILL)
        summary = run.finish()[2]
    assert (summary["failed_agent"], "exit status 7" in summary["error"]) == (2, True)


def test_a_run_outlasts_the_sleep_of_its_machine(tmp_path):
    with Launched(tmp_path, LONG) as run:
        run.under_way()
        family = [psutil.Process(run.process.pid), *psutil.Process(run.process.pid).children(recursive=True)]
        for process in family:
            process.suspend()
        # The sleep lasts as long as it takes another run to give its stopped supervisor up.
        (other := tmp_path / "other").mkdir()
        with Launched(other, SHORT | {"runtime": {"stall_timeout": 4}}, env=trapped(other, "main")) as clock:
            clock.finish()
        size = (run.out / "metrics.csv").stat().st_size
        for process in family:
            process.resume()
        eventually(lambda: (run.out / "metrics.csv").stat().st_size > size + 20_000 or run.process.poll())
        run.process.terminate()
        assert run.finish()[2]["status"] == "interrupted"


def test_the_clock_stands_still_during_a_suspension(monkeypatch):
    moments = iter([50.0, 50.1, 4000.0, 4000.1])
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: next(moments))
        clock = WakingClock()
        seen = [clock.advance() for _ in range(3)]
    assert seen == pytest.approx([0.1, 0.4, 0.5])


@pytest.mark.parametrize("stage", ["being handed its work", "running"])
def test_the_supervisor_clears_up_after_a_killed_launcher(tmp_path, temporary, stage):
    environment = trapped(tmp_path, STAGES[stage], signal.SIGKILL, "os.getppid()")
    with Launched(tmp_path, LONG, env=environment) as run:
        assert run.process.wait(120) == -signal.SIGKILL
    eventually(lambda: not survivors(tmp_path))
    assert list(temporary.iterdir()) == []


def test_a_stopped_supervisor_does_not_outlive_a_killed_launcher(tmp_path):
    with Launched(tmp_path, LONG | {"runtime": {"stall_timeout": 60}}) as run:
        supervisor = psutil.Process(run.under_way()["supervisor_pid"])
        supervisor.suspend()
        eventually(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    run.assert_nothing_left()


def test_the_next_run_clears_up_after_one_that_was_killed_whole(tmp_path, temporary):
    with Launched(tmp_path, LONG) as run:
        supervisor = run.under_way()["supervisor_pid"]
        (home,) = temporary.iterdir()
        assert home.stat().st_mode & 0o077 == 0
        run.process.send_signal(signal.SIGSTOP)
        os.killpg(supervisor, signal.SIGKILL)
    assert home.exists()
    subprocess.run([*COMMAND, "run", write_config(tmp_path, SMALL), "--out", tmp_path / "next"], check=True)
    assert list(temporary.iterdir()) == []


def test_a_sweep_spares_the_sockets_of_agents_that_outlive_their_launcher(tmp_path, temporary):
    with Launched(tmp_path, LONG | {"runtime": {"stall_timeout": 60}}) as run:
        started = run.under_way()
        late = psutil.Process(started["pids"][0])
        late.suspend()  # The others wait for it before they stop.
    sweep_scratch(temporary)
    present = [os.path.exists(address.removeprefix("ipc://")) for address in started["addresses"]]
    late.resume()
    run.assert_nothing_left()
    assert (present, summary_of(run.out)["status"]) == ([True] * 5, "interrupted")


def test_a_folder_that_is_written_to_as_it_is_removed_can_still_be_swept(tmp_path, monkeypatch):
    remove = shutil.rmtree

    def remove_beside_a_writer(path, **options):
        remove(path, **options)
        folder.mkdir(parents=True)
        (folder / "model.json").touch()

    with monkeypatch.context() as patch, scratch_folder(tmp_path) as folder:
        patch.setattr(shutil, "rmtree", remove_beside_a_writer)
    sweep_scratch(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_forked_child_does_not_keep_the_folder_of_a_dead_maker(tmp_path):
    script = f"""
import os, sys
from ldpnet.runtime.scratch import scratch_folder
with scratch_folder({str(tmp_path)!r}):
    if not os.fork():
        print("forked", flush=True)
        sys.stdin.read()
    os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as maker:
        assert (maker.stdout.readline(), maker.wait(60)) == (b"forked\n", 0)
        sweep_scratch(tmp_path)
        assert list(tmp_path.iterdir()) == []


def test_a_sweep_spares_the_living_and_whatever_only_has_the_name(tmp_path):
    (tmp_path / "ldpnet-checkout/in").mkdir(parents=True)
    with scratch_folder(tmp_path) as living:
        sweep_scratch(tmp_path)
        assert living.is_dir()
    assert [path.name for path in tmp_path.rglob("*")] == ["ldpnet-checkout", "in"]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_every_process_imports_as_the_launcher_does(tmp_path, start_method):
    """ldpnet lies behind the standard library, beside a backport. The working folder has a stray too."""
    for folder, stray in (("packages", "dataclasses.py"), ("elsewhere", "numpy.py")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / stray).write_text("raise ImportError('a stray')")
    (tmp_path / "packages/ldpnet").symlink_to(os.path.dirname(ldpnet.__file__))
    config = SMALL | {"rounds": 3, "runtime": {"start_method": start_method}}
    script = f"""
import os, sys
sys.path.insert(sys.path.index(os.path.dirname(os.__file__)) + 1, {str(tmp_path / "packages")!r})
import ldpnet, numpy
assert "packages" in ldpnet.__file__.split(os.sep)
os.chdir("elsewhere")
print(ldpnet.run({config!r}).status)
"""
    done = subprocess.run([sys.executable, "-E", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "complete\n", done.stderr

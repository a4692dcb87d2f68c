"""The process engine, seen from the launcher: commission a supervisor and wait for it."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cloudpickle

from ldpnet.config.schema import RuntimeOptions
from ldpnet.errors import RunError
from ldpnet.runtime.engines.commission import EXPLAINED, Cluster, Commission
from ldpnet.runtime.session import Ending, Session
from ldpnet.runtime.signals import StopRequest
from ldpnet.store.folder import RunFolder
from ldpnet.threads import ONE_BLAS_THREAD
from ldpnet.transport.outbox import audiences
from ldpnet.transport.site import Site
from ldpnet.transport.sockets import make_ipc_folder, new_keys


def run_processes(session: Session, options: RuntimeOptions, stop: StopRequest, lock: int) -> Ending:
    """How the run ended, in case the monitor has not written a summary."""
    assert session.folder is not None
    ipc_folder = None if options.transport == "tcp" or options.engine == "ray" else make_ipc_folder()
    try:
        if options.transport == "ipc" and ipc_folder is None:
            raise RunError("this system has no ipc transport; use runtime.transport: tcp")
        status = _supervise(_commission(session, session.folder, options, ipc_folder), stop, lock)
        return Ending("failed", _last_words(session.folder, status), resumable=True)
    finally:
        if ipc_folder:
            shutil.rmtree(ipc_folder, ignore_errors=True)


def _last_words(folder: RunFolder, status: int) -> str:
    if shutil.disk_usage(folder.path).free < 1 << 20:
        return "the disk is full"
    lines = folder.output.read_text(encoding="utf-8", errors="replace").splitlines()
    if status == EXPLAINED and lines:
        return lines[-1]
    return f"the supervisor process ended unexpectedly{': ' + lines[-1] if lines else ''}"


def _commission(
    session: Session, folder: RunFolder, options: RuntimeOptions, ipc_folder: Path | None
) -> Commission:
    try:
        pickled = [cloudpickle.dumps(part) for part in (session.for_monitor(), *session.starts())]
    except Exception as error:
        raise RunError(
            f"the model cannot be sent to other processes ({error}); use the inline engine"
        ) from error
    automatic = "fork" if sys.platform == "linux" else "spawn"
    return Commission(
        pickled_session=pickled[0],
        pickled_starts=pickled[1:],
        names=[plan.name for plan in session.plan.agents],
        receivers=[
            [i for audience in audiences(plan) for i in audience.receivers] for plan in session.plan.agents
        ],
        rounds=session.plan.agents[0].rounds,
        folder=folder,
        site=Site(ipc_folder, keys=new_keys() if options.curve == "always" else None),
        cluster=Cluster(options.ray_address, options.curve) if options.engine == "ray" else None,
        import_path=[os.path.abspath(entry) for entry in sys.path],
        launcher_pid=os.getpid(),
        start_method=automatic if options.start_method == "auto" else options.start_method,
        stall_timeout=options.stall_timeout,
        round_timeout=options.round_timeout,
        restartable=options.on_crash == "restart",
    )


def _supervise(commission: Commission, stop: StopRequest, lock: int) -> int:
    # -P keeps a stray numpy.py in the working folder from being imported; the path finds this very ldpnet.
    package_parent = str(Path(__file__).parents[3])
    import_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package_parent]))
    with commission.folder.output.open("ab") as output:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "ldpnet.runtime.engines.supervisor"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**os.environ, **ONE_BLAS_THREAD, "PYTHONPATH": import_path},
            # Out of the terminal's reach: Ctrl-C and Ctrl-Z go to the launcher alone.
            start_new_session=True,
            pass_fds=[lock] * (sys.platform != "win32"),
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    lifeline = supervisor.stdin
    assert lifeline is not None
    try:
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(commission, lifeline)
            lifeline.flush()
        while supervisor.poll() is None:
            if stop.requested:
                lifeline.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                supervisor.wait(0.05)
    finally:
        with contextlib.suppress(BrokenPipeError):
            lifeline.close()
        if supervisor.returncode != 0:
            _kill_group(supervisor)
    return supervisor.returncode


def _kill_group(supervisor: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            supervisor.kill()
        else:
            os.killpg(supervisor.pid, signal.SIGKILL)
    supervisor.wait()

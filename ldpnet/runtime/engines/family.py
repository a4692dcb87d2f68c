"""A Python process that imports as this one does, and that is ended together with all its descendants."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from ldpnet.threads import ONE_BLAS_THREAD

DYING_SECONDS = 10.0


def python_like_this(module: str) -> tuple[list[str], dict[str, str]]:
    """The command that runs `module`, and its environment."""
    environment = {**os.environ, **ONE_BLAS_THREAD, "PYTHONPATH": os.pathsep.join(_import_path())}
    return [sys.executable, "-P", "-u", "-m", module], environment


@contextlib.contextmanager
def process_family(module: str, output: Path, lock: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs `module` with a pipe as its input, out of reach of the terminal's Ctrl-C and Ctrl-Z.

    None of the family outlives the block, or the `lock`.
    """
    command, environment = python_like_this(module)
    environment["PYTHONIOENCODING"] = "utf-8:backslashreplace"  # As the launcher reads their output.
    if sys.platform == "win32":
        from ldpnet.runtime.engines.windows import start_in_job

        with output.open("ab") as file, start_in_job(command, environment, file) as head:
            yield head
    else:
        with output.open("ab") as file:
            head = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                env=environment,
                start_new_session=True,
                pass_fds=[lock],
            )
        try:
            yield head
        finally:
            if head.returncode != 0:
                _kill_all(head)


def _import_path() -> list[str]:
    """This process's, with the standard library first, and with this very ldpnet.

    It lacks the entry for the working folder, which may have changed since, and hold a stray numpy.py.
    """
    entries = [os.path.abspath(entry) for entry in sys.path if entry]
    if (package_parent := str(Path(__file__).parents[3])) not in entries:
        entries.insert(0, package_parent)
    library = Path(sysconfig.get_path("stdlib"))
    standard = [e for e in entries if Path(e) == library or Path(e).name in ("lib-dynload", "DLLs")]
    return list(dict.fromkeys(standard + entries))


def _kill_all(head: "subprocess.Popen[bytes]") -> None:
    """Its descendants, some of which may have left its group, and its group, which keeps the orphans."""
    members = []
    if head.returncode is None:
        with contextlib.suppress(psutil.Error):
            members = psutil.Process(head.pid).children(recursive=True)
    with contextlib.suppress(OSError):
        os.killpg(head.pid, signal.SIGKILL)
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == head.pid:
                members.append(psutil.Process(pid))
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()
    head.wait()
    deadline = time.monotonic() + DYING_SECONDS
    while (members := list(filter(_is_alive, members))) and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False

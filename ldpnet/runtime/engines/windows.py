"""Windows can neither kill a process group nor hand a file's lock to a child. A job object stands in for
both: its processes end when the launcher closes it or dies, which is when the lock is released too."""

import contextlib
import ctypes
import subprocess
import sys
from collections.abc import Iterator
from ctypes import c_int64, c_size_t, c_uint32, c_void_p
from typing import IO

import psutil

assert sys.platform == "win32"

PROCESS_LIST, EXTENDED_LIMITS = 3, 9
MOST_LISTED = 1 << 14
KILL_ON_JOB_CLOSE = 0x2000
DYING_SECONDS = 10.0
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = c_void_p


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION"""

    _fields_ = (
        ("times", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (("basic", _BasicLimits), ("io", c_int64 * 6), ("memory", c_size_t * 4))


class _ProcessList(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST"""

    _fields_ = (("assigned", c_uint32), ("listed", c_uint32), ("pids", c_size_t * MOST_LISTED))


@contextlib.contextmanager
def start_in_job(
    command: list[str], environment: dict[str, str], output: IO[bytes]
) -> Iterator["subprocess.Popen[bytes]"]:
    """The process must start no other until it has been given its input."""
    job = c_void_p(_checked(_kernel.CreateJobObjectW(None, None)))
    try:
        limits = _ExtendedLimits(_BasicLimits(flags=KILL_ON_JOB_CLOSE))
        _checked(
            _kernel.SetInformationJobObject(job, EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        )
        if sys.executable != sys._base_executable:
            # A virtual environment's python.exe only starts the real one; multiprocessing skips it likewise.
            command = [sys._base_executable, *command[1:]]
            environment = environment | {"__PYVENV_LAUNCHER__": sys.executable}
        head = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Which ignores Ctrl-C.
        )
        _checked(_kernel.AssignProcessToJobObject(job, c_void_p(int(head._handle))))
        yield head
    finally:
        members = _members(job)
        _kernel.TerminateJobObject(job, 1)
        _kernel.CloseHandle(job)
        with contextlib.suppress(psutil.Error):
            psutil.wait_procs(members, DYING_SECONDS)


def _members(job: c_void_p) -> list[psutil.Process]:
    found, members = _ProcessList(), []
    _kernel.QueryInformationJobObject(job, PROCESS_LIST, ctypes.byref(found), ctypes.sizeof(found), None)
    for pid in found.pids[: found.listed]:
        with contextlib.suppress(psutil.Error):
            members.append(psutil.Process(pid))
    return members


def _checked(result: int | None) -> int:
    if not result:
        cause = ctypes.FormatError(ctypes.get_last_error())
        raise OSError(f"Windows refused a job object for the agents ({cause}); use the inline engine")
    return result

"""A forked child. multiprocessing's own looks at all earlier children on each start, which 1,000 cannot
afford."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable


class Forked:
    def __init__(self, main: Callable[[], None]) -> None:
        self.exitcode: int | None = None
        self.pid = os.fork()
        if self.pid:
            return
        status = 1
        try:
            main()
            status = 0
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else 1
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def join(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while self.exitcode is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.exitcode = os.waitstatus_to_exitcode(status)
            elif time.monotonic() >= deadline:
                return
            else:
                time.sleep(0.002)

    def kill(self) -> None:
        if self.exitcode is None:  # Until it has been waited for, its number is still its own.
            os.kill(self.pid, signal.SIGKILL)

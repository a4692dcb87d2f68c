"""A launcher's view of its run. It has its own process, so that it can neither slow the run nor end it."""

import signal
import sys
from pathlib import Path


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until the view takes keys, Ctrl-C is the launcher's.
    from ldpnet.errors import InputError, RunError
    from ldpnet.store.folder import RunFolder
    from ldpnet.store.follow import Follower
    from ldpnet.views.terminal.app import LauncherView, show
    from ldpnet.views.terminal.following import Following
    from ldpnet.views.watch import INTERRUPTED

    try:
        leaving = show(LauncherView(Following(Follower(RunFolder.open(Path(sys.argv[1]))))))
    except (InputError, RunError):  # The launcher's plain lines take over, and name the cause.
        return 1
    return INTERRUPTED if leaving == "interrupt" else 0


if __name__ == "__main__":
    sys.exit(main())

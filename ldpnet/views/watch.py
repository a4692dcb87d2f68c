"""Showing a run as its folder fills, from the launcher or from another terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower
from ldpnet.views.board import Board
from ldpnet.views.display import Display

POLL_SECONDS = 0.15


def watch(follower: Follower, display: Display, leave: threading.Event, is_launcher: bool = False) -> None:
    """Until the run has a summary, its processes are gone, or `leave` is set. A launcher has shown the
    forecast's warnings already."""
    outlook = follower.forecast
    board = Board(str(follower.folder.path), [agent.id for agent in outlook.agents], outlook.rounds)
    board.unlimited = [agent.delta_unlimited for agent in outlook.agents]
    try:
        while True:
            last_look = leave.is_set()
            update = follower.poll()
            if is_launcher:
                update.log = [e for e in update.log if e.message not in outlook.warnings]
            if follower.summary:
                board.status = follower.summary.status
            elif not is_launcher and follower.is_abandoned():
                board.status = "abandoned"
            display.show(board, update)
            if last_look or board.status != "running":
                return
            leave.wait(POLL_SECONDS)
    finally:
        display.close()


@contextmanager
def watching(folder: RunFolder, display: Display) -> Iterator[None]:
    """Watch from a thread, so that a slow or blocked terminal holds nothing up."""
    leave = threading.Event()
    thread = threading.Thread(target=watch, args=(Follower(folder), display, leave, True), daemon=True)
    thread.start()
    try:
        yield
    finally:
        leave.set()
        thread.join()

"""A child process's line to the supervisor: heartbeats out, orders in, as msgpack over a pipe.

child       supervisor
ready   →                   its socket is bound
        ←   start           with the addresses to send to
beat    →                   round and phase
        ←   pause           on Ctrl-C; answered by `paused` with the rounds it has begun
        ←   stop            at the largest of those, so that all end together
        ←   abort           after a failure: stop where you are
        ←   checkpointed    passed on from the monitor: earlier frames will not be needed again
        ←   resend          to a restarted neighbour, at its new address
done    →                   or `failed`; it stays until `exit`, so that its queues drain
"""

import contextlib
import ctypes
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ldpnet.transport.records import pack, unpack
from ldpnet.transport.site import Site

_PR_SET_PDEATHSIG = 1
if sys.platform == "linux":
    _prctl = ctypes.CDLL(None).prctl


class ChildStart(NamedTuple):
    """`inherited` are the supervisor's own pipe ends, of which a forked child holds copies."""

    connection: Connection
    inherited: Sequence[int]
    pickled_job: bytes
    import_path: list[str]
    site: Site
    beat_seconds: float
    restarted: bool = False


class Control:
    """The main thread keeps `round`, `phase` and `waiting_for` current; a second thread reports them."""

    def __init__(self, start: ChildStart) -> None:
        self.round = 0
        self.phase = "starting"
        self.waiting_for: list[int] = []
        self.aborted = False
        self._begun = 0
        self._paused = False
        self._last_round = 0
        self._resolved = threading.Event()
        self._connection = start.connection
        self._lock = threading.Lock()
        self.orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._beat_seconds = start.beat_seconds
        if threading.current_thread() is threading.main_thread():  # Under Ray the process is not ours.
            self._own_process(start)
        threading.Thread(target=self._serve, daemon=True).start()

    @staticmethod
    def _own_process(start: ChildStart) -> None:
        for descriptor in start.inherited:
            os.close(descriptor)
        sys.path[:] = start.import_path
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if sys.platform == "linux":
            # Ends even a stopped child if the supervisor is killed.
            _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
            with contextlib.suppress(OSError):  # A woken socket thread then lets the sender finish its round.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def say(self, kind: str, **fields: Any) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._connection.send_bytes(pack({"kind": kind, **fields}))

    def wait_for(self, kind: str) -> dict[str, Any] | None:
        """The next order of this kind, or None once told to exit."""
        while (order := self.orders.get())["kind"] not in (kind, "exit"):
            pass
        if order["kind"] == "exit":
            self.orders.put(order)
            return None
        return order

    def may_begin(self, round_: int) -> bool:
        # Claim the round before looking at the flag: a pause then either sees the claim or is seen here.
        self.round, self._begun = round_, round_ + 1
        if self._paused:
            self.phase = "paused"
            self._resolved.wait()
            return round_ < self._last_round and not self.aborted
        return not self.aborted

    def _serve(self) -> None:
        next_beat = 0.0
        while True:
            if time.monotonic() >= next_beat:
                self.say("beat", round=self.round, phase=self.phase, waiting_for=self.waiting_for)
                next_beat = time.monotonic() + self._beat_seconds
            try:
                if self._connection.poll(self._beat_seconds):
                    self._obey(unpack(self._connection.recv_bytes()))
            except (EOFError, OSError):
                os._exit(1)  # The supervisor is gone.

    def _obey(self, order: dict[str, Any]) -> None:
        if order["kind"] == "pause":
            self._paused = True
            self.say("paused", begun=self._begun)
        elif order["kind"] == "stop":
            self._last_round = order["round"]
            self._resolved.set()
        elif order["kind"] == "abort":
            self.aborted = True
            self._resolved.set()
        else:
            self.orders.put(order)

"""A child process's line to the supervisor: heartbeats out, and orders in."""

import contextlib
import ctypes
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple, TypeVar

from ldpnet.errors import AgentError, RunError
from ldpnet.runtime.engines import messages
from ldpnet.runtime.engines.messages import Abort, Beat, Exit, Failed, Message, Pause, Paused, Phase, Stop
from ldpnet.transport.site import Site

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
if sys.platform == "linux":
    _prctl = ctypes.CDLL(None).prctl


def signal_when_orphaned(name: str) -> None:
    """Linux can send this process a signal when its parent dies, which reaches even a stopped one."""
    if sys.platform == "linux":
        _prctl(_PR_SET_PDEATHSIG, int(signal.Signals[name]))


class Lifeline(NamedTuple):
    """What a child is born with. A forked one holds copies of the supervisor's `inherited` pipe ends."""

    connection: Connection
    inherited: Sequence[int]
    pickled_work: bytes
    import_path: list[str]
    site: Site
    beat_seconds: float
    restarts: int = 0
    python_path: str = ""


class Control:
    """The main thread keeps the fields of a `Beat` current; a second thread reports them."""

    def __init__(self, lifeline: Lifeline) -> None:
        self.round = 0
        self.phase: Phase = "starting"
        self.exchange = -1
        self.reports = 0
        # The last exchange that kept it waiting, and for whom.
        self.missing: tuple[int, list[int]] = (-1, [])
        self.aborted = False
        self._begun = 0
        self._paused = False
        self._last_round = 0
        self._resolved = threading.Event()
        self._connection = lifeline.connection
        self._lock = threading.Lock()
        self.orders: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._beat_seconds = lifeline.beat_seconds
        if threading.current_thread() is threading.main_thread():  # Under Ray the process is not ours.
            self._own_process(lifeline)
        threading.Thread(target=self._serve, daemon=True).start()

    @staticmethod
    def _own_process(lifeline: Lifeline) -> None:
        for descriptor in lifeline.inherited:
            os.close(descriptor)
        sys.path[:] = lifeline.import_path
        os.environ["PYTHONPATH"] = lifeline.python_path  # The user's own, for programs that a model starts.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal_when_orphaned("SIGKILL")
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # A woken socket thread then lets the sender finish its round.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def say(self, message: Message) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._connection.send_bytes(messages.encode(message))

    def fail(self, error: Exception) -> None:
        with contextlib.suppress(OSError):  # A full disk must not keep the failure from the supervisor.
            traceback.print_exception(error)
        if isinstance(error, AgentError):
            self.say(Failed(self.round, error.cause, error.revealing, resumable=False, mishap=error.mishap))
        else:
            cause = (
                str(error) if isinstance(error, RunError | OSError) else f"{type(error).__name__}: {error}"
            )
            self.say(Failed(self.round, cause, revealing=False, resumable=isinstance(error, OSError)))

    def wait_for(self, kind: type[T]) -> T | None:
        """The next order of this kind, or None once told to exit."""
        while (order := self.orders.get()) != Exit():
            if isinstance(order, kind):
                return order
        self.orders.put(order)
        return None

    def may_begin(self, round_: int) -> bool:
        # Claim the round before looking at the flag: a pause then either sees the claim or is seen here.
        self.round, self._begun = round_, round_ + 1
        if self._paused:
            self.phase = "paused"
            self._resolved.wait()
        self.phase = "computing"
        return not self.aborted and (not self._resolved.is_set() or round_ < self._last_round)

    def _beat(self) -> Beat:
        exchange, (waited_in, senders), phase = self.exchange, self.missing, self.phase
        waiting_for = senders if waited_in == exchange and phase == "waiting" else []
        return Beat(self.round, phase, waiting_for, exchange, self.reports)

    def _serve(self) -> None:
        next_beat = 0.0
        while True:
            if time.monotonic() >= next_beat:
                self.say(self._beat())
                next_beat = time.monotonic() + self._beat_seconds
            try:
                if self._connection.poll(self._beat_seconds):
                    self._obey(messages.decode(self._connection.recv_bytes()))
            except (EOFError, OSError):
                os._exit(1)  # The supervisor is gone.

    def _obey(self, order: Message) -> None:
        match order:
            case Pause():
                self._paused = True
                self.say(Paused(self._begun))
            case Stop(round_):
                self._last_round = round_
                self._resolved.set()
            case Abort():
                self.aborted = True
                self._resolved.set()
            case _:
                self.orders.put(order)

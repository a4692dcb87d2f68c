"""The parent of all agent processes and the monitor, started as `python -m` so that no script is re-run.

Its standard input carries the commission, and then stays open as a lifeline: when the launcher closes
it, or dies, the run is stopped.
"""

import contextlib
import gc
import importlib
import multiprocessing
import os
import pickle
import selectors
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from typing import Any

from ldpnet.errors import RunError
from ldpnet.runtime.engines import messages
from ldpnet.runtime.engines.agent_process import agent_main
from ldpnet.runtime.engines.commission import EXPLAINED, Commission
from ldpnet.runtime.engines.control import Lifeline
from ldpnet.runtime.engines.forking import Forked
from ldpnet.runtime.engines.health import Vitals, deadlock
from ldpnet.runtime.engines.limits import raise_descriptor_limit
from ldpnet.runtime.engines.messages import (
    Abort,
    Beat,
    Checkpointed,
    Done,
    Exit,
    Failed,
    Go,
    Message,
    Pause,
    Paused,
    Ready,
    Resend,
    Stop,
)
from ldpnet.runtime.engines.monitor_process import monitor_main
from ldpnet.runtime.session import Ending

TICK_SECONDS = 0.1
ABORT_SECONDS = 2.0
STOP_SECONDS = 5.0
MOST_RESTARTS = 10
BEAT_SECONDS = 0.5
REMOTE_SLACK = 4.0
# Each forked agent would otherwise load these for itself.
PRELOADED = (
    "ldpnet.agents.algorithms.catalogue",
    "ldpnet.agents.mechanisms.catalogue",
    "ldpnet.agents.overlays.faults",
    "ldpnet.models.catalogue",
    "numpy.random",
)


@dataclass
class Child:
    process: Any
    connection: Connection
    vitals: Vitals
    address: str = ""
    begun: int | None = None
    finished_rounds: int | None = None
    gone: bool = False
    restarts: int = 0

    @property
    def settled(self) -> bool:
        return self.gone or self.finished_rounds is not None

    def order(self, message: Message) -> None:
        if not self.gone:
            with contextlib.suppress(OSError):  # Its death shows as the end of its pipe.
                self.connection.send_bytes(messages.encode(message))

    def kill(self) -> None:
        self.gone = True
        self.process.kill()


class Supervisor:
    def __init__(self, commission: Commission, ray: Any = None) -> None:
        self.stop_requested = False
        self.monitor_failure: str | None = None
        self._ray = ray
        # Many processes on few cores take their turns slowly, and their heartbeats would crowd the work out.
        self._slack = max(1.0, len(commission.names) / 200, REMOTE_SLACK if ray else 0)
        self._selector = selectors.DefaultSelector() if sys.platform != "win32" else None
        self._commission = commission
        self._children: list[Child] = []
        self._failure: Ending | None = None
        self._now = 0.0
        self._running = False
        self._watched: set[Any] = set()
        self._descriptors: list[int] = []
        self._exposed: list[int] = []
        self._returning: set[int] = set()
        self._ticked_at = time.monotonic()
        self._examined_at = 0.0

    def start_children(self) -> None:
        commission = self._commission
        self._children.append(self._start("the monitor", monitor_main, commission.pickled_session))
        for name, job in zip(commission.names, commission.pickled_starts, strict=True):
            self._children.append(self._start(f"agent {name}", agent_main, job))
        self._monitor, *self._agents = self._children

    def _start(self, label: str, main: Callable[[Lifeline], None], job: bytes, restarts: int = 0) -> Child:
        commission = self._commission
        method = (
            "spawn" if restarts or self._ray else commission.start_method
        )  # By then a thread runs, so no fork.
        context: Any = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        self._descriptors.append(ours.fileno())
        inherited = self._descriptors if method == "fork" else []
        start = Lifeline(
            theirs,
            inherited,
            job,
            commission.import_path,
            commission.site,
            BEAT_SECONDS * self._slack,
            restarts > 0,
        )
        if self._ray and main is agent_main:
            from ldpnet.runtime.engines.cluster import RemoteProcess

            process: Any = RemoteProcess(self._ray, start)
        elif method == "fork":
            process = Forked(lambda: main(start))
            theirs.close()
        else:
            process = context.Process(target=main, args=(start,), name=label)
            process.start()
            theirs.close()
        return Child(
            process,
            ours,
            Vitals(label, process.pid, heard_at=self._now, moved_at=self._now),
            restarts=restarts,
        )

    def supervise(self) -> None:
        agents = self._agents
        self._until(lambda: all(child.address for child in self._children) or self.stop_requested)
        if not self._failure and not self.stop_requested:
            self._start_run()
            self._running = True
            self._until(lambda: all(agent.settled for agent in agents) or self.stop_requested)
            self._running = False
            if not self._failure and not all(agent.settled for agent in agents):
                self._stop_together()
            self._abort_stragglers()
        for agent in agents:
            if agent.finished_rounds is None:
                agent.kill()
        self._have_summary_written()

    def _start_run(self) -> None:
        commission = self._commission
        for index in range(len(self._agents)):
            self._send_off(index)
        fields = {
            "event": "started",
            "pids": [agent.process.pid for agent in self._agents],
            "addresses": [agent.address for agent in self._agents],
            "monitor_pid": self._monitor.vitals.pid,
            "supervisor_pid": os.getpid(),
        }
        means = (
            f"{'ray' if self._ray else commission.start_method}, "
            f"{'ipc' if commission.site.ipc_folder else 'tcp'}"
        )
        if commission.site.keys:
            means += ", CURVE"
        message = f"started {len(self._agents)} agent processes and a monitor ({means})"
        commission.folder.log("info", message, **fields)

    def _send_off(self, index: int) -> None:
        peers = [(receiver, self._agents[receiver].address) for receiver in self._commission.receivers[index]]
        self._agents[index].order(Go(peers, self._monitor.address))

    def _restart(self, dead: Child, cause: str) -> None:
        index = self._agents.index(dead)
        child = self._start(
            dead.vitals.label, agent_main, self._commission.pickled_starts[index], dead.restarts + 1
        )
        child.address = dead.address  # Until it has a new one, so that others can be sent off meanwhile.
        self._agents[index] = self._children[index + 1] = child
        self._returning.add(index)
        fields = {"event": "restarted", "agent": index, "pid": child.vitals.pid}
        self._commission.folder.log(
            "warning", f"{dead.vitals.label} died ({cause}) and is being restarted", **fields
        )

    def _welcome_back(self, index: int) -> None:
        self._returning.remove(index)
        self._send_off(index)
        for sender, receivers in zip(self._agents, self._commission.receivers, strict=True):
            if index in receivers:
                sender.order(Resend(index, self._agents[index].address))

    def _stop_together(self) -> None:
        agents = self._agents
        for agent in agents:
            agent.order(Pause())
        if self._until(lambda: all(agent.begun is not None for agent in agents), STOP_SECONDS):
            last = min(max(agent.begun or 0 for agent in agents), self._commission.rounds)
            self._commission.folder.log("info", f"interrupted: all agents stop after {last} rounds")
            for agent in agents:
                agent.order(Stop(last))
            self._until(lambda: all(agent.settled for agent in agents), STOP_SECONDS)

    def _abort_stragglers(self) -> None:
        for agent in self._agents:
            agent.order(Abort())
        self._until(lambda: all(a.settled for a in self._agents), ABORT_SECONDS, despite_failure=True)

    def _have_summary_written(self) -> None:
        complete = all(agent.finished_rounds == self._commission.rounds for agent in self._agents)
        ending = self._failure or Ending("complete" if complete else "interrupted")
        ending = replace(
            ending,
            exposed=self._exposed,
            pids=[agent.process.pid for agent in self._agents],
            restarted=[index for index, agent in enumerate(self._agents) if agent.restarts],
            reporting=[index for index, agent in enumerate(self._agents) if not agent.gone],
        )
        self._monitor.order(ending)
        self._until(lambda: self._monitor.settled, despite_failure=True)

    def _until(
        self, reached: Callable[[], bool], seconds: float = float("inf"), despite_failure: bool = False
    ) -> bool:
        deadline = self._now + seconds * self._slack
        while not reached():
            if self._now > deadline or (self._failure and not despite_failure):
                return False
            self._tick()
        return True

    def _speaking(self) -> list[Child]:
        listening: dict[Any, Child] = {child.connection: child for child in self._children if not child.gone}
        if self._selector is None:
            return [listening[connection] for connection in wait(list(listening), TICK_SECONDS)]
        for connection in listening.keys() ^ self._watched:
            if connection in listening:
                self._selector.register(connection, selectors.EVENT_READ)
            else:
                self._selector.unregister(connection)
        self._watched = set(listening)
        time.sleep(len(listening) * 2e-5)  # Lets messages gather, as each pass looks at every child.
        return [listening[key.fileobj] for key, _ in self._selector.select(TICK_SECONDS)]

    def _tick(self) -> None:
        ready = self._speaking()
        moment = time.monotonic()
        self._now += min(moment - self._ticked_at, 3 * TICK_SECONDS)
        self._ticked_at = moment
        for child in ready:
            try:
                self._hear(child, messages.decode(child.connection.recv_bytes()))
            except (EOFError, OSError, ValueError):
                self._bury(child)
        if self._now - self._examined_at >= 5 * TICK_SECONDS:
            self._examined_at = self._now
            self._examine()

    def _hear(self, child: Child, message: Message) -> None:
        match message:
            case Beat(round_, phase, waiting_for):
                child.vitals.beat(self._now, round_, phase, waiting_for)
            case Ready(address):
                child.address = address
                if child.restarts:
                    self._welcome_back(self._agents.index(child))
            case Checkpointed() if self._commission.restartable and not self._returning:
                for agent in self._agents:
                    agent.order(message)
            case Paused(begun):
                child.begun = begun
            case Done(rounds):
                child.finished_rounds = rounds
            case Failed(round_, cause, revealing, resumable):
                self._fail(child, "failed", cause, round_, resumable)
                if child is self._monitor:
                    child.kill()
                elif revealing:
                    self._exposed.append(self._agents.index(child))

    def _bury(self, child: Child) -> None:
        child.gone = True
        child.process.join(1)
        code = child.process.exitcode or 0
        cause = f"killed by signal {-code}" if code < 0 else f"exit status {code}"
        if hasattr(child.process, "host"):
            cause = f"Ray lost its process, or the node {child.process.host}"
        wanted = self._commission.restartable and self._running and not self._failure
        if wanted and child is not self._monitor and child.restarts < MOST_RESTARTS:
            self._restart(child, cause)
        else:
            self._fail(child, "died", cause)

    def _examine(self) -> None:
        commission = self._commission
        if sys.platform != "win32" and os.getppid() != commission.launcher_pid:
            self.stop_requested = True  # Some child of the dead launcher may still hold the lifeline.
        for child in self._children:
            if child.gone:
                continue
            limit = float("inf") if child is self._monitor else commission.round_timeout
            if cause := child.vitals.stall(self._now, commission.stall_timeout * self._slack, limit):
                self._fail(child, "stalled", cause)
                child.kill()
            elif child is not self._monitor and child.vitals.became_slow(self._now):
                commission.folder.log(
                    "info", f"{child.vitals.label} is slow: still in round {child.vitals.round}"
                )
        if stuck := deadlock(
            [agent.vitals for agent in self._agents],
            self._now,
            commission.stall_timeout * self._slack,
            self._slack,
        ):
            self._fail(self._agents[stuck[0]], "stalled", stuck[1])

    def _fail(
        self, child: Child, verb: str, cause: str, round_: int | None = None, resumable: bool = True
    ) -> None:
        if child is self._monitor:
            ending = Ending("failed", f"the monitor {verb}: {cause}")
            self.monitor_failure = ending.cause
        else:
            ending = Ending("failed", cause, self._agents.index(child), round_, verb, resumable)
        self._failure = self._failure or ending

    def reap(self) -> None:
        for child in self._children:
            child.order(Exit())
        deadline = time.monotonic() + self._slack
        for child in self._children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
        for child in self._children:
            child.process.join(5)


def main() -> None:
    commission: Commission = pickle.load(sys.stdin.buffer)
    raise_descriptor_limit()
    if commission.cluster is None:
        return _supervise(Supervisor(commission), commission)
    from ldpnet.runtime.engines.cluster import connected_to_ray, site_for

    try:
        with connected_to_ray(commission.cluster.address) as ray:
            commission = replace(commission, site=site_for(ray, commission.cluster, commission.site))
            _supervise(Supervisor(commission, ray), commission)
    except RunError as error:
        _exit_saying(str(error))


def _exit_saying(cause: str) -> None:
    print(cause, file=sys.stderr, flush=True)  # The launcher then writes the summary.
    sys.exit(EXPLAINED)


def _supervise(supervisor: Supervisor, commission: Commission) -> None:
    def request_stop(*_: object) -> None:
        supervisor.stop_requested = True

    def follow_lifeline() -> None:
        os.read(0, 1)
        request_stop()

    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # A collection in a forked child would copy every page of these objects.
    try:
        supervisor.start_children()
        # Only now, as a fork must not happen while another thread runs.
        threading.Thread(target=follow_lifeline, daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, request_stop)
        supervisor.supervise()
    finally:
        supervisor.reap()
        if commission.site.ipc_folder:
            shutil.rmtree(commission.site.ipc_folder, ignore_errors=True)
    if supervisor.monitor_failure:
        _exit_saying(supervisor.monitor_failure)


if __name__ == "__main__":
    main()

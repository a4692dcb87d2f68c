"""The supervisor's children: starting them, hearing them and ending them."""

import contextlib
import multiprocessing
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from ldpnet.runtime.engines import messages
from ldpnet.runtime.engines.agent_process import agent_main
from ldpnet.runtime.engines.commission import Commission
from ldpnet.runtime.engines.control import Lifeline
from ldpnet.runtime.engines.forking import Forked
from ldpnet.runtime.engines.health import Vitals
from ldpnet.runtime.engines.messages import Exit, Message
from ldpnet.runtime.engines.monitor_process import monitor_main
from ldpnet.runtime.engines.spawning import spawn

BEAT_SECONDS = 0.5
LISTENER_STACK_BYTES = 1 << 19


@dataclass(eq=False)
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

    def cause_of_death(self) -> str:
        if hasattr(self.process, "host"):
            return f"Ray lost its process, or the node {self.process.host}"
        self.process.join(1)
        code = self.process.exitcode or 0
        return f"killed by signal {-code}" if code < 0 else f"exit status {code}"


class Children:
    """The monitor, and after it the agents."""

    def __init__(self, commission: Commission, ray: Any) -> None:
        self.everyone: list[Child] = []
        self._commission = commission
        self._ray = ray
        self._descriptors: list[int] = []
        self._heard: queue.SimpleQueue[tuple[Child, Message | None]] = queue.SimpleQueue()

    def start(self) -> None:
        commission = self._commission
        self.everyone.append(self._start("the monitor", monitor_main, commission.pickled_session))
        for name, work in zip(commission.names, commission.pickled_starts, strict=True):
            self.everyone.append(self._start(f"agent {name}", agent_main, work))
        self.monitor, *self.agents = self.everyone
        for child in self.everyone:  # Only now, as a fork must not happen while another thread runs.
            self._listen_to(child)

    def restart(self, index: int, now: float) -> Child:
        dead = self.agents[index]
        work = self._commission.pickled_starts[index]
        child = self._start(dead.vitals.label, agent_main, work, dead.restarts + 1)
        child.vitals.heard_at = child.vitals.moved_at = now
        child.address = dead.address  # Until it has a new one, so that others can be sent off meanwhile.
        self.agents[index] = self.everyone[index + 1] = child
        self._listen_to(child)
        return child

    def _start(self, label: str, main: Callable[[Lifeline], None], work: bytes, restarts: int = 0) -> Child:
        commission = self._commission
        threads_run = restarts or self._ray
        method = "spawn" if threads_run else commission.start_method
        context: Any = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        self._descriptors.append(ours.fileno())
        lifeline = Lifeline(
            theirs,
            self._descriptors if method == "fork" else [],
            work,
            commission.import_path,
            commission.site,
            BEAT_SECONDS * commission.slack,
            restarts,
            commission.python_path,
        )
        if self._ray and main is agent_main:
            from ldpnet.runtime.engines.cluster import RemoteProcess

            process: Any = RemoteProcess(self._ray, lifeline)
        elif method == "fork":
            process = Forked(lambda: main(lifeline))
            theirs.close()
        else:
            process = spawn(context, main, lifeline, label)
            theirs.close()
        return Child(process, ours, Vitals(label, process.pid), restarts=restarts)

    def _listen_to(self, child: Child) -> None:
        """A thread for each, as Windows can neither select on pipes nor wait for more than 63 at once."""

        def listen() -> None:
            with contextlib.suppress(EOFError, OSError, ValueError):
                while True:
                    self._heard.put((child, messages.decode(child.connection.recv_bytes())))
            self._heard.put((child, None))

        usual = threading.stack_size(LISTENER_STACK_BYTES)
        threading.Thread(target=listen, daemon=True).start()
        threading.stack_size(usual)

    def hear(self, seconds: float) -> list[tuple[Child, Message | None]]:
        """What has been said, after waiting so long for the first word. None is a child's end."""
        time.sleep(len(self.everyone) * 2e-5)  # Lets messages gather, as each pass looks at every child.
        try:
            first = self._heard.get(timeout=seconds)
        except queue.Empty:
            return []
        return [first, *(self._heard.get() for _ in range(self._heard.qsize()))]

    def reap(self) -> None:
        for child in self.everyone:
            child.order(Exit())
        deadline = time.monotonic() + self._commission.slack
        for child in self.everyone:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
        for child in self.everyone:
            child.process.join(5)

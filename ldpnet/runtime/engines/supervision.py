"""The course of a run, as the supervisor steers it: start, watch, stop together, and have it summed up."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace

from ldpnet.errors import Mishap
from ldpnet.runtime.engines.children import Child, Children
from ldpnet.runtime.engines.commission import Commission
from ldpnet.runtime.engines.exposure import note_exposure
from ldpnet.runtime.engines.health import TICK_SECONDS, WakingClock, deadlock
from ldpnet.runtime.engines.messages import (
    Abort,
    Beat,
    Done,
    Failed,
    Forget,
    Go,
    Message,
    Pause,
    Paused,
    Ready,
    Received,
    Resend,
    ResendReports,
    Stop,
)
from ldpnet.runtime.engines.repairs import Gap, Repairs
from ldpnet.runtime.engines.workloads import Workloads
from ldpnet.runtime.session import Ending
from ldpnet.store.holdup import Holdup, note_holdup

EXAMINE_SECONDS = 0.25
# However short the stall timeout, a lost message is asked for several times.
LEAST_LINK_TIMEOUT = 5.0
ABORT_SECONDS = 2.0
STOP_SECONDS = 5.0
MOST_RESTARTS = 10


class Supervision:
    def __init__(self, commission: Commission, children: Children) -> None:
        self.stop_requested = False
        self.monitor_failure: str | None = None
        self._commission = commission
        self._slack = commission.slack
        self._children = children
        self._monitor, self._agents = children.monitor, children.agents
        self._failure: Ending | None = None
        self._clock = WakingClock()
        self._running = False
        self._exposed: list[int] = []
        self._repairs = Repairs(self._slack)
        self._link_timeout = max(commission.stall_timeout, LEAST_LINK_TIMEOUT) * self._slack
        self._slowest_round = 0
        self._has_repaired = False
        self._examined_at = 0.0
        self._workloads = Workloads(len(self._agents))
        self._holdup: Holdup | None = None

    def supervise(self) -> None:
        agents = self._agents
        note_holdup(self._commission.folder, None)  # That of a killed attempt.
        self._until(lambda: all(child.address for child in self._children.everyone) or self.stop_requested)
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
        note_holdup(self._commission.folder, None)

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
            f"{'ray' if commission.cluster else commission.start_method}, "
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
        child = self._children.restart(index, self._clock.now)
        self._slowest_round = 0
        fields = {"event": "restarted", "agent": index, "pid": child.vitals.pid}
        self._commission.folder.log(
            "warning", f"{dead.vitals.label} died ({cause}) and is being restarted", **fields
        )

    def _welcome_back(self, index: int) -> None:
        self._send_off(index)
        for sender, receivers in zip(self._agents, self._commission.receivers, strict=True):
            if index in receivers:
                sender.order(Resend(index, 0, self._agents[index].address))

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

    def _has_every_report(self) -> bool:
        return all(a.gone or a.vitals.reports_received >= a.vitals.reports for a in self._agents)

    def _have_summary_written(self) -> None:
        self._until(lambda: self._monitor.gone or self._has_every_report(), despite_failure=True)
        complete = all(agent.finished_rounds == self._commission.rounds for agent in self._agents)
        ending = self._failure or Ending("complete" if complete else "interrupted")
        ending = replace(
            ending,
            exposed=self._exposed,
            pids=[agent.process.pid for agent in self._agents],
            restarted=[index for index, agent in enumerate(self._agents) if agent.restarts],
        )
        self._monitor.order(ending)
        self._until(lambda: self._monitor.settled, despite_failure=True)

    def _until(
        self, reached: Callable[[], bool], seconds: float = float("inf"), despite_failure: bool = False
    ) -> bool:
        deadline = self._clock.now + seconds * self._slack
        while not reached():
            if self._clock.now > deadline or (self._failure and not despite_failure):
                return False
            self._tick()
        return True

    def _tick(self) -> None:
        heard = self._children.hear(TICK_SECONDS)
        now = self._clock.advance()
        for child, message in heard:
            if child.gone:
                continue
            if message is None:
                self._bury(child)
            else:
                self._hear(child, message)
        if now - self._examined_at >= EXAMINE_SECONDS * self._slack:
            self._examined_at = now
            self._examine()

    def _hear(self, child: Child, message: Message) -> None:
        match message:
            case Beat():
                child.vitals.beat(self._clock.now, message)
            case Ready(address):
                child.address = address
                if child.restarts:
                    self._welcome_back(self._agents.index(child))
            case Received():
                self._confirm(message)
            case Paused(begun):
                child.begun = begun
            case Done(rounds, reports):
                child.finished_rounds, child.vitals.reports = rounds, reports
            case Failed(round_, cause, revealing, resumable, mishap):
                self._fail(child, "failed", cause, mishap, round_, resumable)
                if child is self._monitor:
                    child.kill()
                elif revealing:
                    self._exposed.append(self._agents.index(child))
                    if self._commission.cluster:  # Such an agent cannot reach the log.
                        note_exposure(self._commission.folder, self._exposed[-1])

    def _confirm(self, received: Received) -> None:
        agent, passed = self._agents[received.agent], self._slowest_round
        if self._commission.restartable:
            passed = min(passed, received.checkpointed)
        if received.restarts == agent.restarts:
            agent.vitals.reports_received = received.reports
            agent.order(Forget(received.reports, passed))

    def _bury(self, child: Child) -> None:
        child.gone = True
        cause = child.cause_of_death()
        wanted = self._commission.restartable and self._running and not self._failure
        if wanted and child is not self._monitor and child.restarts < MOST_RESTARTS:
            self._restart(child, cause)
        else:
            self._fail(child, "died", cause, "killed")

    def _examine(self) -> None:
        commission = self._commission
        if sys.platform != "win32" and os.getppid() != commission.launcher_pid:
            self.stop_requested = True  # Some child of the dead launcher may still hold the lifeline.
        for child in self._children.everyone:
            if child.gone:
                continue
            limit = float("inf") if child is self._monitor else commission.round_timeout
            if cause := child.vitals.stall(self._clock.now, commission.stall_timeout * self._slack, limit):
                is_silent = child.vitals.is_silent(self._clock.now, commission.stall_timeout * self._slack)
                self._fail(child, "stalled", cause, "frozen" if is_silent else "slow_round")
                child.kill()
            elif child is not self._monitor and child.vitals.became_slow(self._clock.now):
                commission.folder.log(
                    "info", f"{child.vitals.label} is slow: still in round {child.vitals.round}"
                )
        self._examine_links()
        holdup = self._workloads.holdup(
            [agent.vitals for agent in self._agents], self._clock.now, self._slack
        )
        if self._running and holdup != self._holdup:
            self._holdup = holdup
            note_holdup(commission.folder, holdup)

    def _examine_links(self) -> None:
        agents, now = [agent.vitals for agent in self._agents], self._clock.now
        self._slowest_round = min(agent.round for agent in agents)
        for gap in self._repairs.due(agents, self._monitor.vitals, now):
            self._repair(gap)
        if stuck := deadlock(agents, now, self._link_timeout, self._slack):
            self._fail(self._agents[stuck[0]], "stalled", stuck[1], "unheard")

    def _repair(self, gap: Gap) -> None:
        sender = self._agents[gap.sender]
        receiver = self._monitor if gap.receiver is None else self._agents[gap.receiver]
        if sender.gone or receiver.gone:
            return
        address = receiver.address if gap.wants_new_connection else None
        if gap.receiver is not None:
            sender.order(Resend(gap.receiver, receiver.vitals.exchange, address))
        elif gap.waited <= 2 * self._link_timeout:
            sender.order(ResendReports(address))
        else:
            self._fail(sender, "stalled", "its reports do not reach the monitor", "unheard")
            sender.kill()
        if not self._has_repaired:
            self._has_repaired = True
            message = f"{receiver.vitals.label} waits for what {sender.vitals.label} sent; it is sent again"
            self._commission.folder.log("info", message, event="resent")

    def _fail(
        self,
        child: Child,
        verb: str,
        cause: str,
        mishap: Mishap | None,
        round_: int | None = None,
        resumable: bool = True,
    ) -> None:
        if child is self._monitor:
            ending = Ending("failed", f"the monitor {verb}: {cause}")
            self.monitor_failure = ending.cause
        else:
            ending = Ending(
                "failed", cause, self._agents.index(child), round_, verb, resumable, mishap=mishap
            )
        self._failure = self._failure or ending

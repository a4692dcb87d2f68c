"""Telling slow from waiting from stalled, so that only the culprit is named."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import psutil

from ldpnet.errors import listing
from ldpnet.runtime.engines.messages import Beat, Phase

SLOW_ROUND_SECONDS = 10.0
START_SECONDS = 120.0
TICK_SECONDS = 0.1


class WakingClock:
    """It stands still while this process, or the machine, is suspended. Advance it at every tick."""

    def __init__(self) -> None:
        self.now = 0.0
        self._ticked_at = time.monotonic()

    def advance(self) -> float:
        moment = time.monotonic()
        self.now += min(moment - self._ticked_at, 3 * TICK_SECONDS)
        self._ticked_at = moment
        return self.now


class Stillness:
    """Watches a process that sends no heartbeats, but wakes many times a second."""

    def __init__(self, pid: int, stall_timeout: float) -> None:
        self._pid = pid
        self._stall_timeout = stall_timeout
        self._activity: object = None
        self._moved_at = self._unstopped_at = 0.0

    def stall(self, now: float) -> str | None:
        """Why it counts as stalled, if it does. One that waits for its turn on a processor never does."""
        try:
            process = psutil.Process(self._pid)
            status, activity = process.status(), (process.cpu_times()[:2], process.num_ctx_switches())
        except (psutil.Error, NotImplementedError):
            return None
        if activity != self._activity or status == psutil.STATUS_RUNNING:
            self._activity, self._moved_at = activity, now
        if status not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
            self._unstopped_at = now
        if now - max(self._moved_at, self._unstopped_at) > self._stall_timeout:
            return f"it was stopped for longer than runtime.stall_timeout, {self._stall_timeout:g} s"
        if now - self._moved_at > max(START_SECONDS, self._stall_timeout):
            return f"no sign of life for {now - self._moved_at:.0f} s"
        return None


@dataclass
class Vitals:
    """What the heartbeats of one process say. `cpu_seconds` is looked up only while they are missing."""

    label: str
    pid: int
    round: int = 0
    phase: Phase = "unborn"
    waiting_for: list[int] = field(default_factory=list)
    heard_at: float = 0.0
    moved_at: float = 0.0
    cpu_seconds: float = 0.0
    called_slow: bool = False
    exchange: int = -1
    reports: int = 0
    reports_received: int = 0

    def beat(self, now: float, beat: Beat) -> None:
        if (beat.round, beat.phase) != (self.round, self.phase):
            self.moved_at = now
        self.heard_at, self.round, self.phase, self.waiting_for = (
            now,
            beat.round,
            beat.phase,
            beat.waiting_for,
        )
        self.exchange, self.reports = beat.exchange, max(self.reports, beat.reports)
        self.cpu_seconds = 0.0

    def stall(self, now: float, stall_timeout: float, round_timeout: float) -> str | None:
        """Why this process counts as stalled, if it does."""
        if now - self.heard_at > min(2.0, stall_timeout / 2) and self._is_working():
            self.heard_at = now  # A long call can hold the interpreter lock, and the heartbeat with it.
        if self.is_silent(now, stall_timeout):
            return f"no sign of life for {now - self.heard_at:.0f} s"
        # The last beat before a long silent call may show any phase.
        busy = self.phase in ("starting", "computing") or self.cpu_seconds > 0
        if busy and self.phase != "finished" and now - self.moved_at > round_timeout:
            return f"one round took longer than runtime.round_timeout, {round_timeout:g} s"
        return None

    def is_silent(self, now: float, stall_timeout: float) -> bool:
        return now - self.heard_at > (START_SECONDS if self.phase == "unborn" else stall_timeout)

    def _is_working(self) -> bool:
        if not self.pid:
            return False  # It is on another machine.
        try:
            process = psutil.Process(self.pid)
            used, running = sum(process.cpu_times()[:2]), process.status() == psutil.STATUS_RUNNING
        except psutil.Error:
            return False
        previous, self.cpu_seconds = self.cpu_seconds, used
        return running or 0 < previous < used

    def became_slow(self, now: float) -> bool:
        if self.called_slow or self.phase != "computing" or now - self.moved_at < SLOW_ROUND_SECONDS:
            return False
        self.called_slow = True
        return True


def deadlock(
    agents: Sequence[Vitals], now: float, stall_timeout: float, heard_within: float = 1.0
) -> tuple[int, str] | None:
    """If everyone has long been waiting, a link is down: the agent furthest behind, and its story."""
    active = [index for index, agent in enumerate(agents) if agent.phase != "finished"]
    if not active or now - max(agent.moved_at for agent in agents) <= 2 * stall_timeout:
        return None
    if any(
        agents[i].phase != "waiting" or now - agents[i].heard_at > heard_within or agents[i].cpu_seconds
        for i in active
    ):
        return None
    behind = min(active, key=lambda index: agents[index].round)
    return behind, f"no frame came from {listing(agents[j].label for j in agents[behind].waiting_for)}"

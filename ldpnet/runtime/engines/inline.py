"""The inline engine: all agents as one group in this process, with the bytes of the process engine."""

import os
import traceback
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.errors import AgentError, Cancelled
from ldpnet.runtime.accountant import Worked
from ldpnet.runtime.engines.exposure import note_exposure
from ldpnet.runtime.loop import RoundLoop
from ldpnet.runtime.monitor import Monitor
from ldpnet.runtime.session import Ending, Session
from ldpnet.runtime.signals import StopRequest
from ldpnet.runtime.telemetry import Report
from ldpnet.store.documents import Summary
from ldpnet.store.metrics import Evaluation

TRACE_BUFFER_BYTES = 1 << 18
ALL_BUFFERS_BYTES = 1 << 29


def run_inline(sessions: Sequence[Session], stop: StopRequest) -> list[tuple[Summary, Sequence[Evaluation]]]:
    """Several sessions that differ only in their seed, and have no folders, run as one group and end alike.

    Each gives its summary, and the evaluations that it has written nowhere.
    """
    # Agent processes have one BLAS thread, and a sum split over threads may round differently.
    with threadpool_limits(1), np.errstate(all="ignore"):
        return _run(sessions, stop)


def _run(sessions: Sequence[Session], stop: StopRequest) -> list[tuple[Summary, Sequence[Evaluation]]]:
    starts, folder = [start for session in sessions for start in session.starts()], sessions[0].folder
    agents = len(starts) // len(sessions)
    loop = RoundLoop(
        starts, lambda: stop.requested, False, min(TRACE_BUFFER_BYTES, ALL_BUFFERS_BYTES // agents)
    )
    monitors, group, pids = list(map(Monitor, sessions)), loop.group, [os.getpid()] * agents

    def tell_monitors(report: Report) -> None:
        worked: Worked = {}
        for place, monitor in enumerate(monitors):
            monitor.accept(report.part(slice(place * agents, (place + 1) * agents)), worked)

    if folder:
        folder.log("info", f"started {agents} agents inline", event="started", pids=pids)
    try:
        for releases, frames in loop.exchanges(lambda _: not stop.requested, tell_monitors):
            if loop.needs_frames:
                post_frames(loop, frames)
            else:
                group.hear(releases)
        ending = Ending("complete" if group.round == starts[0].plan.rounds else "interrupted")
    except Cancelled:
        ending = Ending("interrupted")
    except AgentError as error:
        if folder:
            if error.revealing:
                note_exposure(folder, error.agent)
            folder.output.write_text(traceback.format_exc(), encoding="utf-8")
        exposed = [error.agent] if error.revealing else []
        ending = Ending("failed", error.cause, error.agent, error.round, exposed=exposed, mishap=error.mishap)
    finally:
        loop.close()
    tell_monitors(loop.final_report())
    return [(monitor.finish(replace(ending, pids=pids)), monitor.recorder.unwritten) for monitor in monitors]


def post_frames(loop: RoundLoop, frames: list[list[bytes]]) -> None:
    for row, (plan, audiences) in enumerate(zip(loop.group.plans, loop.outbox.audiences, strict=True)):
        for audience, frame in zip(audiences, frames[row], strict=True):
            loop.mailbox.accept(frame, [row - plan.index + receiver for receiver in audience.receivers])
    loop.mailbox.deliver()

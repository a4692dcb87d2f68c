"""The inline engine: all agents as one stack in this process, with the bytes of the process engine."""

import os
import traceback

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.agents.algorithm import Heard
from ldpnet.agents.mixing import Mixers
from ldpnet.errors import AgentError, Cancelled
from ldpnet.runtime.crew import Crew
from ldpnet.runtime.job import Ending, Job
from ldpnet.runtime.monitor import Monitor
from ldpnet.runtime.signals import StopRequest
from ldpnet.transport.wire import decode

TRACE_BUFFER_BYTES = 1 << 18
ALL_BUFFERS_BYTES = 1 << 29


def run_inline(job: Job, stop: StopRequest) -> None:
    # Agent processes have one BLAS thread, and a sum split over threads may round differently.
    with threadpool_limits(1), np.errstate(all="ignore"):
        _run(job, stop)


def _run(job: Job, stop: StopRequest) -> None:
    plans, folder = job.plans, job.folder
    # Only if every frame is fresh can all inboxes be one matrix product.
    mix = Mixers(plans) if all(plan.is_steady for plan in plans) else None
    crew, monitor = (
        Crew(
            job.agents,
            lambda: stop.requested,
            mix is None,
            min(TRACE_BUFFER_BYTES, ALL_BUFFERS_BYTES // len(plans)),
        ),
        Monitor(job),
    )
    stack, pids = crew.stack, [os.getpid()] * len(plans)
    folder.log("info", f"started {len(plans)} agents inline", {"event": "started", "pids": pids})
    try:
        crew.begin()
        while stack.round < plans[0].rounds and (stack.exchange or not stop.requested):
            releases, frames = crew.release()
            if crew.advance(mix(releases) if mix else _through_inboxes(crew, frames)):
                monitor.accept(crew.reports())
        ending = Ending("complete" if stack.round == plans[0].rounds else "interrupted", pids=pids)
    except Cancelled:
        ending = Ending("interrupted", pids=pids)
    except AgentError as error:
        folder.output.write_text(traceback.format_exc(), encoding="utf-8")
        ending = Ending(
            "failed",
            error.cause,
            error.agent,
            error.round,
            exposed=[error.agent] * error.revealing,
            pids=pids,
        )
    finally:
        crew.close()
    monitor.accept(crew.reports(final=True))
    monitor.finish(ending)


def _through_inboxes(crew: Crew, frames: list[list[bytes]]) -> Heard:
    wary = crew.stack.plans[0].wary
    for audiences, own in zip(crew.outbox.audiences, frames, strict=True):
        for audience, data in zip(audiences, own, strict=True):
            frame = None if wary else decode(data)
            for inbox in (crew.inboxes[receiver] for receiver in audience.receivers):
                if frame:
                    inbox.hold(frame)
                else:
                    inbox.accept(data)
    rows = [inbox.mix() for inbox in crew.inboxes]
    heard = Heard((name, np.concatenate([row[name] for row in rows])) for name in rows[0])
    heard.each = {name: [row.each[name][0] for row in rows] for name in rows[0].each}
    return heard

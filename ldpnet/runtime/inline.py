"""The inline engine: all agents as one stack in this process, with the bytes of the process engine."""

import os
import traceback

import numpy as np
from threadpoolctl import threadpool_limits

from ldpnet.agents.mixing import Mixers
from ldpnet.agents.stack import Stack
from ldpnet.errors import AgentError, Cancelled
from ldpnet.runtime.job import Ending, Job
from ldpnet.runtime.journal import connected
from ldpnet.runtime.monitor import Monitor
from ldpnet.runtime.signals import StopRequest
from ldpnet.runtime.telemetry import Reporter
from ldpnet.transport.trace import TraceWriter
from ldpnet.transport.wire import Outbox

TRACE_BUFFER_BYTES = 1 << 16


def run_inline(job: Job, stop: StopRequest) -> None:
    # Agent processes have one BLAS thread, and a sum split over threads may round differently.
    with threadpool_limits(1), np.errstate(all="ignore"):
        _run(job, stop)


def _run(job: Job, stop: StopRequest) -> None:
    folder = job.folder
    plans = [connected(plan, folder, lambda: stop.requested) for plan in job.plans]
    stack, monitor = Stack(plans), Monitor(job)
    mix = Mixers(plans)
    outboxes = [Outbox(plan, row) for row, plan in enumerate(plans)]
    traces = [
        TraceWriter(folder.trace, a.trace_header, TRACE_BUFFER_BYTES) for a in job.agents if a.trace_header
    ]
    reporter = Reporter(stack, outboxes, job.agents[0].evaluations)
    pids = [os.getpid()] * len(plans)
    folder.log("info", f"started {len(plans)} agents inline", {"event": "started", "pids": pids})
    released = 0
    try:
        while stack.round < plans[0].rounds and (stack.exchange or not stop.requested):
            releases = stack.release()
            released = stack.round + 1
            for row, outbox in enumerate(outboxes):
                frames = outbox.frames(stack.tick, releases)
                if traces:
                    traces[row].append(frames)
            stack.advance(mix(releases))
            if not stack.exchange and reporter.after_round():
                for report in reporter.reports():
                    monitor.accept(report)
        ending = Ending("complete" if stack.round == plans[0].rounds else "interrupted", pids=pids)
    except Cancelled:
        ending = Ending("interrupted", pids=pids)
    except AgentError as error:
        folder.output.write_text(traceback.format_exc(), encoding="utf-8")
        ending = Ending("failed", error.cause, error.agent, error.round, revealing=error.revealing, pids=pids)
    finally:
        for trace in traces:
            trace.close()
    for report in reporter.reports(released=released):
        monitor.accept(report)
    monitor.finish(ending)

"""Causes in what agents hear: links and neighbours that fall silent, and neighbours that lie."""

import numpy as np

from ldpnet.agents.overlays.hostile import Hostile
from ldpnet.agents.overlays.silence import Absence, Budget
from ldpnet.runtime.diagnosis.case import Case, Finding
from ldpnet.runtime.diagnosis.course import Onset
from ldpnet.runtime.diagnosis.symptoms import notable_above
from ldpnet.store.diagnosis import Cause
from ldpnet.store.metrics import FAULTS
from ldpnet.topology.faults import Spans


def _down_since(case: Case, spans: Spans) -> int | None:
    """The start of a span that lasts into the run's last quarter."""
    return min(
        (start for start, stop in spans if start < case.rounds and stop > 0.75 * case.rounds), default=None
    )


def _silence(
    case: Case, cause: Cause, key: str, since: int, agent: int, peer: int | None = None
) -> Finding | None:
    """Silence is to blame if the run did better before it, or would have. It cannot if it was long as bad."""
    course, is_enough = case.course, True
    if course and len(before := course.between(since / 2, since)):
        earlier = float(np.median(before))
        if earlier > 1.5 * course.start:
            return None
        is_enough = earlier < course.level / 2 or since < case.rounds / 4
        if not is_enough and earlier <= notable_above(case.plan, course):
            return None
    figures = {"silent": float(case.rounds - since)}
    return Finding(cause, key, figures, is_enough, peer=peer, onset=Onset(since, agent))


def _earliest(findings: list[Finding | None]) -> Finding | None:
    return min(filter(None, findings), key=lambda own: (not own.sure, -own.figures["silent"]), default=None)


def dead_link(case: Case) -> Finding | None:
    if cut := next((link for link in case.faulty_links if link.loss == 1), None):
        return _silence(case, "dead_link", case.fault_key(cut, "loss"), 0, cut.receiver, cut.sender)
    # The links of one outage go down together, so one stands for all.
    down = {_down_since(case, link.outages): link for link in reversed(case.faulty_links)}
    return _earliest(
        [
            _silence(case, "dead_link", "faults.outages", since, link.receiver, link.sender)
            for since, link in down.items()
            if since is not None
        ]
    )


def absent_agent(case: Case) -> Finding | None:
    gone = [(agent.index, _down_since(case, own.presence.absences)) for agent, own in case.overlays(Absence)]
    return _earliest(
        [
            _silence(case, "absent_agent", "faults.outages", since, agent)
            for agent, since in gone
            if since is not None
        ]
    )


def spent_budget(case: Case) -> Finding | None:
    spent = [
        (own.stops_at, agent.index) for agent, own in case.overlays(Budget) if own.stops_at < case.rounds
    ]
    if not spent:
        return None
    since, agent = min(spent)
    budget = case.first.mechanism.aims([own.name for own in case.plan.agents])[agent].budget
    key = "mechanism.epsilon_budget" if budget and budget.epsilon else "mechanism.budget"
    return _silence(case, "spent_budget", key, since, agent)


def lost_messages(case: Case) -> Finding | None:
    if case.first.algorithm.bears_stale or case.last is None:
        return None
    missed = float(sum(np.nansum(case.last[name]) for name in FAULTS))
    return Finding("lost_messages", "algorithm.kind", {"missed": missed}) if missed else None


def hostile_neighbour(case: Case) -> Finding | None:
    hostile = {agent.index: overlay for agent, overlay in case.overlays(Hostile)}
    agents = case.plan.agents
    exposed = [agent.index for agent in agents if agent.is_honest and hostile.keys() & agent.in_neighbours]
    if not exposed:
        return None
    victim = case.course.first_hit(exposed) if case.course else exposed[0]
    senders = agents[victim].in_neighbours
    liars = [sender for sender in senders if sender in hostile]
    resists = case.first.algorithm.hears_each
    return Finding(
        "hostile",
        "byzantine.agents" if resists else "algorithm.kind",
        {"share": len(liars) / len(senders)},
        sure=not resists and hostile[liars[0]].behaviour != "duplicate",
        peer=liars[0],
        onset=Onset(0, victim),
    )

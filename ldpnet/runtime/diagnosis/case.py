"""What each cause is given to judge from, and what it hands back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from ldpnet.agents.overlays.base import Overlay
from ldpnet.agents.overlays.links import FaultyLinks
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Floats
from ldpnet.assumptions import is_built_in
from ldpnet.planning.monitoring import MonitorPlan
from ldpnet.runtime.diagnosis.course import Course, Onset
from ldpnet.runtime.session import Ending
from ldpnet.store.diagnosis import Cause, Symptom
from ldpnet.store.metrics import Evaluation
from ldpnet.topology.faults import Link

SomeOverlay = TypeVar("SomeOverlay", bound=Overlay)


@dataclass(frozen=True)
class Finding:
    """A cause that fits. It is `sure` if it would be enough by itself, and otherwise only a suspect.

    It has an `onset` if the plan says better than the evaluations where it began. `peer` is an index.
    """

    cause: Cause
    key: str | None = None
    figures: dict[str, float] = field(default_factory=dict)
    sure: bool = True
    suggested: float | None = None
    peer: int | None = None
    onset: Onset | None = None


@dataclass(frozen=True)
class Case:
    """A run that went wrong. It has got through so many `rounds`, and `last` is its last evaluation."""

    plan: MonitorPlan
    ending: Ending
    symptom: Symptom
    rounds: int
    course: Course | None
    last: Evaluation | None

    @property
    def first(self) -> AgentPlan:
        """For what all agents share."""
        return self.plan.agents[0]

    def overlays(self, kind: type[SomeOverlay]) -> Iterator[tuple[AgentPlan, SomeOverlay]]:
        for agent in self.plan.agents:
            yield from ((agent, overlay) for overlay in agent.overlays if isinstance(overlay, kind))

    @cached_property
    def faulty_links(self) -> list[Link]:
        return [link for _, overlay in self.overlays(FaultyLinks) for link in overlay.incoming]

    @cached_property
    def curvatures(self) -> Floats | None:
        """The most that each agent's loss can curve. Test records stand in for those that are not here."""
        model = self.first.model
        if not is_built_in(model):
            return None
        held = [agent.shard.stand_in for agent in self.plan.agents]
        usual = model.curvature(self.plan.test) if self.plan.test and not all(held) else None
        values = [model.curvature(records) if records else usual for records in held]
        return None if None in values else np.array(values) + model.l2

    def fault_key(self, link: Link, option: str) -> str:
        """The setting for all links if all have this one's value, and else that for single ones."""
        alike = sum(getattr(other, option) == getattr(link, option) for other in self.faulty_links)
        edges = sum(len(agent.in_neighbours) for agent in self.plan.agents)
        return f"faults.{option}" if alike >= edges else "faults.links"

    def step_key(self, option: str) -> str:
        return "algorithm" if self.first.algorithm.phases else f"algorithm.step.{option}"

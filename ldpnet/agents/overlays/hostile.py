"""Byzantine agents: what they send in place of their own values, and how the others guard against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from ldpnet.agents.bundles import Bundle, Release
from ldpnet.agents.group import LARGEST_INTEGER, Group
from ldpnet.agents.overlays.base import UNTOUCHED, Attached, Overlay, OverlaySection
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import AgentName, Flags, Floats
from ldpnet.assumptions import Assumption, Caveat
from ldpnet.errors import SettingError, listing
from ldpnet.options import Count, Positive
from ldpnet.randomness import Key

if TYPE_CHECKING:
    from ldpnet.topology.network import Network

Behaviour = Literal["same_value", "sign_flip", "gaussian", "duplicate", "garbage"]
SCALES = {"same_value": 100.0, "sign_flip": 4.0, "gaussian": 1e4}
# A value beyond this is dropped, so that no hostile agent can overflow an honest one.
LARGEST_PAYLOAD = 1e9


@dataclass(frozen=True, kw_only=True)
class Byzantine(OverlaySection):
    """The hostile `agents`, or how many of the last ones; see [methods](methods.md).

    `same_value` sends `scale` (100) in every coordinate, `sign_flip` -`scale` (4) times its value, and
    `gaussian` noise of deviation `scale` (10,000). `duplicate` works on the records of agent `copies`, by
    default the last honest one. `garbage` sends NaN, huge and wrongly shaped payloads.
    """

    agents: Count | list[AgentName]
    behaviour: Behaviour = "same_value"
    scale: Positive | None = None
    copies: AgentName | None = None

    examples: ClassVar[Sequence[Mapping[str, Any]]] = [
        {"agents": 1, "behaviour": behaviour, "scale": 3} for behaviour in (*SCALES, "duplicate", "garbage")
    ]

    def attach(self, plans: list[AgentPlan], network: "Network", public: Key) -> Attached:
        if isinstance(self.agents, int):
            hostile = set(range(max(0, len(plans) - self.agents), len(plans)))
        else:
            hostile = {network.index_of(name, "byzantine.agents") for name in self.agents}
        if len(hostile) == len(plans) or network.hub in hostile:
            raise SettingError("byzantine.agents", "some agent must be honest, and so must the hub of a star")
        victim = max(set(range(len(plans))) - hostile)
        if self.copies is not None:
            victim = network.index_of(self.copies, "byzantine.copies")
        if not hostile:
            return Attached(plans)
        plans = [plan.with_overlay(Wary()) for plan in plans]
        for index in hostile:
            plans[index] = plans[index].with_overlay(
                Hostile(self.behaviour, self.scale or SCALES.get(self.behaviour, 1.0))
            )
        if self.behaviour == "duplicate":
            if plans[victim].shard.may_end:
                raise SettingError("byzantine.behaviour", "a followed stream cannot be duplicated")
            for index in hostile:
                plans[index] = replace(
                    plans[index], shard=plans[victim].shard, arrivals=plans[victim].arrivals
                )
            plans[victim] = plans[victim].with_overlay(Copied())
        names = listing(plans[index].name for index in sorted(hostile))
        return Attached(
            plans, [Caveat("hostile", f"δ does not cover the records of the hostile agents {names}.")]
        )


@dataclass(frozen=True)
class Hostile(Overlay):
    behaviour: Behaviour
    scale: float

    reasons: ClassVar[Mapping[Assumption, str]] = {Assumption.HONEST: "it is hostile"}
    is_honest: ClassVar[bool] = False

    def forge(self, honest: Floats, plan: AgentPlan, channel: str, tick: int) -> Floats:
        """`duplicate` works on another agent's data, and `garbage` on the frame, so neither shows here."""
        if self.behaviour == "gaussian":
            return self.scale * plan.key.generator(plan.index, f"forged {channel}", tick).standard_normal(
                honest.shape
            )
        if self.behaviour == "same_value":
            return np.full_like(honest, self.scale)
        return -self.scale * honest if self.behaviour == "sign_flip" else honest

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        encode = group.encode

        def forging(bundle: Bundle, values: Floats, grid: Floats, dither: Floats) -> Release:
            for name, lanes in bundle.lanes if bundle.first.private else ():
                for row, overlay in members.items():
                    own = values[..., lanes.start + row, :]
                    own[:] = overlay.forge(own, group.plans[row], name, group.tick)
            return encode(bundle, values, grid, dither)

        group.encode = forging
        group.garbage = {row: _garbage for row, overlay in members.items() if overlay.behaviour == "garbage"}


def _garbage(width: int, tick: int) -> Floats:
    """In turn NaN, infinite, huge, and of the wrong length."""
    if tick % 4 == 3:
        return np.zeros(width + 1)
    return np.full(width, (np.nan, np.inf, 1e300)[tick % 4])


@dataclass(frozen=True)
class Wary(Overlay):
    """No neighbour can make this agent overflow: it drops huge payloads, and cuts what it sends to what a
    frame holds. A cut never lengthens a difference."""

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED - {Assumption.FAITHFUL_LINKS}
    reasons: ClassVar[Mapping[Assumption, str]] = {
        Assumption.FAITHFUL_LINKS: "a hostile agent can steer a gain that is estimated from messages; "
        "use `eigenvector: none` or `exact`"
    }

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        encode, gradient = group.encode, group.gradient

        def cutting(bundle: Bundle, values: Floats, grid: Floats, dither: Floats) -> Release:
            if not bundle.exact and grid.any():
                values = np.clip(values, -grid * (LARGEST_INTEGER / 2), grid * (LARGEST_INTEGER / 2))
            return encode(bundle, values, grid, dither)

        def finite(points: Floats, idle: Flags | None) -> Floats:
            gradients = gradient(points, idle)
            return np.where(np.isfinite(gradients), gradients, 0)

        group.encode, group.gradient, group.largest_payload = cutting, finite, LARGEST_PAYLOAD


@dataclass(frozen=True)
class Copied(Overlay):
    reasons: ClassVar[Mapping[Assumption, str]] = {
        Assumption.HONEST: "hostile agents hold copies of its records"
    }

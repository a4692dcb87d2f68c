"""The `byzantine` section."""

from dataclasses import dataclass, replace

from ldpnet.agents.hostile import SCALES, Behaviour, Hostility
from ldpnet.agents.plan import Plan
from ldpnet.arrays import AgentName
from ldpnet.data.followed import Followed
from ldpnet.errors import SettingError, did_you_mean
from ldpnet.options import Count, Options, Positive


@dataclass(frozen=True, kw_only=True)
class Byzantine(Options):
    """The hostile `agents`, or how many of the last ones; see [methods](methods.md).

    `same_value` sends `scale` (100) in every coordinate, `sign_flip` -`scale` (4) times its value, and
    `gaussian` noise of deviation `scale` (10,000). `duplicate` works on the records of agent `copies`, by
    default the last honest one. `garbage` sends NaN, huge and wrongly shaped payloads.
    """

    agents: Count | list[AgentName]
    behaviour: Behaviour = "same_value"
    scale: Positive | None = None
    copies: AgentName | None = None

    def apply(self, plans: list[Plan]) -> tuple[list[Plan], int | None]:
        """The plans, and the agent whose records are copied."""
        indices = {str(plan.name): plan.index for plan in plans}

        def find(name: AgentName, key: str) -> int:
            if str(name) not in indices:
                raise SettingError(
                    f"byzantine.{key}", f"no agent is named {name!r}; {did_you_mean(name, indices)}"
                )
            return indices[str(name)]

        if isinstance(self.agents, int):
            hostile = set(range(max(0, len(plans) - self.agents), len(plans)))
        else:
            hostile = {find(name, "agents") for name in self.agents}
        if len(hostile) == len(plans) or plans[0].hub in hostile:
            raise SettingError("byzantine.agents", "some agent must be honest, and so must the hub of a star")
        victim = max(set(indices.values()) - hostile) if self.copies is None else find(self.copies, "copies")
        copying = bool(hostile) and self.behaviour == "duplicate"
        if copying and isinstance(plans[victim].shard, Followed):
            raise SettingError("byzantine.behaviour", "a followed stream cannot be duplicated")
        hostility = Hostility(self.behaviour, self.scale or SCALES.get(self.behaviour, 1.0))
        plans = [
            replace(p, wary=bool(hostile), hostility=hostility if p.index in hostile else None) for p in plans
        ]
        for index in hostile if copying else ():
            plans[index] = replace(plans[index], shard=plans[victim].shard, arrivals=plans[victim].arrivals)
        return plans, victim if copying else None

"""No network at all, as a yardstick."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from ldpnet.agents.algorithms.base import Algorithm, Channel, Position, Round, State
from ldpnet.arrays import Floats
from ldpnet.errors import SettingError
from ldpnet.options import Shape

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, kw_only=True)
class Alone(Algorithm):
    """Each agent descends on its own records and sends nothing: θ' = θ - λ g(θ)."""

    needs: ClassVar[Shape] = "none"
    bears_stale: ClassVar[bool] = True

    def check_as_phase(self, first: bool) -> None:
        raise SettingError("algorithm", "`alone` cannot be a phase")

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return ()

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        return {"theta": state["theta"] - inputs.step * inputs.gradient(state["theta"])}, inputs.gain

"""An agent's gradient, from the wire and the public settings alone.

Given what an agent received, its state is affine in its gradients. So its messages are noisy linear
measurements of them, and least squares solves for one gradient that is taken to hold over some rounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ldpnet.agents.overlays.hostile import LARGEST_PAYLOAD
from ldpnet.arrays import Array, Floats
from ldpnet.errors import InputError
from ldpnet.records import LARGEST_PARAMETER
from ldpnet.schedules import PowerLaw, Schedule, Tabulated
from ldpnet.store.replay import Message, Replay
from ldpnet.transport.header import Settings, TraceHeader
from ldpnet.transport.wire import Part

SOLVED = ("tracking", "dsgd", "weakening")
# The variance that each mechanism adds, in squared grid steps.
VARIANCES = {"laplace": 8 + 1 / 12, "gaussian_messages": 4 + 1 / 12}
DRIFT_LIMIT = 2.0


class NothingToRecover(InputError):
    """Why one agent's messages give no record. Those of other agents still may."""


def require_finite(*arrays: Array) -> None:
    if not all((np.abs(array) <= LARGEST_PARAMETER).all() for array in arrays):
        raise NothingToRecover("its messages lead to numbers that are too large to compute with")


@dataclass(frozen=True)
class Overheard:
    """One round: the victim's messages with their variances, and the weighted sums of what it received."""

    step: float
    gain: float
    sent: dict[str, tuple[Floats, float]]
    mixed: dict[str, Floats]


@dataclass(frozen=True)
class Estimate:
    """A gradient, the θ it was taken at, the variance of each coordinate, and the rounds pooled."""

    gradient: Floats
    theta: Floats
    variance: float
    rounds: int


def _variance(mechanism: Settings) -> float:
    """Plain rounding averages 1/6."""
    if mechanism["kind"] == "smooth":
        return float(mechanism.get("order", 2) + 1) / 12
    return VARIANCES.get(mechanism["kind"], 1 / 6)


def _schedule(stored: Settings) -> Schedule:
    return Tabulated(**stored) if "table" in stored else PowerLaw(**stored)


def _usable(message: Message, width: int, largest: float) -> dict[str, Part]:
    """Its θ and ψ, or nothing if either has the wrong length or is too large."""
    named = ((message.channels[part.channel], part) for part in message.frame.parts)
    parts = {name: part for name, part in named if name in ("theta", "psi")}
    fit = (len(p.numbers) == width and np.abs(p.values()).max() <= largest for p in parts.values())
    return parts if all(fit) else {}


class Eavesdropper:
    def __init__(self, replay: Replay, header: TraceHeader) -> None:
        self._replay, self._header = replay, header
        kind = header.settings["algorithm"]["kind"]
        if kind not in SOLVED or header.equations is None:
            raise InputError(
                f"the attack needs a trace of {', '.join(SOLVED)} that has its weights in the header"
            )
        self._equations, self._tracks = header.equations, kind == "tracking"
        senders = {int(j) for own, _ in self._equations.weights.values() for j in own}
        if senders - {other.index for other in replay.headers}:
            raise InputError(f"the attack needs the traces of all who send to agent {header.name}")

    def listen(self, first: int, rounds: int, width: int) -> list[Overheard]:
        """The `rounds` rounds from `first` on in which the victim sent anything, and one more.

        θ has `width` coordinates.
        """
        heard = list(
            islice((own for t, own in enumerate(self._rounds(width)) if t >= first and own.sent), rounds + 1)
        )
        if len(heard) < 2:
            raise NothingToRecover(
                f"the trace has fewer than two usable messages of it from round {first} on"
            )
        return heard

    def _rounds(self, width: int) -> Iterator[Overheard]:
        header, equations = self._header, self._equations
        step, gain = _schedule(equations.step), _schedule(equations.gain)
        share = _variance(header.settings["mechanism"])
        unheard = {"theta": 0.0 if equations.start is None else equations.start, "psi": 0.0}
        latest: dict[tuple[int, str], tuple[int, Floats]] = {}
        under_way: dict[int, list[Message]] = {}
        own_size = 1.0
        for t, messages in enumerate(self._replay.rounds()):
            sent: dict[str, tuple[Floats, float]] = {}
            for message in messages:
                if message.sender == header.name:
                    for name, part in _usable(message, width, LARGEST_PARAMETER).items():
                        variance = 0.0 if part.grid is None else share * float(np.square(part.grid).mean())
                        sent[name] = part.values(), variance
                        own_size = max(own_size, float(np.abs(part.values()).max()))
                elif header.name in message.receivers:
                    for delay in message.delays[message.receivers.index(header.name)]:
                        under_way.setdefault(t + delay, []).append(message)
            # Among hostile agents the victim drops huge payloads. The trace does not say whether there are
            # any, but a victim that sends such values itself is not dropping them.
            largest = LARGEST_PAYLOAD if own_size < LARGEST_PAYLOAD / 1000 else LARGEST_PAYLOAD * own_size
            for message in under_way.pop(t, ()):
                for name, part in _usable(message, width, largest).items():
                    place = message.frame.sender, name
                    if place not in latest or message.round > latest[place][0]:
                        latest[place] = message.round, part.values()
            mixed = {
                name: np.asarray(
                    sum(w * latest.get((j, name), (0, unheard[name]))[1] for j, w in zip(*pair, strict=True))
                )
                for name, pair in equations.weights.items()
            }
            yield Overheard(step.values(t, t + 1).item(), gain.values(t, t + 1).item(), sent, mixed)

    def _paths(self, heard: list[Overheard], start: Floats) -> Iterator[dict[str, tuple[Floats, Floats]]]:
        """Each variable as a known part, and its response to the gradient and to the unknown first ψ and
        θ."""
        r, c = self._equations.r, self._equations.c
        psi, theta, units = np.zeros_like(start), start, np.eye(3)
        to_psi, to_theta = units[1], units[2]
        for own in heard:
            yield {"psi": (psi, to_psi), "theta": (theta, to_theta)}
            if self._tracks:
                change, to_change = own.mixed["psi"] - c * psi, own.step * units[0] - c * to_psi
                psi, theta = psi + change, (1 - r) * theta + own.mixed["theta"] - own.gain * change
                to_psi, to_theta = to_psi + to_change, (1 - r) * to_theta - own.gain * to_change
            else:
                theta = theta + own.gain * (own.mixed["theta"] - r * theta)
                to_theta = (1 - own.gain * r) * to_theta - own.step * units[0]

    def solve(self, heard: list[Overheard], from_start: bool, both: bool) -> Estimate:
        """`both` pools θ and ψ; otherwise one variable serves. In round 0 the state itself is public."""
        available = [name for name in ("psi", "theta") if name in heard[0].sent]
        start = heard[0].sent.get("theta", (np.zeros_like(heard[0].sent[available[0]][0]),))[0]
        if from_start:
            start = np.zeros_like(start) if self._equations.start is None else self._equations.start
        paths, unknowns = list(self._paths(heard, start)), 1 if from_start else 3
        rows, residuals, variances = [], [], []
        for own, path in zip(heard, paths, strict=True):
            for name in available if both else available[:1]:
                rows.append(path[name][1][:unknowns])
                residuals.append(own.sent[name][0] - path[name][0])
                variances.append(own.sent[name][1])
        precision = 1 / np.sqrt(variances) if min(variances) > 0 else np.ones(len(rows))
        weighted = np.array(rows) * precision[:, None]
        require_finite(weighted)
        solver = np.linalg.pinv(weighted, rcond=1e-12) * precision
        solved = solver @ np.array(residuals)
        if self._header.settings["algorithm"].get("gradient_at") == "broadcast" and "theta" in available:
            points = [own.sent["theta"][0] for own in heard[:-1]]
        else:
            points = [
                known + response[:unknowns] @ solved
                for known, response in (path["theta"] for path in paths[:-1])
            ]
        return Estimate(solved[0], np.mean(points, axis=0), float(solver[0] ** 2 @ variances), len(heard) - 1)

    def pooled(self, heard: list[Overheard], from_start: bool) -> Estimate:
        """Doubles the window for as long as the estimate moves no more than the mechanism's noise
        explains."""
        best = self.solve(heard[:2], from_start, both=True)
        while best.rounds < len(heard) - 1:
            wider = self.solve(heard[: 2 * best.rounds + 1], from_start, both=True)
            if np.square(wider.gradient - best.gradient).mean() > DRIFT_LIMIT * (
                best.variance - wider.variance
            ):
                break
            best = wider
        return best

"""A frame in words."""

from collections.abc import Sequence

import numpy as np

from ldpnet.store.timeline import Crossing
from ldpnet.transport.wire import Part
from ldpnet.views import text

SHOWN_NUMBERS = 4


def symbol(channel: str) -> str:
    return {"theta": "θ", "psi": "ψ"}.get(channel) or text.safe(channel)


def fate(crossing: Crossing) -> str:
    if crossing.frame is None:
        return "malformed"
    if crossing.is_empty:
        return "empty"
    if crossing.is_lost:
        return "✗ lost"
    soonest, copies = min(crossing.delays), len(crossing.delays)
    return (f"+{soonest} late" if soonest else "on time") + (f" ×{copies}" if copies > 1 else "")


def grid_of(part: Part) -> str:
    if part.grid is None:
        return "exact"
    least, most = text.number(float(np.min(part.grid))), text.number(float(np.max(part.grid)))
    return least if least == most else f"{least} to {most}"


def contents(crossing: Crossing) -> str:
    words = []
    for part in crossing.frame.parts if crossing.frame else ():
        numbers = " ".join(f"{number:.6g}" for number in part.numbers[:SHOWN_NUMBERS].tolist())
        more, scale = (
            " …" * (len(part.numbers) > SHOWN_NUMBERS),
            f"×{grid_of(part)}" * (part.grid is not None),
        )
        words.append(f"{symbol(crossing.channels[part.channel])} [{numbers}{more}]{scale}")
    return "  ".join(words)


def telling(crossings: Sequence[Crossing]) -> Crossing | None:
    """Of a round's exchanges on one edge, the first that carries something."""
    return next((own for own in crossings if not own.is_empty), crossings[0] if crossings else None)

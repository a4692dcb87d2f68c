"""Where two runs part, in a terminal."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from ldpnet.errors import listing
from ldpnet.experiments.diff.findings import Diff, Difference, Distance, Kind, Number, Setting
from ldpnet.views import text

MOST_SETTINGS = 40
MOST_ROWS = 10
MOST_CHARACTERS = 44
DIGEST = re.compile(r"[0-9a-f]{64}")
KINDS: dict[Kind, str] = {
    "chosen": "",
    "calibrated": "calibrated",
    "source": "recorded",
    "incidental": "changes no message",
}


def _shown(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, str) and DIGEST.fullmatch(value):
        return value[:12]
    shown = text.safe(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))
    if len(shown) <= MOST_CHARACTERS:
        return shown
    return (
        f"…{shown[1 - MOST_CHARACTERS :]}" if isinstance(value, str) else f"{shown[: MOST_CHARACTERS - 1]}…"
    )


def _setting_row(setting: Setting) -> list[str]:
    """Long lists are shown from where they differ."""
    key, a, b = setting.key, setting.a, setting.b
    if isinstance(a, list) and isinstance(b, list) and "…" in _shown(a) + _shown(b):
        unequal = (place for place, (one, other) in enumerate(zip(a, b, strict=False)) if one != other)
        if start := next(unequal, min(len(a), len(b))):
            key, a, b = f"{key}[{start}:]", a[start:], b[start:]
    return [text.safe(key), _shown(a), _shown(b), KINDS[setting.kind]]


def _settings(found: Diff) -> Iterator[RenderableType]:
    if not found.settings:
        yield Text("No setting differs, of those that both record.")
        return
    table = text.table(["setting", "A", "B", ""], list(map(_setting_row, found.settings[:MOST_SETTINGS])))
    for column in table.columns:
        column.justify = "left"
    yield table
    if len(found.settings) > MOST_SETTINGS:
        yield Text(f"and {len(found.settings) - MOST_SETTINGS:,} more; --json has them all", "dim")


def _number(number: Number) -> str:
    if number.grid is None:
        return f"{number.value!r}, sent exactly"
    return f"{number.value:.9g} = {number.integer} × grid {number.grid!r}"


def _fate(delays: Sequence[int]) -> str:
    copies = (f"{delay} round{'s' * (delay > 1)} late" if delay else "on time" for delay in delays)
    return ", and again ".join(copies) or "lost"


def _sides(first: Difference) -> tuple[str, list[str]]:
    """What differs, and how it is on each side."""
    both = first.a, first.b

    def either(yes: str, no: str) -> list[str]:
        return [yes if side else no for side in both]

    match first.what:
        case "value":
            more = f" (the first of {first.differing:,} that differ)" if first.differing != 1 else ""
            return f"channel {first.channel}, coordinate {first.coordinate}{more}", list(map(_number, both))
        case "fate":
            return "the same frame has another fate", list(map(_fate, both))
        case "length":
            return f"channel {first.channel}", [f"{side:,} coordinates" for side in both]
        case "channel":
            return f"channel {first.channel}", either("sent", "not sent")
        case "malformed":
            return "the frames differ", either("malformed", "well formed")
        case "end":
            return "one trace ends", either("goes on", f"ends after {first.round:,} rounds")
        case "exchanges":
            return "the rounds differ", [f"{side} exchange{'s' * (side > 1)} a round" for side in both]
        case "edge":
            return "the graphs differ", either("has the edge", "has no such edge")
        case "agent":
            return "the agents differ", either("has its trace", "has no trace of it")


def _first(first: Difference) -> Iterator[Text]:
    exchange = f", exchange {first.exchange}" if first.exchange else ""
    receivers = f" to {listing(first.receivers, 6)}" if first.receivers else ""
    what, sides = _sides(first)
    place = f"round {first.round:,}{exchange}, agent {first.sender}{receivers}"
    yield Text(text.safe(f"First difference: {place}: {what}."), "bold")
    for name, side in zip("AB", sides, strict=True):
        yield Text(text.safe(f"  {name}: {side}"))


def _spread(found: Diff) -> Iterator[Text]:
    yield Text(f"\nIt shows in the frames of {len(found.reached):,} of {found.agents:,} agents:")
    waves = [(t, [own.agent for own in wave]) for t, wave in groupby(found.reached, lambda own: own.round)]
    for round_, names in waves[:MOST_ROWS]:
        yield Text(text.safe(f"  from round {round_:,}: {listing(names, 8)}"))
    if later := waves[MOST_ROWS:]:
        yield Text(f"  by round {later[-1][0]:,}: {sum(len(names) for _, names in later):,} more")


def _distances(title: str, distances: Sequence[Distance]) -> Iterator[RenderableType]:
    """From the first round in which they are apart, in ever larger steps."""
    yield Text()
    start = next((place for place, own in enumerate(distances) if own.apart), None)
    if start is None:
        yield Text(text.safe(f"{title}: the same in the {len(distances):,} compared rounds."))
        return
    shown = distances[start:]
    if len(shown) > MOST_ROWS:
        places = np.geomspace(1, len(shown), MOST_ROWS).round().astype(int) - 1
        shown = [shown[place] for place in np.unique(places)]
    rows = [
        [
            f"{own.round:,}",
            f"{own.apart:,} of {own.agents:,}",
            text.number(own.mean),
            text.number(own.largest),
            "–" if own.farthest is None else text.safe(own.farthest),
        ]
        for own in shown
    ]
    yield Text(text.safe(f"{title}, ‖A − B‖:"))
    yield text.table(["round", "agents apart", "mean", "largest", "at agent"], rows)


def _verdict(found: Diff) -> Iterator[Text]:
    if found.first:
        yield from _first(found.first)
        if found.flaws:
            yield Text("Not all messages can be read, so an earlier difference may be hidden.", "yellow")
    elif found.same:
        agents = f"{found.agents:,} agent{'s' * (found.agents != 1)}"
        yield Text(f"The messages are the same: {found.rounds:,} rounds of {agents}.", "bold green")
    else:
        yield Text("Not all messages can be read, so the runs may or may not be the same.", "bold yellow")


def _parts(found: Diff) -> Iterator[RenderableType]:
    yield Text(text.safe(f"A: {found.a}"))
    yield Text(text.safe(f"B: {found.b}") + "\n")
    yield from _settings(found)
    yield Text()
    yield from _verdict(found)
    if found.reached:
        yield from _spread(found)
    if found.sent:
        yield from _distances("Sent θ" if found.channel == "theta" else f"Sent {found.channel}", found.sent)
    if found.private and (not found.same or any(own.apart for own in found.private)):
        yield from _distances("Private θ", found.private)
    for note in found.notes:
        yield Text(text.safe(f"Note: {note}."), "dim")


def describe_diff(found: Diff) -> RenderableType:
    return Group(*_parts(found))

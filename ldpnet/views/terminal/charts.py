"""Curves against rounds, in braille dots: two across and four down in each character."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rich.text import Text

from ldpnet.arrays import Flags, Floats
from ldpnet.views import text
from ldpnet.views.terminal.figures import DELTA, Figure
from ldpnet.views.terminal.scene import Scene

BRAILLE = 0x2800
DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
AXIS_WIDTH = 9


def chart(scene: Scene, figure: Figure, agents: Sequence[int], width: int, height: int) -> list[Text]:
    """The worst δ of these agents, or the mean of another figure. What lies ahead in a replay is dim."""
    columns, rows, rows_of = max(1, width - AXIS_WIDTH), max(2, height - 2), np.array(agents, int)
    rounds = np.linspace(0, scene.extent, 2 * columns)
    values = _sampled(scene, figure, rows_of, rounds)
    aim = scene.aim(agents) if figure is DELTA else None
    heights = np.log10(np.where(values > 0, values, np.nan)) if figure.is_logarithmic else values
    finite = heights[np.isfinite(heights)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if figure is DELTA:
        low, high = 0.0, max(high if len(finite) else 0.0, aim[1] if aim else 1.0)
    dots = _traced((heights - low) / (high - low or 1), 4 * rows)
    if aim and high:
        dots[round((1 - aim[1] / high) * (4 * rows - 1)), ::4] = True
    ends = [10**end if figure.is_logarithmic else end for end in (high, low)]
    spelled = text.rounded_up if figure is DELTA else figure.spelled
    labels = [spelled(ends[0]), *[""] * (rows - 2), spelled(ends[1])]
    now = min(columns - 1, columns * scene.round // scene.extent)
    lines = [_title(scene, figure, rows_of, aim)]
    for label, line in zip(labels, _characters(dots), strict=True):
        axis = f"{label:>{AXIS_WIDTH - 1}.{AXIS_WIDTH - 1}}│"
        colour = "magenta" if figure is DELTA else "cyan"
        lines.append(Text.assemble((axis, "dim"), (line[: now + 1], colour), (line[now + 1 :], "dim")))
    return [*lines, _foot(scene.extent, columns, now)]


def _foot(extent: int, columns: int, now: int) -> Text:
    axis = f" {extent:,}".rjust(columns, "─")[-columns:]
    if axis[now] != "─":  # The mark would cover the figure.
        axis = "─" * columns
    return Text.assemble((f"{'└':>{AXIS_WIDTH}}{axis[:now]}", "dim"), "▲", (axis[now + 1 :], "dim"))


def _overall(figure: Figure, values: Floats) -> float:
    known = values[~np.isnan(values)]  # Hostile agents have no figures.
    if not len(known):
        return np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        return float(known.max() if figure is DELTA else known.mean())


def _sampled(scene: Scene, figure: Figure, agents: np.ndarray, rounds: Floats) -> Floats:
    if not scene.evaluations:
        return np.full(len(rounds), np.nan)
    reached = rounds[rounds <= scene.evaluations[-1].round + (rounds[1] - rounds[0]) / 2]
    each = [scene.evaluation_at(round(t)) for t in reached.tolist()]
    distinct = {own.round: own for own in each}
    known = {t: _overall(figure, own[figure.name][agents]) for t, own in distinct.items()}
    if figure is DELTA:  # In steps, as a chord would pass under it.
        values = np.array([known[own.round] for own in each])
    else:
        values = np.interp(reached, list(known), list(known.values()))
    return np.append(values, np.full(len(rounds) - len(reached), np.nan))


def _title(scene: Scene, figure: Figure, agents: np.ndarray, aim: tuple[str, float] | None) -> Text:
    whose = "" if len(agents) == 1 else "worst " if figure is DELTA else "mean "
    value = figure.spelled(_overall(figure, scene.figures[figure.name][agents]))
    more = f"  ⋯ {aim[0]} {text.delta(aim[1])}" if aim else "  log scale" * figure.is_logarithmic
    return Text.assemble(f"{whose}{figure.title} ", (value, "bold"), (more, "dim"))


def _traced(shares: Floats, height: int) -> Flags:
    """A line through these heights, each from 0 to 1."""
    dots = np.zeros((height, len(shares)), bool)
    places = np.round((1 - shares) * (height - 1)).tolist()
    for column, (before, place) in enumerate(pairwise([places[0], *places])):
        if np.isfinite(place):
            top, bottom = sorted([place, before if np.isfinite(before) else place])
            dots[int(top) : int(bottom) + 1, column] = True
    return dots


def _characters(dots: Flags) -> list[str]:
    codes = (dots.reshape(-1, 4, dots.shape[1] // 2, 2) * DOTS[:, None]).sum(axis=(1, 3))
    return ["".join(chr(BRAILLE + code) if code else " " for code in row) for row in codes.tolist()]

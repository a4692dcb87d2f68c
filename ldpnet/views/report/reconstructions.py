"""Originals beside what an attack made of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure

from ldpnet.arrays import Floats
from ldpnet.experiments.attack import Loot
from ldpnet.views.report.figures import literal

MOST_COLUMNS = 12


def _show(axes: Any, row: Floats, shape: list[int], title: str) -> None:
    if len(shape) > 1:
        axes.imshow(
            row.reshape(-1, shape[-1]), cmap="gray", aspect="equal" if shape[-1] <= 2 * shape[-2] else "auto"
        )
        axes.set_axis_off()
    else:
        axes.plot(row, ".-", lw=0.6, ms=2)
    axes.set_title(title, size=8)


def draw_loot(loots: Sequence[Loot], path: Path) -> None:
    columns = [(loot, place) for loot in loots for place in range(len(loot.records))][:MOST_COLUMNS]
    height = 1 + any(loot.originals for loot in loots)
    canvas = matplotlib.figure.Figure(figsize=(1.5 * len(columns), 1.8 * height), layout="constrained")
    for axes, (loot, place) in zip(
        canvas.subplots(height, len(columns), squeeze=False).T, columns, strict=True
    ):
        score = f", {loot.psnr[place]:.0f} dB" if loot.psnr else ""
        _show(
            axes[-1],
            loot.records.features[place],
            loot.shape,
            f"recovered: {loot.records.labels[place]:g}{score}",
        )
        if loot.originals:
            _show(
                axes[0],
                loot.originals.features[place],
                loot.shape,
                f"agent {literal(loot.agent)}: {loot.originals.labels[place]:g}",
            )
    canvas.savefig(path, dpi=150)

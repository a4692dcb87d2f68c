"""The attack's success against the grid, plain and adaptive, on the `attack` example. Needs ldpnet[torch]."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import matplotlib.figure
import numpy as np

GRIDS = (1e-8, 1e-7, 3e-7, 1e-6, 3e-6, 1e-5, 1e-4)
ATTACKERS = {"plain": [], "adaptive": ["--adaptive"]}


def ldpnet(*arguments: object) -> str:
    command = [sys.executable, "-m", "ldpnet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def success(grid: float) -> dict[str, tuple[float, float]]:
    """For each attacker, the mean PSNR and the share of right labels over the five agents."""
    with tempfile.TemporaryDirectory() as scratch:
        run, scores = Path(scratch) / "run", {}
        ldpnet(
            "run",
            "attack",
            "--engine",
            "inline",
            "--out",
            run,
            "--set",
            f"mechanism={{kind: static, grid: {grid:.1e}}}",
        )
        for name, options in ATTACKERS.items():
            agents = json.loads(
                ldpnet("attack", run, "--json", "--iterations", 400, "--out", Path(scratch) / name, *options)
            )["agents"]
            scores[name] = (
                np.mean([a["psnr"] for a in agents]),
                np.mean([a["label_accuracy"] for a in agents]),
            )
        return scores


@click.command()
@click.option("--figure", type=Path, default="attack-curve.png")
def main(figure: Path) -> None:
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(success, GRIDS))
    for grid, scores in zip(GRIDS, results, strict=True):
        print(
            f"| {grid:g} | "
            + " | ".join(f"{psnr:.1f} dB, {labels:.0%}" for psnr, labels in scores.values())
            + " |"
        )
    axes = matplotlib.figure.Figure(figsize=(5.5, 3), layout="constrained").subplots()
    for name, colour in zip(ATTACKERS, ("#332288", "#CC6677"), strict=True):
        axes.semilogx(GRIDS, [scores[name][0] for scores in results], "o-", color=colour, label=name)
    axes.set(xlabel="grid, at a step of 1e-5", ylabel="PSNR, dB")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    axes.figure.savefig(figure, dpi=130)


if __name__ == "__main__":
    main()

"""A sound config, and three bugs that an end-to-end audit must find. Run it for docs/audit.md's table."""

import json
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from support import invoke, write_config

from ldpnet.data.fitting import Fitter
from ldpnet.randomness import Key

SOUND = {
    "rounds": 10,
    "topology": {"edges": [[0, 1], [1, 0]]},
    "data": {
        "file": "patients.csv",
        "label": "outcome",
        "test_fraction": 0,
        "classes": ["ill", "well"],
        "ranges": {"age": [0, 100], "pulse": [30, 200]},
        "categorical": {"town": ["Oslo", "Bern"]},
    },
    "model": {"kind": "logistic", "clip": 0.2},
    "algorithm": {"step": 0.3},
    "mechanism": {"kind": "gaussian", "grid": 0.0001, "target_delta": 0.3},
}


def patients(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, rows).round(5)
    return pd.DataFrame(
        {
            "age": age,
            "pulse": rng.uniform(50, 120, rows).round(5),
            "town": rng.choice(["Oslo", "Bern"], rows),
            "outcome": np.where(age > 50, "ill", "well"),
        }
    )


def noise_halved():
    normal = Key.normal
    return patch.object(Key, "normal", lambda *arguments: normal(*arguments) / 2)


def clip_skipped():
    return patch("ldpnet.models.convex.shrink_factors", lambda norms, limit: np.ones_like(norms))


def size_from_a_record():
    """A category that is not on the declared list gets an indicator too."""
    listed = Fitter._listed

    def with_strays(fitter, name, given, sheets):
        column, found = listed(fitter, name, given, sheets), sheets[0].categories(sheets[0].index(name))
        return replace(
            column, categories=list(dict.fromkeys([*column.categories, *filter(None, found.values)]))
        )

    return patch.object(Fitter, "_listed", with_strays)


BUGS = [noise_halved, clip_skipped, size_from_a_record]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        patients().to_csv(Path(folder, "patients.csv"), index=False)
        config = write_config(Path(folder), SOUND)
        for bug in (nullcontext, *BUGS):
            with bug():
                result = invoke("audit", config, "--end-to-end", "--runs", 5000, "--json")
            found = json.loads(result.stdout)
            (agent,), stated = found["agents"], found["guarantee"]
            print(
                f"{bug.__name__}: exit {result.exit_code}, δ ≥ {agent['lower']:.3f} (estimate "
                f"{agent['estimate']:.3f}) of {stated['delta']:.3f}, "
                f"ε ≥ {found['end_to_end']['lower_epsilon']:.2f} of {stated['epsilon']:.2f}"
            )

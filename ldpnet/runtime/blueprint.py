"""What an exported model needs besides its parameters."""

from dataclasses import asdict
from typing import Any

from ldpnet.config.validate import to_plain
from ldpnet.planning.setup import Setup


def describe_model(setup: Setup) -> dict[str, Any]:
    problem = setup.problem
    return {
        "model": to_plain(setup.config.model),
        "classes": problem.classes,
        "bounds": asdict(problem.bounds),
        "preprocessing": problem.preprocessing and problem.preprocessing.as_json(),
    }

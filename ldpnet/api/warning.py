"""Warnings that point at the user's own line."""

import inspect
import warnings

OURS = ("ldpnet", "contextlib")


def warn(message: str) -> None:
    """Python shows a warning once for each line, so one at a line of ours would be lost on a second call."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in OURS:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)

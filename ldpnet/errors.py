"""The errors that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A config, file or argument that cannot be used. Commands exit with status 2."""


class SettingError(InputError):
    """Bad input that belongs to one dotted config key, so that the loader can add file and line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}" if key else message)
        self.key = key
        self.message = message


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit with status 1.

    From `ldpnet.run`, `result` holds what there was up to the failure.
    """

    result: Any = None


class AgentError(RunError):
    """A failure of one agent, given by its index, in one round."""

    def __init__(self, agent: int, round_: int, cause: str) -> None:
        super().__init__(f"agent number {agent} failed in round {round_}: {cause}")
        self.agent = agent
        self.round = round_
        self.cause = cause


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A hint to append to a message: the closest choice, or else the first few."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {listing(names, 20)}"


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest

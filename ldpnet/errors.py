"""The errors that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

# What ended an agent: a message too large for its frame, a θ that is not finite, an exception from its code,
# the end of its stream, the death of its process, its silence, a round that took too long, or a link.
Mishap = Literal[
    "overflow", "not_finite", "exception", "stream_ended", "killed", "frozen", "slow_round", "unheard"
]


class InputError(ValueError):
    """A config, file or argument that cannot be used. Commands exit with status 2."""


class SettingError(InputError):
    """Bad input that belongs to one dotted config key, so that the loader can add file and line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}" if key else message)
        self.key = key
        self.message = message


class StreamEnded(InputError):
    """A followed stream brought fewer records than the run needs."""


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit with status 1.

    From `ldpnet.run`, `result` holds what there was up to the failure.
    """

    result: Any = None


class Cancelled(BaseException):
    """A wait for input was given up because the run is stopping."""


class AgentError(RunError):
    """A failure of one agent, given by its index, in one round. It is `revealing` if a record may have
    caused it."""

    def __init__(
        self, agent: int, round_: int, cause: str, revealing: bool = False, mishap: Mishap = "exception"
    ) -> None:
        super().__init__(f"agent number {agent} failed in round {round_}: {cause}")
        self.agent = agent
        self.round = round_
        self.cause = cause
        self.revealing = revealing
        self.mishap = mishap


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A hint to append to a message: the closest choice, or else the first few."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {listing(names, 20)}"


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional package."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the package {error.name}; install it with pip install 'PATH_TO_LDPNET[{extra}]'"
        ) from error

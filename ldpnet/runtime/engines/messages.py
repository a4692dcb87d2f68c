"""What a child process and the supervisor say to each other, as msgpack over a pipe.

child           supervisor
Ready       →                   its socket is bound
            ←   Go              with the addresses to send to
Beat        →                   round and phase, what it has sent and what it waits for
            ←   Pause           on Ctrl-C; answered by `Paused` with the rounds it has begun
            ←   Stop            at the largest of those, so that all end together
            ←   Abort           after a failure: stop where you are
Received    →                   from the monitor, for each report
            ←   Forget          those reports, and the frames that nobody can need again
            ←   Resend          frames that were lost, or that a restarted neighbour needs
            ←   ResendReports   all that are not yet received
Done        →                   or `Failed`; it stays until `Exit`, so that it can still send again
            ←   Ending          to the monitor, for the summary
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from ldpnet.errors import Mishap
from ldpnet.runtime.session import Ending
from ldpnet.transport.records import pack, unpack

Phase = Literal["unborn", "starting", "computing", "sending", "waiting", "paused", "finished"]


@dataclass(frozen=True)
class Ready:
    address: str


@dataclass(frozen=True)
class Go:
    peers: Sequence[tuple[int, str]]
    monitor: str


@dataclass(frozen=True)
class Beat:
    """It has sent its frames up to that `exchange`, and so many `reports`."""

    round: int
    phase: Phase
    waiting_for: list[int]
    exchange: int
    reports: int


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Paused:
    begun: int


@dataclass(frozen=True)
class Stop:
    round: int


@dataclass(frozen=True)
class Abort:
    pass


@dataclass(frozen=True)
class Received:
    """So many `reports` of this agent since its last restart. The latest checkpoint is of `checkpointed`."""

    agent: int
    restarts: int
    reports: int
    checkpointed: int


@dataclass(frozen=True)
class Forget:
    reports: int
    rounds: int


@dataclass(frozen=True)
class Resend:
    """From that `exchange` on. With an `address`, on a new connection."""

    receiver: int
    exchange: int
    address: str | None


@dataclass(frozen=True)
class ResendReports:
    address: str | None


@dataclass(frozen=True)
class Done:
    rounds: int
    reports: int


@dataclass(frozen=True)
class Failed:
    """It is `revealing` if a record may have caused it."""

    round: int
    cause: str
    revealing: bool
    resumable: bool
    mishap: Mishap | None = None


@dataclass(frozen=True)
class Exit:
    pass


Message = (
    Ready
    | Go
    | Beat
    | Pause
    | Paused
    | Stop
    | Abort
    | Received
    | Forget
    | Resend
    | ResendReports
    | Done
    | Failed
    | Exit
    | Ending
)
_KINDS = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return pack((type(message).__name__, vars(message)))


def decode(data: bytes) -> Message:
    kind, fields = unpack(data)
    message: Message = _KINDS[kind](**fields)
    return message

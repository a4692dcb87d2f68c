"""What a child process and the supervisor say to each other, as msgpack over a pipe.

child           supervisor
Ready       →                   its socket is bound
            ←   Go              with the addresses to send to
Beat        →                   round and phase
            ←   Pause           on Ctrl-C; answered by `Paused` with the rounds it has begun
            ←   Stop            at the largest of those, so that all end together
            ←   Abort           after a failure: stop where you are
Checkpointed ↔                  from the monitor, and passed on: earlier frames will not be needed again
            ←   Resend          to a restarted neighbour, at its new address
Done        →                   or `Failed`; it stays until `Exit`, so that its queues drain
            ←   Ending          to the monitor, for the summary
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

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
    round: int
    phase: Phase
    waiting_for: list[int]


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
class Checkpointed:
    round: int


@dataclass(frozen=True)
class Resend:
    receiver: int
    address: str


@dataclass(frozen=True)
class Done:
    rounds: int


@dataclass(frozen=True)
class Failed:
    """It is `revealing` if a record may have caused it."""

    round: int
    cause: str
    revealing: bool
    resumable: bool


@dataclass(frozen=True)
class Exit:
    pass


Message = (
    Ready | Go | Beat | Pause | Paused | Stop | Abort | Checkpointed | Resend | Done | Failed | Exit | Ending
)
_KINDS = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return pack((type(message).__name__, vars(message)))


def decode(data: bytes) -> Message:
    kind, fields = unpack(data)
    message: Message = _KINDS[kind](**fields)
    return message

"""Keeping what was sent until it cannot be needed again.

ZeroMQ reconnects by itself and never delivers half a message, but it loses whatever was under way. Only
stored bytes are sent again: nothing is drawn or worked out twice, so no observer learns anything new.
"""

import struct
from collections import Counter, deque
from collections.abc import Mapping

from ldpnet.transport.sockets import Link

# An agent's index, and how often it has been restarted.
Source = tuple[int, int]
# A source, and the number of its message.
_LABEL = struct.Struct("<IIQ")
# How many messages may await confirmation, and how many if they hold `MANY_BYTES` together.
MOST_KEPT, MOST_LARGE_KEPT = 64, 16
MANY_BYTES = 1 << 18


class FrameSender:
    """`links` has, for each out-neighbour, which of an exchange's frames it gets, and the way there.

    The frames of at most `depth` exchanges are kept.
    """

    def __init__(self, links: Mapping[int, tuple[int, Link]], depth: int | None) -> None:
        self._links = links
        self._routes = [(place, link.send) for place, link in links.values()]
        self._kept: deque[tuple[int, list[bytes]]] = deque(maxlen=depth)

    def send(self, exchange: int, frames: list[bytes]) -> None:
        self._kept.append((exchange, frames))
        for place, send in self._routes:
            send(frames[place])

    def forget(self, before: int) -> None:
        while self._kept and self._kept[0][0] < before:
            self._kept.popleft()

    def resend(self, receiver: int, first: int, address: str | None) -> None:
        """From exchange `first` on. With an `address`, on a new connection."""
        place, link = self._links[receiver]
        if address:
            link.open(address)
        for exchange, frames in self._kept:
            if exchange >= first:
                link.send(frames[place])


class NumberedSender:
    """Its messages are for an `InOrder`, and are kept until that has confirmed them."""

    def __init__(self, link: Link, source: Source) -> None:
        self.sent = 0
        self._link = link
        self._source = source
        self._kept: deque[bytes] = deque()
        self._kept_bytes = 0

    @property
    def is_full(self) -> bool:
        """Whether to wait for confirmations before sending more."""
        return len(self._kept) >= (MOST_LARGE_KEPT if self._kept_bytes >= MANY_BYTES else MOST_KEPT)

    def send(self, data: bytes) -> None:
        message = _LABEL.pack(*self._source, self.sent) + data
        self._kept.append(message)
        self._kept_bytes += len(message)
        self.sent += 1
        self._link.send(message)

    def forget(self, confirmed: int) -> None:
        while len(self._kept) > self.sent - confirmed:
            self._kept_bytes -= len(self._kept.popleft())

    def resend(self, address: str | None) -> None:
        if address:
            self._link.open(address)
        for message in self._kept:
            self._link.send(message)


class InOrder:
    """Lets each source's messages through once each, and none after a gap."""

    def __init__(self) -> None:
        self._counts: Counter[Source] = Counter()

    def next_in(self, message: bytes) -> tuple[Source, bytes] | None:
        """Its source and its data, if it is that source's next. It stays the next until it is confirmed."""
        if len(message) < _LABEL.size:
            return None
        agent, restarts, number = _LABEL.unpack_from(message)
        if number != self._counts[agent, restarts]:
            return None
        return (agent, restarts), message[_LABEL.size :]

    def confirm(self, source: Source) -> int:
        """How many of the source's have come through, with this one."""
        self._counts[source] += 1
        return self._counts[source]

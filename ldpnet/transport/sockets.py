"""ZeroMQ PUSH/PULL links, on private ipc paths, loopback, or a cluster's network under CURVE."""

import os
import sys
import tempfile
import threading
from pathlib import Path

import zmq
from zmq.utils import z85

from ldpnet.transport.site import Site

POLL_MS = 100
# pyzmq's own `send` first goes through checks in Python that plain bytes do not need.
_send = zmq.backend.Socket.send
# sockaddr_un holds 104 bytes on macOS and 108 on Linux; the rest is room for a folder and the socket's name.
LONGEST_IPC_PARENT = 64


def ipc_parent() -> Path | None:
    """A place for temporary folders whose path is short enough for sockets, or None without ipc."""
    if sys.platform == "win32" or not zmq.has("ipc"):
        return None
    for parent in (tempfile.gettempdir(), "/tmp"):
        if len(os.fsencode(parent)) <= LONGEST_IPC_PARENT and os.access(parent, os.W_OK):
            return Path(parent)
    return None


def new_keys() -> tuple[bytes, bytes]:
    return zmq.curve_keypair()


def _authenticate(requests: "zmq.Socket[bytes]", public: bytes) -> None:
    """Answers as ZeroMQ's RFC 27 says. pyzmq's own thread needs an asyncio loop that Windows lacks."""
    admitted = [b"CURVE", z85.decode(public)]
    while True:
        version, number, _domain, _address, _identity, *credentials = requests.recv_multipart()
        status = b"200" if credentials == admitted else b"400"
        requests.send_multipart([version, number, status, b"", b"", b""])


class Link:
    """The way to one receiver. It may lose messages; see `resending`."""

    def __init__(
        self,
        context: "zmq.Context[zmq.Socket[bytes]]",
        keys: tuple[bytes, bytes] | None,
        address: str,
        queue: int,
    ) -> None:
        self._context = context
        self._keys = keys
        self._queue = queue
        self._previous: zmq.Socket[bytes] | None = None
        self._address = address
        self._push = self._connected()

    def _connected(self) -> "zmq.Socket[bytes]":
        push = self._context.socket(zmq.PUSH)
        push.setsockopt(zmq.SNDHWM, self._queue)
        push.setsockopt(zmq.SNDTIMEO, POLL_MS)
        if self._keys:
            push.curve_publickey, push.curve_secretkey = self._keys
            push.curve_serverkey = self._keys[0]
        push.connect(self._address)
        return push

    def open(self, address: str) -> None:
        """Go on with a new connection. The last one stays open, as it may only be slow."""
        if self._previous:
            self._previous.close()
        self._previous = self._push
        if address != self._address:
            self._previous.close()
        self._address = address
        self._push = self._connected()

    def send(self, data: bytes) -> None:
        try:
            _send(self._push, data)
        except zmq.Again:  # Queues are long enough, so the connection is broken, and this is lost with it.
            return


class Sockets:
    """One process's sockets. Make it after forking: a context does not survive a fork."""

    def __init__(
        self, site: Site, name: str, queue: int, outgoing: int = 0, patience_ms: int = POLL_MS
    ) -> None:
        self._keys = site.keys
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 3 * outgoing + 16)
        self._context.setsockopt(zmq.LINGER, 0)
        self._context.setsockopt(zmq.IPV6, ":" in site.host)
        self._links: list[Link] = []  # A socket that is collected drops what it has queued.
        self._pull = self._context.socket(zmq.PULL)
        self._pull.setsockopt(zmq.RCVHWM, queue)
        self._pull.setsockopt(zmq.RCVTIMEO, patience_ms)
        self._pull.setsockopt(zmq.BACKLOG, 4096)
        if site.keys:
            self._admit_only(*site.keys)
        host = f"[{site.host}]" if ":" in site.host else site.host
        self._pull.bind(f"ipc://{site.ipc_folder / name}" if site.ipc_folder else f"tcp://{host}:*")
        self.address = self._pull.getsockopt_string(zmq.LAST_ENDPOINT)

    def _admit_only(self, public: bytes, secret: bytes) -> None:
        """CURVE alone would let in any client that knows the public key."""
        requests = self._context.socket(zmq.REP)
        requests.bind("inproc://zeromq.zap.01")
        threading.Thread(target=_authenticate, args=(requests, public), daemon=True).start()
        self._pull.curve_secretkey, self._pull.curve_server = secret, True

    def connect(self, address: str, queue: int) -> Link:
        """A `queue` of 0 has no limit."""
        self._links.append(Link(self._context, self._keys, address, queue))
        return self._links[-1]

    def has_message(self) -> bool:
        return bool(self._pull.poll(0))

    def receive(self) -> bytes | None:
        """The next message, or None after a moment without one."""
        try:
            return self._pull.recv()
        except zmq.Again:
            return None

"""ZeroMQ PUSH/PULL links, on private ipc paths, loopback, or a cluster's network under CURVE."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import zmq

from ldpnet.transport.site import Site

POLL_MS = 100
# pyzmq's own `send` first goes through checks in Python that plain bytes do not need.
_send = zmq.backend.Socket.send
# sockaddr_un holds 104 bytes on macOS and 108 on Linux; the rest is room for the socket's own name.
LONGEST_IPC_FOLDER = 80


def make_ipc_folder() -> Path | None:
    """A folder that only this user can enter and whose path is short enough, or None without ipc."""
    if sys.platform == "win32" or not zmq.has("ipc"):
        return None
    for parent in (tempfile.gettempdir(), "/tmp"):
        if len(os.fsencode(parent)) + 16 <= LONGEST_IPC_FOLDER and os.access(parent, os.W_OK):
            return Path(tempfile.mkdtemp(prefix="ldpnet-", dir=parent))
    return None


def new_keys() -> tuple[bytes, bytes]:
    return zmq.curve_keypair()


class Sockets:
    """One process's sockets. Make it after forking: a context does not survive a fork."""

    def __init__(
        self, site: Site, name: str, queue: int, outgoing: int = 0, patience_ms: int = POLL_MS
    ) -> None:
        self._keys = site.keys
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, outgoing + 16)
        self._context.setsockopt(zmq.LINGER, 0)
        self._context.setsockopt(zmq.IPV6, ":" in site.host)
        self._pushes: dict[object, zmq.Socket[bytes]] = {}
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
        from zmq.auth.thread import ThreadAuthenticator

        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(
            "*", SimpleNamespace(callback=lambda _, key: key == public)
        )
        self._pull.curve_secretkey, self._pull.curve_server = secret, True

    def connect(self, peer: object, address: str, queue: int) -> Callable[[bytes], bool]:
        """A function that sends there, and returns False if the queue stayed full for a moment.

        It replaces any earlier link to the same `peer`. A `queue` of 0 has no limit.
        """
        if peer in self._pushes:
            self._pushes[peer].close()
        push = self._context.socket(zmq.PUSH)
        push.setsockopt(zmq.SNDHWM, queue)
        push.setsockopt(zmq.SNDTIMEO, POLL_MS)
        if self._keys:
            push.curve_publickey, push.curve_secretkey = self._keys
            push.curve_serverkey = self._keys[0]
        push.connect(address)
        self._pushes[peer] = push  # A socket that is collected drops what it has queued.

        def send(data: bytes) -> bool:
            try:
                _send(push, data)
            except zmq.Again:
                return False
            return True

        return send

    def receive(self) -> bytes | None:
        """The next message, or None after a moment without one."""
        try:
            return self._pull.recv()
        except zmq.Again:
            return None

"""ZeroMQ PUSH/PULL links, on private ipc paths or loopback only."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import zmq

POLL_MS = 100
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


class Sockets:
    """One process's sockets. Make it after forking: a context does not survive a fork."""

    def __init__(self, ipc_folder: Path | None, name: str, queue: int, outgoing: int = 0) -> None:
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, outgoing + 16)
        self._context.setsockopt(zmq.LINGER, 0)
        self._pushes: dict[object, zmq.Socket[bytes]] = {}
        self._pull = self._context.socket(zmq.PULL)
        self._pull.setsockopt(zmq.RCVHWM, queue)
        self._pull.setsockopt(zmq.RCVTIMEO, POLL_MS)
        self._pull.bind(f"ipc://{ipc_folder / name}" if ipc_folder else "tcp://127.0.0.1:*")
        self.address = self._pull.getsockopt_string(zmq.LAST_ENDPOINT)

    def connect(self, peer: object, address: str, queue: int) -> Callable[[bytes], bool]:
        """A function that sends there, and returns False if the queue stayed full for a moment.

        It replaces any earlier link to the same `peer`. A `queue` of 0 has no limit.
        """
        if peer in self._pushes:
            self._pushes[peer].close()
        push = self._context.socket(zmq.PUSH)
        push.setsockopt(zmq.SNDHWM, queue)
        push.setsockopt(zmq.SNDTIMEO, POLL_MS)
        push.connect(address)
        self._pushes[peer] = push  # A socket that is collected drops what it has queued.

        def send(data: bytes) -> bool:
            try:
                push.send(data)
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

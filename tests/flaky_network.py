"""Puts a loopback proxy that breaks connections in front of every TCP link of a run's own processes."""

import contextlib
import os
import random
import socket
import threading
from functools import cache
from pathlib import Path

import zmq


def flaky_environment(folder, **how):
    """For a run's command. Each broken connection adds a line to `folder/broken`."""
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text(
        f"import flaky_network\nflaky_network.install({str(folder / 'broken')!r}, **{how!r})\n"
    )
    path = [str(folder / "site"), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path))}


def install(log, after, times, silent=False, links=("frames", "reports")):
    """The first so many `times`, a connection breaks once a number of bytes within `after` have passed.

    A `silent` one stays open and swallows the rest.
    """

    def forward(source, target, allowed):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data[:allowed])
                if allowed is not None and (allowed := allowed - len(data)) < 0:
                    with open(log, "a") as file:
                        file.write("broken\n")
                    while silent and source.recv(1 << 16):
                        pass
                    break
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def serve(listener, destination):
        rng, left = random.Random(0), times
        while True:
            near, far = listener.accept()[0], socket.socket()
            far.connect_ex(destination)
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            allowed, left = rng.randint(*after) if left > 0 else None, left - 1
            for arguments in ((near, far, allowed), (far, near, None)):
                threading.Thread(target=forward, args=arguments, daemon=True).start()

    @cache
    def proxy_for(address):
        host, port = address.removeprefix("tcp://").split(":")
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, args=(listener, (host, int(port))), daemon=True).start()
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"

    def connect(push, address):
        kind = "frames" if push.sndhwm else "reports"
        return direct(push, proxy_for(address) if kind in links else address)

    direct, zmq.Socket.connect = zmq.Socket.connect, connect

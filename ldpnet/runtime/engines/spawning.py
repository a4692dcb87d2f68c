"""A child in a new interpreter. multiprocessing waits for ever to hand large arguments to a child that has
died or been stopped, so the work goes through a pipe and a thread of its own."""

import contextlib
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from ldpnet.runtime.engines.control import Lifeline


def spawn(context: Any, main: Callable[[Lifeline], None], lifeline: Lifeline, label: str) -> Any:
    reader, writer = context.Pipe(duplex=False)
    with reader:
        arguments = main, lifeline._replace(pickled_work=b""), reader
        process = context.Process(target=_begin, args=arguments, name=label)
        process.start()
    threading.Thread(target=_hand_over, args=(lifeline.pickled_work, writer), daemon=True).start()
    return process


def _hand_over(work: bytes, writer: Connection) -> None:
    with contextlib.suppress(OSError), writer:  # The child's death shows as the end of its own pipe.
        writer.send_bytes(work)


def _begin(main: Callable[[Lifeline], None], lifeline: Lifeline, reader: Connection) -> None:
    with reader:
        work = reader.recv_bytes()
    main(lifeline._replace(pickled_work=work))

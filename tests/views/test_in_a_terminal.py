"""The commands in a real terminal."""

import contextlib
import os
import select
import subprocess
import sys

import pytest
from support import COMMAND, SMALL, summary_of, traced_rounds, write_config

import ldpnet

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
VIEW_OPENS, VIEW_CLOSES = "\x1b[?1049h", "\x1b[?1049l"
TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
ENDLESS = SMALL | {"rounds": 1_000_000, "mechanism": "none", "monitor": {"every": 50}}


class Terminal:
    def __init__(self, *arguments):
        self.ours, theirs = os.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
        command = [sys.executable, "-c", TAKE_TERMINAL, *COMMAND, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=theirs, env=environment)
        os.close(theirs)
        self.shown = b""

    def read_until(self, words=None):
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while words is None or words.encode() not in self.shown:
                assert select.select([self.ours], [], [], 120)[0], self.shown[-2000:]
                if not (chunk := os.read(self.ours, 65536)):
                    break
                self.shown += chunk

    def press(self, keys, after):
        self.read_until(after)
        os.write(self.ours, keys)

    def scrollback(self):
        """What follows the view, once the command has ended."""
        self.read_until()
        self.process.wait(60)
        return self.shown.decode().rpartition(VIEW_CLOSES)[2]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.ours)


@pytest.mark.parametrize("engine", ["processes", "inline"])
def test_ctrl_c_in_the_view_stops_all_at_one_round_and_leaves_the_summary(tmp_path, engine):
    config, out = write_config(tmp_path, ENDLESS), tmp_path / "run"
    with contextlib.closing(Terminal("run", config, "--out", out, "--engine", engine)) as terminal:
        terminal.press(b"\x03", after=" left")
        scrollback = terminal.scrollback()
    rounds = summary_of(out)["rounds"]
    assert (terminal.process.returncode, set(traced_rounds(out))) == (130, {rounds})
    assert VIEW_OPENS.encode() in terminal.shown and f"Interrupted after {rounds:,} rounds" in scrollback


def test_a_replay_ends_on_q_with_its_guarantee(tmp_path):
    ldpnet.run(SMALL, engine="inline", out=tmp_path)
    with contextlib.closing(Terminal("replay", tmp_path, "--speed", 0)) as terminal:
        terminal.press(b"q", after="at the end")
        assert ("Privacy: " in terminal.scrollback(), terminal.process.returncode) == (True, 0)

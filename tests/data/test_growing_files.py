import os
from pathlib import Path

import pytest

from ldpnet import InputError
from ldpnet.errors import Cancelled
from ldpnet.files.decoding import decoded
from ldpnet.files.growing import growing_lines

TEXT = "town,y\nKöln,1\n"
needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.mark.parametrize(
    ("raw", "encoding"),
    [
        (TEXT.encode(), None),
        (TEXT.encode("utf-8-sig"), None),
        (TEXT.encode("utf-16"), None),
        (b"\xfe\xff" + TEXT.encode("utf-16-be"), None),
        (TEXT.encode("utf-16-le"), "UTF16"),
        (TEXT.encode("cp1252"), "cp1252"),
    ],
)
def test_text_may_arrive_a_byte_at_a_time(raw, encoding):
    assert "".join(decoded([bytes([byte]) for byte in raw], Path("t"), encoding)) == TEXT


@pytest.mark.parametrize(
    ("raw", "encoding", "message"),
    [
        (TEXT.encode("cp1252"), None, "row 2: this is not UTF-8"),
        (TEXT.encode()[:9], None, "row 2: this is not UTF-8"),
        (b"41", "hex", "no encoding called 'hex'"),
        (b"41", "klingon", "no encoding called 'klingon'"),
    ],
)
def test_a_followed_file_that_is_not_text_is_named(tmp_path, raw, encoding, message):
    (tmp_path / "t").write_bytes(raw)
    with pytest.raises(InputError, match=message):
        list(growing_lines(tmp_path / "t", encoding, 0.5, lambda: False))


@needs_pipes
def test_a_pipe_outlasts_a_late_and_a_silent_writer_and_ends_when_it_closes(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    def writing():
        """One step each time that the reader has to wait."""
        yield False
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            yield False
            pipe.write(TEXT.encode("utf-16")[:19])
            yield False
            yield False
            pipe.write(TEXT.encode("utf-16")[19:])
        yield False

    batches = growing_lines(tmp_path / "pipe", None, None, writing().__next__)
    assert [line for lines in batches for line in lines] == ["town,y", "Köln,1"]


@needs_pipes
def test_the_wait_for_a_pipe_can_be_cancelled(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Cancelled):
        next(growing_lines(tmp_path / "pipe", None, None, lambda: True))

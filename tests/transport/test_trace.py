import pytest
from support import SMALL, plan_of

import ldpnet
from ldpnet import InputError
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.records import MAGIC, record
from ldpnet.transport.trace import TraceReader, TraceWriter

HEADER = TraceHeader.of(plan_of(SMALL).agents[0], range(5), {})
FRAMES = [[bytes([n]) * n] for n in range(1, 6)]


@pytest.fixture
def written(tmp_path):
    """The file, and its size after each round."""
    path = tmp_path / "trace"
    writer, sizes = TraceWriter(path, HEADER), []
    for frames in FRAMES:
        writer.append(frames)
        sizes.append(path.stat().st_size)
    writer.close()
    return path, sizes


def test_a_file_cut_at_any_byte_reads_its_whole_records(written):
    path, sizes = written
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        reader = TraceReader(path)
        assert list(reader) == FRAMES[: sum(size <= length for size in sizes)]
        assert (reader.flaw is None) == (length == len(whole))


def test_a_flipped_bit_never_yields_a_wrong_frame(written):
    path, sizes = written
    whole = path.read_bytes()
    for position in range(sizes[0], sizes[-1]):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :])
        reader = TraceReader(path)
        assert list(reader) == FRAMES[: sum(size <= position for size in sizes)]
        assert reader.flaw


def test_other_files_and_newer_formats_are_refused(tmp_path):
    (tmp_path / "notes").write_text("hello, world")
    with pytest.raises(InputError, match="not an ldpnet record file"):
        TraceReader(tmp_path / "notes")
    (tmp_path / "newer").write_bytes(MAGIC + record(HEADER.as_record() | {"format": 99}))
    with pytest.raises(InputError, match="trace format 99"):
        TraceReader(tmp_path / "newer")


def test_seeking_finds_what_reading_from_the_start_finds(tmp_path):
    config = SMALL | {"data": {"name": "sensors", "dimension": 300}, "rounds": 500}
    path = (
        ldpnet.run(config, out=tmp_path, engine="inline", monitor={"evaluations": 1}).folder
        / "trace/agent-00002.trace"
    )
    path.write_bytes(path.read_bytes()[:-1000])
    frames = list(TraceReader(path))
    for tick in (1, 77, 250, 497, 499, 600):
        (reader := TraceReader(path)).seek(tick)
        assert list(reader) == frames[tick:]

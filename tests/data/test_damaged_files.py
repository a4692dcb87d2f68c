"""A file that is cut or damaged is refused, or still gives every row."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import zstandard

from ldpnet import InputError
from ldpnet.files.opening import read_content
from ldpnet.files.sheet import Reading
from ldpnet.files.tables import read_table

FRAME = pd.DataFrame({"a": np.arange(30) / 4, "y": np.arange(30) % 3})
TEXT = FRAME.to_csv(index=False).encode()
PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
}


def values(path, content):
    """None if the file is refused."""
    path.write_bytes(content)
    try:
        sheet = read_table(path, Reading(), ["y"])
        return {name: sheet.numbers(sheet.index(name)).tolist() for name in FRAME}
    except InputError:
        return None


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 0x14]) + content[place + 1 :]


@pytest.mark.parametrize("packing", PACKERS)
def test_every_member_of_a_packed_file_must_be_whole(tmp_path, packing):
    middle = TEXT.index(b"\n", 99) + 1
    first, second = PACKERS[packing](TEXT[:middle]), PACKERS[packing](TEXT[middle:])
    path, right = tmp_path / "t", FRAME.to_dict("list")
    assert values(path, first + second) == values(path, first + bytes(8) + second + bytes(5000)) == right
    for size in range(1, len(second)):
        assert values(path, first + second[:size]) is None
        assert values(path, first + flipped(second, size - 1)) in (None, right)


def test_zstd_may_start_with_a_frame_to_skip(tmp_path):
    content = struct.pack("<III", 0x184D2A50, 4, 0) + zstandard.compress(TEXT)
    assert values(tmp_path / "t", content) == FRAME.to_dict("list")


@pytest.mark.parametrize("packing", PACKERS)
def test_the_limit_is_on_the_unpacked_size(tmp_path, packing):
    noise = np.random.default_rng(0).bytes(20_000)
    (tmp_path / "t").write_bytes(PACKERS[packing](noise + bytes(80_000)))
    assert read_content(tmp_path / "t", 100_000).raw == noise + bytes(80_000)
    with pytest.raises(InputError, match="limit of 99,999 bytes"):
        read_content(tmp_path / "t", 99_999)


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", TEXT)


WRITERS = {
    "zip": zipped,
    "npz": lambda buffer: np.savez(buffer, **FRAME),
    "xlsx": lambda buffer: FRAME.to_excel(buffer, index=False),
    "parquet": lambda buffer: FRAME.to_parquet(buffer, write_page_checksum=True),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_or_damaged_container_gives_no_other_table(tmp_path, kind):
    if kind == "parquet":
        pytest.importorskip("pyarrow")
    WRITERS[kind](buffer := io.BytesIO())
    content, path, right = buffer.getvalue(), tmp_path / "t", FRAME.to_dict("list")
    assert values(path, content) == right
    for place in range(5, len(content), len(content) // 60):
        assert values(path, content[:place]) is None
        assert values(path, flipped(content, place)) in (None, right)

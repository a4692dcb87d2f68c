"""The record files under private/. Each begins with a header that has its format and its run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ldpnet.errors import InputError
from ldpnet.store.files import FORMAT
from ldpnet.store.folder import RunFolder
from ldpnet.store.seals import Foreign, Incomplete
from ldpnet.transport.records import MAGIC, RecordReader, record

MISSHAPEN = (KeyError, IndexError, TypeError, ValueError, AttributeError)


def header(folder: RunFolder, **fields: object) -> bytes:
    return MAGIC + record({"format": FORMAT, "run": folder.run, **fields})


class OwnRecords:
    """The records after the `header`, which is empty if the file is cut inside it.

    As a context, it names the file if a record lacks the shape that its reader expects.
    """

    def __init__(self, folder: RunFolder, path: Path) -> None:
        self.reader = RecordReader(path)
        self._records = iter(self.reader)
        self.header: dict[str, Any] = {}
        first: Any = next(self._records, None)
        match first:
            case {"format": version} if version != FORMAT:
                raise InputError(f"{path} has format {version}; this ldpnet reads format {FORMAT}")
            case {"format": _} as stored:
                if stored.get("run") != folder.run:
                    raise Foreign(path)
                self.header = stored
            case _ if self.reader.whole_bytes:
                raise InputError(f"{path} is not ldpnet's: it has no header")

    def __iter__(self) -> Iterator[Any]:
        yield from self._records
        if self.reader.ending == "damaged":
            raise Incomplete(f"{self.reader.path} is damaged after {self.reader.whole_bytes:,} bytes")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MISSHAPEN) and not isinstance(error, InputError):
            raise InputError(f"{self.reader.path} is not ldpnet's, or is damaged: {error!r}") from error

"""Who wrote some settings. That decides where their files are, and whether their code may run."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import platformdirs

from ldpnet.errors import InputError
from ldpnet.plugins import Code

_CLASS_IN_FILE = re.compile(r"(?<=\.py):\w+$")
# For a user whose home cannot be written, consent lasts as long as the process.
_unrecorded: set[str] = set()


class Untrusted(InputError):
    """Stored settings name code that this user has not consented to."""


def _record_of(code: Code) -> Path:
    return platformdirs.user_state_path("ldpnet", appauthor=False) / "launched" / code.digest


@dataclass(frozen=True)
class Origin:
    """The user's own settings. Relative paths start at `folder`, and to name code is to consent to it."""

    folder: Path = field(default_factory=Path.cwd)

    def named(self, path: Path) -> Path:
        return (self.folder / path.expanduser()).absolute()

    def find(self, path: Path) -> Path:
        return self.named(path)

    def admit(self, code: Code) -> None:
        """Called before any of the code runs."""
        record = _record_of(code)
        try:
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()
        except OSError:
            _unrecorded.add(code.digest)


@dataclass(frozen=True, kw_only=True)
class Stored(Origin):
    """Settings from the folder `place`, which anyone may have made, and which may have been moved.

    `digests` are those that its files had, by their paths of that time.
    """

    place: Path
    run_code: bool = False
    digests: Mapping[str, str] = field(default_factory=dict)

    def admit(self, code: Code) -> None:
        if not (self.run_code or code.digest in _unrecorded or _record_of(code).is_file()):
            raise Untrusted(
                f"{self.place} would run code from {code.name}, which you have not launched before, or which "
                "has changed since. If you trust it, pass --run-code (in Python, run_code=True)"
            )

    def find(self, path: Path) -> Path:
        """The file that still has its digest, or else the first that exists."""
        file = self.named(Path(_CLASS_IN_FILE.sub("", str(path))))
        found = [candidate for candidate in dict.fromkeys(self._candidates(file)) if candidate.exists()]
        if len(found) > 1 and (digest := self.digests.get(str(file))):
            found = [candidate for candidate in found if file_digest(candidate) == digest] or found
        member = _CLASS_IN_FILE.search(str(path))
        return Path(f"{found[0] if found else file}{member[0] if member else ''}")

    def _candidates(self, file: Path) -> Iterator[Path]:
        """Its old path, and then each ending of that under the folders that may have moved with it."""
        yield file
        parts, folders = PureWindowsPath(file).parts[1:], []  # This splits the paths of any system.
        for folder in self.place.absolute().parents:
            folders.append(folder)
            if file.is_relative_to(folder):
                break
        for first in range(len(parts)):
            for folder in (*folders, Path.cwd()):
                yield folder.joinpath(*parts[first:])

    def changed_files(self) -> list[Path]:
        found = {self.find(Path(path)): digest for path, digest in self.digests.items()}
        return [path for path, digest in found.items() if file_digest(path) != digest]


def file_digest(path: Path) -> str | None:
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_files(settings: Any) -> set[Path]:
    """The paths that resolved settings name."""
    if isinstance(settings, dict | list):
        inner = settings.values() if isinstance(settings, dict) else settings
        return set[Path]().union(*map(named_files, inner))
    if isinstance(settings, str) and (path := Path(_CLASS_IN_FILE.sub("", settings))).is_absolute():
        return {path}
    return set()


def file_digests(files: Iterable[Path]) -> dict[str, str]:
    return {str(path): digest for path in sorted(files) if (digest := file_digest(path))}

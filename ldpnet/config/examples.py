"""The example configs, wherever this copy of ldpnet keeps them."""

from dataclasses import replace
from pathlib import Path

from ldpnet.config.origin import Origin
from ldpnet.config.source import Source, read_source
from ldpnet.errors import InputError, did_you_mean

_PACKAGE = Path(__file__).parents[1]


def examples() -> dict[str, Path]:
    # The wheel carries them inside the package, a checkout beside it.
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def example(name: str) -> Path:
    known = examples()
    if name.removesuffix(".yaml") not in known:
        raise InputError(f"there is no example '{name}'; {did_you_mean(name, known)}")
    return known[name.removesuffix(".yaml")]


def read_config(path: Path) -> Source:
    """A file, or else the example of that name. Files that are added to an example are the user's."""
    if (path.exists() and not path.is_dir()) or str(path) not in examples():
        return read_source(path)
    return replace(read_source(example(str(path))), origin=Origin())

"""The example configs, wherever this copy of ldpnet keeps them."""

from pathlib import Path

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


def find_config(path: Path) -> Path:
    """A file, or else the example of that name."""
    return path if path.exists() and not path.is_dir() else examples().get(str(path), path)

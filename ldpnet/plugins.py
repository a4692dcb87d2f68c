"""Code that settings name: what tells it from other code, and how a user's file is loaded."""

import ast
import hashlib
import importlib.util
import site
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

FILE_MODULE = "ldpnet_user_"
_named_files: dict[str, Path] = {}


@dataclass(frozen=True)
class Code:
    """The `digest` is the same wherever this code lies."""

    name: str
    digest: str

    @classmethod
    def of(cls, name: str, use: str, sources: Iterable[bytes] = ()) -> "Code":
        digests = (hashlib.sha256(part).digest() for part in (use.encode(), *sources))
        return cls(name, hashlib.sha256(b"".join(digests)).hexdigest())


class NamesCode:
    """Options that make ldpnet run code later, other than the class behind their `kind`."""

    def named_code(self) -> list[Code]:
        raise NotImplementedError


def file_code(path: Path, use: str = "") -> Code:
    return Code.of(str(path), use, _with_its_imports([path.resolve()], path.resolve().parent))


def module_code(module: str, use: str) -> Code:
    """What is installed goes by its name, so that an upgrade leaves it the same. Nothing is imported."""
    spec = importlib.util.find_spec(module.partition(".")[0])
    if spec is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    installed = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    sources = []
    for place in map(Path, places):
        if not any(map(place.is_relative_to, installed)):
            sources += _with_its_imports(
                _modules(place, "**/*.py") if place.is_dir() else [place], place.parent
            )
    return Code.of(use, f"{module} {use}", sources)


def _with_its_imports(files: list[Path], folder: Path) -> list[bytes]:
    """The files' contents, and those of the modules and packages in the folder that they import."""
    contents: dict[Path, bytes] = {}
    while files:
        if (file := files.pop()) not in contents:
            contents[file] = file.read_bytes()
            for name in _imported_names(contents[file]):
                files += _modules(folder, f"{name}.py") + _modules(folder, f"{name}/**/*.py")
    return list(contents.values())


def _modules(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))


def _imported_names(source: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Then it cannot run either.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def load_file(path: Path, named: Path) -> ModuleType:
    """The module's name follows from its content and from where it was `named`, so a move keeps it."""
    import cloudpickle

    source = path.read_bytes()
    name = FILE_MODULE + hashlib.sha256(bytes(named.resolve()) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.resolve())
        _named_files[name] = named.resolve()
        try:
            # Not imported: a __pycache__ that came with the file could hold other code than its source.
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)  # Agent processes cannot import it by this name.
    return sys.modules[name]


def named_file(module: str) -> Path:
    """The path under which `load_file` gives this module again."""
    return _named_files[module]

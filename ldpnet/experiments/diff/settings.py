"""The settings in which two runs differ. They are read as plain values, so no code that they name runs."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from ldpnet.config.source import read_source
from ldpnet.data.supplied import Supplied
from ldpnet.experiments.diff.findings import Kind, Setting
from ldpnet.store.audited import INCIDENTAL
from ldpnet.store.documents import Manifest
from ldpnet.store.folder import RunFolder
from ldpnet.transport.header import TraceHeader

Flat = dict[str, Any]
ORDER: tuple[Kind, ...] = ("chosen", "calibrated", "source", "incidental")
SCHEDULES = ("step", "grid")


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def config_of(folder: RunFolder) -> Flat:
    return dict(_flattened(read_source(folder.config).values))


def public_settings(header: TraceHeader) -> Flat:
    """All that a trace says of its run."""
    return dict(_flattened({"agents": header.agents, "rounds": header.rounds, **header.settings}))


def sources_of(folder: RunFolder, manifest: Manifest) -> Flat:
    """Nothing here follows from a secure run's key: its seal and the tag of the traces are left out."""
    sources: Flat = {
        "data fingerprint": manifest.data_fingerprint,
        "graph fingerprint": manifest.graph_fingerprint,
        "processor": manifest.processor,
    }
    for path, digest in manifest.sources.items():
        name = f"file {PureWindowsPath(path).name}"  # This splits the paths of any system.
        sources[f"file {path}" if name in sources else name] = digest
    sources |= {f"{name} version": version for name, version in manifest.versions.items()}
    if folder.supplied.is_file():
        arrays = Supplied.load(folder.supplied).arrays
        for name in SCHEDULES:
            if name in arrays:
                sources[f"{name} from Python"] = hashlib.sha256(arrays[name].tobytes()).hexdigest()
    return sources


def _calibrated(config: Flat) -> list[str]:
    """The keys that ldpnet solved for."""
    keys = ["mechanism.layer_scales"] if _has(config, "mechanism.precision") else []
    if _has(config, "mechanism.target_delta") or _has(config, "mechanism.target_epsilon"):
        scales = ("mechanism.epsilon", "mechanism.noise.initial", "mechanism.grid.initial")
        keys += [key for key in scales if _has(config, key)][:1]
    return keys


def _within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def _has(config: Flat, section: str) -> bool:
    return any(value is not None and _within(key, section) for key, value in config.items())


def _unequal(a: Flat, b: Flat) -> list[str]:
    return [key for key in a | b if a.get(key) != b.get(key)]


def differing_settings(a: Flat, b: Flat) -> list[Setting]:
    calibrated = [*_calibrated(a), *_calibrated(b)]

    def kind(key: str) -> Kind:
        if any(_within(key, section) for section in calibrated):
            return "calibrated"
        return "incidental" if key.partition(".")[0] in (*INCIDENTAL, "monitor") else "chosen"

    return [Setting(key, kind(key), a.get(key), b.get(key)) for key in _unequal(a, b)]


def differing_sources(a: Flat, b: Flat) -> list[Setting]:
    return [Setting(key, "source", a.get(key), b.get(key)) for key in _unequal(a, b)]


def in_order(settings: list[Setting]) -> list[Setting]:
    return sorted(settings, key=lambda setting: ORDER.index(setting.kind))

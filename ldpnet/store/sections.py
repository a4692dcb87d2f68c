"""Parts of a run's config.yaml, read without touching the files and code that the rest of it names."""

import re
from typing import Any

from ldpnet.agents.overlays.faults import Faults, Outage
from ldpnet.config.source import parse
from ldpnet.config.validate import validate_options


def section(config: str, key: str) -> Any:
    """The value of a top-level key. To parse all of a large run's config would take many seconds."""
    found = re.search(rf"^{key}:.*\n?(?:[ \r\n].*\n?)*", config, re.MULTILINE)
    return parse(found[0], "config.yaml")[0][key] if found else None


def outages_of(config: str) -> list[Outage]:
    match section(config, "faults"):
        case {"outages": list(stored)}:
            faults: Faults = validate_options(Faults, {"outages": stored})
            return faults.outages
    return []

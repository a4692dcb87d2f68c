"""Finding a public data file: under LDPNET_DATA, in the download cache, or on the web."""

import os
from pathlib import Path

import pooch

from ldpnet.errors import SettingError


def fetch(relative: str, url: str, sha256: str) -> Path:
    """The file that has this checksum. `relative` is its place in a data folder."""
    folder = os.environ.get("LDPNET_DATA")
    if folder and (local := Path(folder).expanduser() / relative).is_file():
        if pooch.file_hash(str(local)) != sha256:
            raise SettingError("data.name", f"{local} differs from the published file; replace it from {url}")
        return local
    cached = Path(pooch.os_cache("ldpnet")) / relative
    pooch.get_logger().setLevel("WARNING")
    try:
        download = pooch.HTTPDownloader(timeout=15)
        return Path(pooch.retrieve(url, f"sha256:{sha256}", cached.name, cached.parent, downloader=download))
    except (OSError, ValueError) as error:
        place = Path(folder) / relative if folder else f"DIR/{relative} and set LDPNET_DATA=DIR"
        raise SettingError(
            "data.name",
            f"could not download {url} ({type(error).__name__}). Get that file and put it at {place}",
        ) from error

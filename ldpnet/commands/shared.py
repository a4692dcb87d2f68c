"""The options and helpers that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ldpnet.errors import InputError

if TYPE_CHECKING:
    from ldpnet.config.source import Source

PATH = click.Path(path_type=Path)


overrides_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a dotted key with a YAML value."
)


engine_option = click.option(
    "--engine", type=click.Choice(["processes", "inline", "ray"]), help="Default: as the config says."
)


log_format_option = click.option(
    "--log-format",
    type=click.Choice(["auto", "plain", "json"]),
    default="auto",
    help="auto is the live view in a terminal, and plain lines elsewhere.",
)


run_code_option = click.option(
    "--run-code",
    is_flag=True,
    help="Run code that the folder names and you have not launched before.",
)


def config_source(config: Path, overrides: tuple[str, ...]) -> "Source":
    from ldpnet.config.examples import read_config

    source = read_config(config)
    source.override(overrides)
    return source


def write_new(target: Path, content: bytes) -> None:
    try:
        with target.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error

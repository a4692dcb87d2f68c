"""From settings to a checked setup, with every error pointing at its file and line."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ruamel.yaml import YAML

from ldpnet.config.schema import Config
from ldpnet.config.source import Source
from ldpnet.config.validate import to_plain, validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import SettingError
from ldpnet.planning.checks import check_setup
from ldpnet.planning.setup import Setup, compile_config
from ldpnet.planning.targets import refuse_contradictions, with_budgets, with_targets


@contextmanager
def located(source: Source) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise source.locate(error) from None


def prepare(source: Source, supplied: Supplied | None = None) -> Setup:
    with located(source):
        setup = compile_config(validate(source.values, source.folder), supplied or Supplied())
        refuse_contradictions(setup)
        setup = with_budgets(with_targets(setup))
        return replace(setup, warnings=check_setup(setup))


def to_yaml(config: Config) -> str:
    return plain_yaml(to_plain(config))


def plain_yaml(values: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.allow_unicode = True
    text = io.StringIO()
    yaml.dump(values, text)
    return text.getvalue()

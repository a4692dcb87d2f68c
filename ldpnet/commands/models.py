"""The command that uses a trained model."""

from pathlib import Path

import click

from ldpnet.commands.shared import PATH, run_code_option, write_new
from ldpnet.errors import InputError
from ldpnet.views import text


@click.command()
@click.argument("model", type=PATH)
@click.argument("file", type=PATH)
@click.option("--agent", help="Use this agent's own model. Default: the mean of all.")
@click.option("--exact", is_flag=True, help="Use the unquantized final θ, which δ may not cover.")
@click.option(
    "--personal", is_flag=True, help="With --agent: its kNN-Per model. Needs the run folder and data."
)
@run_code_option
@click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="How to read FILE: header=false, ..."
)
@click.option("--out", type=PATH, help="A new file for the CSV. Default: standard output.")
def predict(
    model: Path,
    file: Path,
    agent: str | None,
    exact: bool,
    personal: bool,
    run_code: bool,
    overrides: tuple[str, ...],
    out: Path | None,
) -> None:
    """Apply MODEL, a run folder or its model.json, to the rows of FILE, and print CSV."""
    from ldpnet.config.source import Source
    from ldpnet.config.validate import validate_options
    from ldpnet.files.sheet import Reading
    from ldpnet.runtime.predictor import Predictor
    from ldpnet.store.files import csv_text
    from ldpnet.store.folder import RunFolder
    from ldpnet.views.privacy import conditions
    from ldpnet.views.tables import describe_export

    reading = Source({})
    reading.override([override.removeprefix("data.") for override in overrides])
    if personal and agent is None:
        raise InputError("--personal needs --agent")
    predictor = Predictor(model, exact or personal, agent, run_code)
    if personal and agent is not None:
        predictor.personalize(RunFolder.open(model), agent)
    table = csv_text(predictor.rows(file, validate_options(Reading, reading.values)))
    if out:
        write_new(out, table.encode())
    else:
        text.stdout().write(table)
    for name, count in predictor.unseen.items():
        text.warn(f"{count:,} values of '{name}' are in no known category")
    for respelling in predictor.respellings:
        text.warn(respelling)
    text.stderr().line(text.safe(describe_export(predictor.privacy)))
    for note in conditions(predictor.privacy.guarantee, seeded=predictor.privacy.covered):
        text.stderr().line(note.plain)

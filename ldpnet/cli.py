"""The commands: parse, call, print. Imports are late, so that each command loads only what it needs."""

import contextlib
import shlex
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ldpnet.errors import InputError, RunError
from ldpnet.views import text

if TYPE_CHECKING:
    from ldpnet.config.setup import Setup
    from ldpnet.config.source import Source
    from ldpnet.runtime.folder import RunFolder
    from ldpnet.runtime.job import Job
    from ldpnet.runtime.signals import StopRequest
    from ldpnet.views.display import Display

EXIT_STATUS = {"complete": 0, "interrupted": 130, "failed": 1}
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


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError, OSError, MemoryError) as error:
            text.stderr().line(f"error: {text.safe(error) or 'out of memory'}")
            sys.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ldpnet")
def cli() -> None:
    """Simulate private decentralized learning, and learn what the privacy costs.

    CONFIG is a YAML file or the name of an example. Start with: ldpnet run sensors
    """


def _source(config: Path, overrides: tuple[str, ...]) -> "Source":
    from ldpnet.config.examples import find_config
    from ldpnet.config.source import read_source

    source = read_source(find_config(config))
    source.override(overrides)
    return source


@cli.command()
@click.argument("config", type=PATH)
@click.option("--out", type=PATH, help="The run folder. Default: a new one under runs/.")
@overrides_option
@engine_option
@log_format_option
def run(
    config: Path, out: Path | None, overrides: tuple[str, ...], engine: str | None, log_format: str
) -> None:
    """Check CONFIG, run it, and show it live."""
    from ldpnet.config.load import prepare
    from ldpnet.runtime.folder import RunFolder, claim_folder
    from ldpnet.runtime.forecast import forecast
    from ldpnet.runtime.launch import open_run, refuse_unrunnable
    from ldpnet.runtime.signals import StopRequest
    from ldpnet.views.display import open_display

    source = _source(config, overrides)
    if engine:
        source.set("runtime.engine", engine, "--engine")
    setup = prepare(source)
    refuse_unrunnable(setup)
    outlook = forecast(setup)
    with StopRequest() as stop:
        folder = RunFolder(claim_folder(out, config.stem))
        display = open_display(log_format)
        display.forecast(outlook)
        with folder.locked() as lock:
            _carry_out(setup, open_run(setup, outlook, folder), folder, lock, stop, display)


def _carry_out(
    setup: "Setup", job: "Job", folder: "RunFolder", lock: int, stop: "StopRequest", display: "Display"
) -> None:
    from ldpnet.runtime.launch import execute
    from ldpnet.views.watch import watching

    going_on = text.safe(f"ldpnet resume {shlex.quote(str(folder.path))}")
    try:
        with watching(folder, display):
            summary = execute(setup, job, stop, lock)
    except OSError as error:
        raise RunError(
            f"cannot write to {folder.path}: {error.strerror}. Make room, then: {going_on}"
        ) from error
    display.summary(summary, str(folder.path))
    if summary["status"] == "failed":
        curable = any(
            sign in summary["error"] for sign in ("[Errno", "died", "stalled", "ended unexpectedly")
        )
        raise RunError(summary["error"] + f". To go on: {going_on}" * curable)
    if summary["status"] == "interrupted":
        text.stderr().line(f"To go on: {going_on}")
    sys.exit(EXIT_STATUS[summary["status"]])


@cli.command()
@click.argument("config", type=PATH)
@overrides_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def check(config: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """Show CONFIG's graph, predicted δ and problems. Starts nothing."""
    from ldpnet.config.load import prepare
    from ldpnet.runtime.folder import to_json
    from ldpnet.runtime.forecast import forecast
    from ldpnet.views.display import open_display

    outlook = forecast(prepare(_source(config, overrides)))
    if as_json:
        text.stdout().line(to_json(outlook, indent=1))
    else:
        open_display("plain").forecast(outlook)


@cli.command()
@click.argument("folder", type=PATH)
@log_format_option
def watch(folder: Path, log_format: str) -> None:
    """Follow the run in FOLDER, while it goes on or after it."""
    from ldpnet.runtime.folder import RunFolder
    from ldpnet.runtime.follow import Follower
    from ldpnet.views import watch as view
    from ldpnet.views.display import open_display

    follower, display = Follower(RunFolder.open(folder)), open_display(log_format)
    view.watch(follower, display, threading.Event())
    if follower.summary is None:
        raise RunError(f"the run in {folder} was killed before it could write a summary")
    display.summary(follower.summary, str(folder))
    if follower.summary["status"] == "failed":
        raise RunError(follower.summary["error"])


@cli.command()
@click.argument("path", type=PATH)
@click.option("--verify", is_flag=True, help="Re-execute every agent and compare. Needs the run folder.")
@click.option("--speed", type=click.FloatRange(min=0), help="Rounds a second; 0 is as fast as possible.")
@click.option("--from", "start", type=click.IntRange(min=0), default=0, help="The first round to show.")
@click.option("--until", "stop", type=click.IntRange(min=1), help="The first round not to show.")
@click.option("--agent", "agents", multiple=True, help="Only what this agent sent or received.")
@click.option("--edge", "edges", multiple=True, metavar="FROM:TO", help="Only what crossed this edge.")
@click.option("--json", "--dump", "as_json", is_flag=True, help="Print each message as a line of JSON.")
@log_format_option
def replay(
    path: Path,
    verify: bool,
    speed: float | None,
    start: int,
    stop: int | None,
    agents: tuple[str, ...],
    edges: tuple[str, ...],
    as_json: bool,
    log_format: str,
) -> None:
    """Play the trace in PATH: a run folder, a trace folder or one trace file."""
    from ldpnet.runtime.replay import Replay
    from ldpnet.views.display import open_display
    from ldpnet.views.playback import dump, play

    if verify:
        if start or stop or agents or edges or as_json:
            raise InputError("--verify checks the whole trace, and takes no filter and no --json")
        return _verify(path)
    trace = Replay(path, agents, edges)
    if as_json:
        shown = dump(trace, text.stdout(), start, stop)
    else:
        shown = play(trace, str(path), open_display(log_format), speed, start, stop)
    for flaw in trace.flaws[:10]:
        text.stderr().line(f"warning: {text.safe(flaw)}")
    if start and not shown:
        raise InputError(f"--from {start}: the trace has no rounds in that range")


def _verify(path: Path) -> None:
    from ldpnet.runtime.folder import RunFolder
    from ldpnet.runtime.verify import verify_run

    homes = [RunFolder(p) for p in (path, *path.absolute().parents[:2]) if RunFolder(p).manifest.is_file()]
    if (
        not path.exists()
        or not homes
        or not (homes[0].path == path or "trace" in (path.name, path.parent.name))
    ):
        raise InputError(f"{path} is not a run folder; --verify needs one, as a trace holds no data or seed")
    verdict = verify_run(homes[0])
    if not verdict.ok:
        raise RunError(
            f"verification failed at agent {verdict.agent}, round {verdict.round}: {verdict.problem}"
        )
    for note in verdict.notes:
        text.stderr().line(f"warning: {text.safe(note)}")
    extent = "as far as the trace goes" if verdict.notes else "the whole trace"
    text.stdout().line(
        f"Verified {extent}: {verdict.messages:,} messages in {verdict.rounds:,} rounds match."
    )


@cli.command()
@click.argument("config", type=PATH)
@click.option("--out", type=PATH, help="A new folder for audit.json and the resolved config.")
@overrides_option
@click.option("--runs", type=click.IntRange(min=10), help="Default: up to 20,000, as fit in about a minute.")
@click.option("--rounds", type=click.IntRange(min=1), help="How many of the first rounds. Default: 200.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def audit(
    config: Path,
    out: Path | None,
    overrides: tuple[str, ...],
    runs: int | None,
    rounds: int | None,
    as_json: bool,
) -> None:
    """Measure a lower limit on each δ, and fail if it exceeds the certified one."""
    from ldpnet.config.load import prepare, to_yaml
    from ldpnet.experiments import audit as experiment
    from ldpnet.runtime.folder import claim_folder, to_json, write_json
    from ldpnet.views.audit import describe_audit, progress_bar

    setup = prepare(_source(config, overrides))
    rounds, runs = experiment.audit_size(setup, rounds, runs)
    folder = claim_folder(out, config.stem) if out else None
    with progress_bar("auditing", runs) as advance:
        result = experiment.audit(setup, rounds, runs, advance)
    if folder:
        (folder / "config.yaml").write_text(to_yaml(setup.config), encoding="utf-8")
        write_json(folder / "audit.json", result)
    if as_json:
        text.stdout().line(to_json(result, indent=1))
    else:
        text.stdout().console().print(describe_audit(result))
    sys.exit(int(result["crossed"]))


@cli.command()
@click.argument("trace", type=PATH)
@click.option(
    "--run", "run_folder", type=PATH, help="The run folder, to score against. Default: TRACE, if it is one."
)
@click.option("--agent", "agents", multiple=True, help="Whom to attack. Default: the first ten.")
@click.option(
    "--round", "round_", type=click.IntRange(min=0), default=0, help="The round whose gradient to invert."
)
@click.option("--adaptive", is_flag=True, help="Know the quantizer, and pool θ and ψ over many rounds.")
@click.option("--window", type=click.IntRange(min=1), default=64, help="The most rounds to pool.")
@click.option("--method", type=click.Choice(["idlg", "dlg"]), default="idlg", help="For a neural model.")
@click.option("--iterations", type=click.IntRange(min=1), default=1000)
@click.option("--module", metavar="FILE.py:NAME", help="The network of a `torch` model.")
@click.option(
    "--out", type=PATH, help="A new folder for attack.json and attack.png. Default: one under runs/."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def attack(
    trace: Path,
    run_folder: Path | None,
    agents: tuple[str, ...],
    round_: int,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Recover records from TRACE, a trace folder or a run folder, as an eavesdropper would."""
    from ldpnet.experiments import attack as experiment
    from ldpnet.report.reconstructions import draw_loot
    from ldpnet.runtime.folder import FORMAT, RunFolder, claim_folder, to_json, write_json
    from ldpnet.runtime.replay import Replay
    from ldpnet.runtime.resume import rebuild
    from ldpnet.views.attack import describe_attack
    from ldpnet.views.audit import progress_bar

    replay, plan = Replay(trace), experiment.Attack(round_, **options)
    headers = experiment.victims(replay, agents)
    with progress_bar("attacking", len(headers) * plan.iterations) as advance:
        loots = [experiment.attack(trace, header, plan, advance) for header in headers]
    if scorer := RunFolder.open(run_folder) if run_folder else replay.run:
        setup = rebuild(scorer)
        loots = [experiment.scored(loot, setup, scorer, round_) for loot in loots]
    folder, found = claim_folder(out, "attack"), [loot.as_json() for loot in loots]
    result = {"format": FORMAT, "round": round_, "adaptive": plan.adaptive, "agents": found}
    write_json(folder / "attack.json", result, None)
    draw_loot(loots, folder / "attack.png")
    if as_json:
        text.stdout().line(to_json(result))
    else:
        text.stdout().console().print(describe_attack(found, str(folder)))


def study_options(command: Any) -> Any:
    out = "The folder for the results. One that was interrupted goes on where it stopped."
    for option in (
        click.option(
            "--jobs", type=click.IntRange(min=1), help="Runs at a time. Default: one for each core."
        ),
        click.option(
            "--engine", type=click.Choice(["inline", "ray"]), help="ray spreads the runs over a cluster."
        ),
        click.option("--seeds", type=click.IntRange(min=1), help="How many seeds."),
        overrides_option,
        click.option("--out", type=PATH, help=out),
        click.argument("config", type=PATH),
    ):
        command = option(command)
    return command


def _study(
    kind: str, source: "Source", out: Path | None, stem: str, jobs: int | None, engine: str | None
) -> None:
    from ldpnet.experiments.compare import Comparison
    from ldpnet.experiments.pool import RayWorkers, Store, Workers
    from ldpnet.experiments.study import OUTCOMES
    from ldpnet.experiments.sweep import Sweep
    from ldpnet.views.audit import progress_bar
    from ldpnet.views.study import describe_study

    study = Sweep(source) if kind == "sweep" else Comparison(source)
    folder, runtime = study.open(out, stem), study.config.runtime
    on_ray = (engine or runtime.engine) == "ray"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            contextlib.closing(RayWorkers(runtime.ray_address, jobs) if on_ray else Workers(jobs)) as workers,
            progress_bar(f"{study.size:,} runs", study.size) as advance,
        ):
            rows = study.run(folder, Store(folder / OUTCOMES, workers, advance))
    except KeyboardInterrupt:
        text.stderr().line(text.safe(f"Interrupted. To go on: ldpnet resume {shlex.quote(str(folder))}"))
        raise
    text.stdout().console().print(describe_study(rows, str(folder)))
    sys.exit(int(not any(row["seeds"] for row in rows)))


@cli.command()
@study_options
def compare(
    config: Path,
    out: Path | None,
    overrides: tuple[str, ...],
    seeds: int | None,
    jobs: int | None,
    engine: str | None,
) -> None:
    """Run CONFIG's variants at equal δ or equal bits, and write one table."""
    source = _source(config, (*overrides, *[f"compare.seeds={seeds}"] * bool(seeds)))
    _study("comparison", source, out, config.stem, jobs, engine)


@cli.command()
@study_options
@click.option(
    "--over", multiple=True, metavar="KEY=[A,B]", help="A dotted key and a YAML list of its values."
)
def sweep(
    config: Path,
    out: Path | None,
    overrides: tuple[str, ...],
    seeds: int | None,
    jobs: int | None,
    engine: str | None,
    over: tuple[str, ...],
) -> None:
    """Run CONFIG for every combination of some keys' values, and write one table."""
    from ldpnet.config.source import parse

    source = _source(config, (*overrides, *[f"sweep.seeds={seeds}"] * bool(seeds)))
    grid = {}
    for key, _, values in (assignment.partition("=") for assignment in over):
        grid[key.strip()] = parse(
            values if values.lstrip().startswith("[") else f"[{values}]", f"--over {key}"
        )[0]
    if grid:
        source.set("sweep.over", grid, "--over")
    _study("sweep", source, out, config.stem, jobs, engine)


@cli.command()
@click.argument("folder", type=PATH)
@click.option(
    "--rounds", type=click.IntRange(min=1), help="Extend a run to this total, with its calibration frozen."
)
@engine_option
@log_format_option
@click.option("--jobs", type=click.IntRange(min=1), help="For a comparison or sweep: runs at a time.")
def resume(folder: Path, rounds: int | None, engine: str | None, log_format: str, jobs: int | None) -> None:
    """Go on with the run, comparison or sweep in FOLDER."""
    from ldpnet.runtime.folder import RunFolder, read_json
    from ldpnet.runtime.resume import reopen_run
    from ldpnet.runtime.signals import StopRequest
    from ldpnet.views.display import open_display

    if (folder / "experiment.json").is_file():
        from ldpnet.experiments.study import stored_source

        if rounds:
            raise InputError("--rounds extends a single run, not a comparison or sweep")
        return _study(*stored_source(folder), folder, "", jobs, engine)
    opened, display = RunFolder.open(folder), open_display(log_format)
    with opened.locked() as lock:
        if reopened := reopen_run(opened, rounds, engine):
            with StopRequest() as stop:
                _carry_out(*reopened, opened, lock, stop, display)
        display.summary(read_json(opened.summary), str(folder))


@cli.command()
@click.argument("folder", type=PATH)
@click.option("--out", type=PATH, help="A new folder for the page and its figures. Default: FOLDER/report.")
def report(folder: Path, out: Path | None) -> None:
    """Write a page and figures about the run, comparison, sweep or audit in FOLDER."""
    from ldpnet.report.page import write_report

    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not empty; choose another --out")
    text.stdout().line(text.safe(f"Wrote {write_report(folder, out or folder / 'report')}"))


@cli.command()
@click.argument("model", type=PATH)
@click.argument("file", type=PATH)
@click.option("--agent", help="Use this agent's own model. Default: the mean of all.")
@click.option("--exact", is_flag=True, help="Use the unquantized final θ, which δ may not cover.")
@click.option(
    "--personal", is_flag=True, help="With --agent: its kNN-Per model. Needs the run folder and data."
)
@click.option("--run-code", is_flag=True, help="Load the Python file that the model names.")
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
    from ldpnet.runtime.folder import RunFolder
    from ldpnet.runtime.metrics import csv_text
    from ldpnet.runtime.predictor import Predictor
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
        _write_new(out, table.encode())
    else:
        text.stdout().write(table)
    for name, count in predictor.unseen.items():
        text.stderr().line(text.safe(f"warning: {count:,} values of '{name}' are in no known category"))
    text.stderr().line(text.safe(describe_export(predictor.privacy)))


def _write_new(target: Path, content: bytes) -> None:
    try:
        with target.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error


@cli.command()
@click.argument("example", required=False)
@click.option("--out", type=PATH, help="The file to write. Default: EXAMPLE.yaml.")
def init(example: str | None, out: Path | None) -> None:
    """List the examples, or write EXAMPLE out to edit."""
    from ldpnet.config import examples

    output = text.stdout()
    if example is None:
        for name, path in examples.examples().items():
            output.line(f"{name:20} {path.read_text(encoding='utf-8').splitlines()[0].lstrip('# ')}")
        return
    original = examples.example(example)
    target = out or Path(original.name)
    _write_new(target, original.read_bytes())
    output.line(text.safe(f"Wrote {target}"))

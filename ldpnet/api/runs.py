"""Single runs from Python."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ldpnet.api.result import Result
from ldpnet.arrays import Floats
from ldpnet.config.validate import validate_options
from ldpnet.errors import InputError, RunError
from ldpnet.models.base import Model
from ldpnet.models.custom import FunctionModel, RecordFunction
from ldpnet.models.neural import GivenModule, Neural
from ldpnet.planning.arguments import ConfigArgument, interpret
from ldpnet.planning.forecast import forecast
from ldpnet.planning.prepare import prepare
from ldpnet.runtime.launch import Launch, new_run
from ldpnet.runtime.resume import resumed_run
from ldpnet.runtime.scratch import scratch_folder
from ldpnet.runtime.signals import StopRequest
from ldpnet.runtime.verify import Verdict, verify_run
from ldpnet.store.documents import forecast_json
from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower

PathArgument = str | os.PathLike[str]


def run(
    config: ConfigArgument = None,
    *,
    out: PathArgument | None = None,
    settings: Mapping[str, Any] | None = None,
    show: bool = False,
    **arguments: Any,
) -> Result:
    """Run a simulation and return its arrays.

    `config` is a YAML file, an example's name or a dict. Keyword arguments override it: any top-level
    config key (`rounds`, `seed`, `model`, `mechanism`, ...), and

    - `graph`: a networkx graph, or a pair of them for θ and ψ
    - `data`: one `(X, y)` or `X` per agent, as a list or a dict by name; `test`: one `(X, y)`
    - `step`, `grid`: a number, a dict as in YAML, a function of the round, or an array
    - `engine`: "processes" or "inline"; `history=True` keeps θ and ψ of every evaluated round

    `settings` holds dotted keys, as `--set` does. The run folder is kept only if `out` names it.
    `show` displays the run as the command line does. Raises InputError or RunError.
    """
    source, supplied = interpret(config, {**arguments, **(settings or {})})
    if out is None:
        source.set("trace", "none", "argument")  # Nobody could read it afterwards.
    plan = prepare(source, supplied)
    for warning in plan.warnings:
        warnings.warn(warning, stacklevel=2)
    with contextlib.ExitStack() as cleanup:
        path = cleanup.enter_context(scratch_folder()) if out is None else out
        return _carry_out(cleanup.enter_context(new_run(plan, Path(path), "run")), show, kept=out is not None)


def resume(
    folder: PathArgument,
    *,
    rounds: int | None = None,
    engine: str | None = None,
    model: Model | None = None,
    show: bool = False,
    run_code: bool = False,
) -> Result:
    """Go on with a run that stopped early, or to a new total of `rounds`. Pass a custom `model` again.

    Code that the folder names runs only if you have launched it before, or with `run_code`.
    """
    opened = RunFolder.open(Path(folder))
    with resumed_run(opened, rounds, engine, model, run_code) as launch:
        return _carry_out(launch, show, kept=True) if launch else Result.read(opened)


def _carry_out(launch: Launch, show: bool, kept: bool) -> Result:
    folder = launch.folder
    with contextlib.ExitStack() as cleanup, StopRequest() as stop:
        if show:
            from ldpnet.views.display import open_display
            from ldpnet.views.watch import watching

            cleanup.enter_context(watching(folder, open_display("auto"), stop))
        summary = launch.carry_out(stop)
    _pass_on_warnings(launch)
    result = replace(Result.read(folder), folder=folder.path if kept else None)
    if summary.status == "failed":
        error = RunError(summary.error)
        error.result = result
        if folder.output.exists():
            error.add_note(folder.output.read_text(encoding="utf-8", errors="replace")[-3000:])
        raise error
    if summary.status == "interrupted":
        raise KeyboardInterrupt
    return result


def _pass_on_warnings(launch: Launch) -> None:
    """Those that the plan did not foresee. Without `out`, the log is gone before anyone can read it."""
    plan = launch.session.plan
    foreseen = {*plan.forecast.warnings, *(message for _, message in plan.events)}
    for entry in Follower(launch.folder).poll().log:
        if entry.level == "warning" and entry.message not in foreseen:
            warnings.warn(entry.message, stacklevel=4)


def check(
    config: ConfigArgument = None, *, settings: Mapping[str, Any] | None = None, **arguments: Any
) -> dict[str, Any]:
    """What `ldpnet check --json` prints, for the arguments of `run`. Starts nothing."""
    return forecast_json(forecast(prepare(*interpret(config, {**arguments, **(settings or {})}))))


def load(folder: PathArgument) -> Result:
    """The result of a run that has ended."""
    return Result.read(RunFolder.open(Path(folder)))


def verify(folder: PathArgument, *, model: Model | None = None, run_code: bool = False) -> Verdict:
    """Re-execute a run against its trace. `model` and `run_code` are as for `resume`."""
    return verify_run(RunFolder.open(Path(folder)), model, run_code)


def custom_model(
    *,
    gradient: RecordFunction,
    loss: RecordFunction | None = None,
    predict: Callable[[Floats, Floats], Any] | None = None,
    dimension: int | None = None,
    l2: float = 0.0,
    clip: float | None = None,
    clip_norm: int = 2,
) -> Model:
    """A model from `gradient(theta, X, y)` and `loss(theta, X, y)`, each per record or the mean over X.

    `loss` makes gaps available, and `predict(theta, X)`, which returns labels, accuracy. θ has
    `dimension` entries, by default one per column of X. With `clip`, `gradient` gets one record a call.
    """
    if not callable(gradient) or not all(
        function is None or callable(function) for function in (loss, predict)
    ):
        raise InputError("gradient, loss and predict must be functions")
    if dimension is not None and dimension < 1:
        raise InputError(f"dimension must be at least 1, not {dimension}")
    options = validate_options(Model, {"l2": l2, "clip": clip, "clip_norm": clip_norm})
    return FunctionModel(
        loss_function=loss,
        gradient_function=gradient,
        predict_function=predict,
        size=dimension,
        **vars(options),
    )


def torch_model(module: Any, **options: Any) -> Model:
    """A classifier from a `torch.nn.Module`, with the options `l2`, `clip`, `clip_norm` and `shape`."""
    if not hasattr(module, "named_parameters"):
        raise InputError(f"expected a torch.nn.Module, not {type(module).__name__}")
    return GivenModule(module=module, **vars(validate_options(Neural, options)))

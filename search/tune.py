"""`tune`: check everything, then run a search or continue one."""

import math
import os
import time
from collections.abc import Mapping
from contextlib import closing
from numbers import Real
from pathlib import Path
from shlex import quote

from pairsmith.core._utils.devices import features_on
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import write_whole
from pairsmith.core._utils.options import checked_count, optional_count
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.choosing import metric_for
from pairsmith.core.metrics.measure import Measure, Metric
from pairsmith.core.metrics.scoring import with_protocol
from pairsmith.search.execution.environment import Signals, one_at_a_time
from pairsmith.search.execution.placement import Hardware
from pairsmith.search.progress import Display, duration
from pairsmith.search.result import Result
from pairsmith.search.results import wording
from pairsmith.search.scheduling.proposals import SamplerFactory, sampler_name
from pairsmith.search.session import run_session
from pairsmith.search.state.folder import backbone_path, claim
from pairsmith.search.state.history import History
from pairsmith.search.state.inheriting import earlier_search, inherit, require_same_terms
from pairsmith.search.state.plan import MOST_CONFIRM_SEEDS, Budget
from pairsmith.search.state.planning import default_trials, make_plan
from pairsmith.search.state.record import RECORD, Record
from pairsmith.search.state.resuming import check_code, is_done, require_same_search, resumed_pairs
from pairsmith.search.tracking.labels import checked_experiment, checked_tags, label
from pairsmith.search.tracking.process import configured_server, tracked
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.space import Space
from pairsmith.trials.export.folder import KNOWN_ROWS
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.rereading import as_data
from pairsmith.trials.train import backbone_weights
from pairsmith.trials.training.cuda_graph import checked_choice


def _space(space: object) -> Space:
    if space is None or isinstance(space, str):
        return Space(preset=space or "default")
    if not isinstance(space, Space):
        raise InputError(f"space must be a Space or a preset's name, not {type(space).__name__}.")
    return space


def default_folder(data: Data) -> Path:
    name = Path(data.source.location).stem.rpartition(":")[2] if data.source else data.fingerprint[:8]
    return Path("runs") / name


def _introduce(display: Display, history: History, budget: Budget, earlier: Record | None) -> None:
    plan = history.plan
    pairs = wording.counted(len(plan.pairs), "pair")
    display.say(
        f"Searching {pairs} on {plan.data.name}: {wording.counted(budget.trials, 'trial')} of up to "
        f"{plan.steps:,} steps, {plan.allocation} allocation, maximising validation {plan.measure.title}."
    )
    if plan.metric == "stability" and not plan.data.factors:
        display.say("The data names no factors (--factors), so trials are judged by how well their seeds agree.")
    if plan.dimension:
        display.say(wording.width(plan, plan.dimension))
    for warning in (*plan.warnings, *history.edits):
        display.warn(warning)
    if earlier:
        kept, among = len(history.trials), wording.counted(len(earlier.history.trials), "trial")
        display.say(f"Keeping {kept:,} of the {among} in {earlier.path.parent}.")
        if not kept:
            display.warn("None of the earlier search's trials fits this space, so all are new.")
        if kept >= budget.trials:
            display.warn(f"The trials kept fill --trials {budget.trials}, so none is new. Raise it.")
    elif done := sum(run.state != "running" for run in history.trials):
        display.say(f"Resuming: {wording.counted(done, 'trial')} already done.")
    untried = len(plan.pairs) - max(budget.trials, len(history.trials))
    if untried > 0:
        display.warn(f"There are fewer trials than pairs, so {untried} of the {pairs} will stay untried.")


def _checked_time_budget(seconds: object) -> float:
    if seconds is None:
        return math.inf
    if not isinstance(seconds, Real) or not float(seconds) > 0:
        raise InputError(f"time_budget must be a positive number of seconds, not {seconds!r}.")
    return float(seconds)


def _checked_metric(data: Data, metric: str | Metric | None) -> Measure:
    if metric is None and data.factors is None and data.labels is None:
        metric = "stability"
    measure = metric_for(data, metric)
    if measure.name == "lambda":
        raise InputError("A search knows its metric by name, and a lambda has none. Define it with def.")
    return measure


def _store_for_exports(folder: Path, data: Data) -> None:
    """Store what every model of the search needs beside its own weights."""
    backbone = backbone_path(folder)
    if not backbone.exists() and (weights := backbone_weights(data)):
        write_whole(backbone, weights)
    if not backbone.with_name(KNOWN_ROWS).exists():
        write_whole(backbone.with_name(KNOWN_ROWS), KnownRows.of(data).to_bytes())


def _publish(record: Record, result: Result, data: Data, display: Display) -> Result:
    from pairsmith.search.results.publishing import publish  # matplotlib is not needed before.

    display.writing_the_report()
    publish(record.history, record.path.parent, lambda: result.best.load(), display.warn, data)
    return result


def _result(record: Record, pairs: list[Pair], data: Data, measure: Measure) -> Result:
    parts = [part for pair in pairs for part in pair.parts()]
    return Result(record.path.parent, parts=parts, data=data, metric=measure.own)


@one_at_a_time()
@in_float32()
def tune(
    data: Data | str | os.PathLike[str],
    space: Space | str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    trials: int | None = None,
    steps: int | None = None,
    confirm_seeds: int = 5,
    seed: int = 0,
    allocation: str | None = None,
    metric: str | Metric | None = None,
    time_budget: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    trials_per_gpu: int | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    progress: bool = True,
    backend: str = "ray",
    sampler: SamplerFactory | None = None,
    prune: bool = True,
    allow_edits: bool = False,
    start_from: str | os.PathLike[str] | None = None,
    experiment: str | None = None,
    tags: Mapping[str, object] | None = None,
    compile: str = "auto",
    protocol: str | None = None,
) -> Result:
    """Search `space` on `data`, retrain the best on fresh seeds and return the result. The same call again resumes.

    Args:
        data: A `Data`, a path or a built-in name.
        space: A `Space` or a preset's name. By default, one that suits the data's layout.
        out: The search folder. By default `runs/<data's name>`.
        trials: The total for the search, so raising it extends a finished one.
        steps: Each trial's step budget. By default, what the slowest part needs.
        confirm_seeds: Fresh seeds for the winner and its close rivals; 0 skips retraining.
        allocation: "joint" finds the winner soonest; "equal" gives every pair the same number of trials.
        metric: What to maximise on validation data: a name, or a function of `(codes, truth)`.
            By default "mcc"; "linear-probe" on data with labels and no factors; "stability" on data with neither.
        time_budget: Seconds after which this call stops searching and retrains the best so far.
        device: "cpu", "cuda", or "auto": whichever proves faster in a few timed steps.
        workers: The most trials to run at once. By default, one for each CPU.
        trials_per_gpu: How many trials share a GPU. By default up to 4, as its memory allows.
        address: A Ray cluster to join. A Ray that this process already has comes first.
        tracking_uri: An MLflow server to log to as well. By default MLFLOW_TRACKING_URI, if set.
        progress: Show progress on standard error.
        backend: "ray", or "local" to run the trials of `workers=1` in this process.
        sampler: A function from a seed to an Optuna sampler. By default TPE.
        prune: Stop the trials that fall behind or level off.
        allow_edits: Go on with a search although your own parts or metric were edited since it began.
        start_from: An earlier search on the same data and metric. Its trials that lie in `space` are kept, and count
            toward `trials`. Its step budget is the default.
        experiment: The MLflow experiment. By default "pairsmith", or the one that this search was given before.
        tags: Tags for all of the search's MLflow runs.
        compile: On a GPU, replay the training step as a CUDA graph: "auto" where it can, "on" or fail, or "off".
        protocol: Also give test scores as published tables compute them: "disentanglement-lib", "causalverse-image"
            or "causalverse-video".

    Returns:
        The `Result`, which `Result(out)` opens again later.

    Raises:
        InputError: For bad input, before any trial starts.
        SearchError: If no trial succeeded.
    """
    began = time.monotonic()

    # Check the call.
    trials, steps = optional_count("trials", trials), optional_count("steps", steps)
    confirm_seeds = checked_count("confirm_seeds", confirm_seeds, 0, MOST_CONFIRM_SEEDS)
    seed = checked_count("seed", seed, 0, 2**32)
    deadline = began + _checked_time_budget(time_budget)
    hardware = Hardware.of(backend, device, workers, trials_per_gpu, address)
    experiment, tags, compile = checked_experiment(experiment), checked_tags(tags), checked_choice(compile)
    with features_on(device):
        space, data = _space(space), with_protocol(as_data(data), protocol)
    measure = _checked_metric(data, metric)
    folder = default_folder(data) if out is None else Path(out).expanduser()
    earlier = earlier_search(start_from, folder)

    # Plan the search.
    plan, pairs = make_plan(
        data,
        space.judged_by(measure),
        metric=measure,
        allocation=allocation,
        seed=seed,
        steps=steps or (earlier.history.plan.steps if earlier else None),
        sampler=sampler_name(sampler),
        prune=bool(prune),
    )
    if earlier:
        plan.steps_stated = steps is not None
        require_same_terms(earlier, plan)
    # A finished search needs no device, so one that exists is checked once it is known to have work left.
    if not (folder / RECORD).exists():
        hardware.require_gpu_if_asked()

    # Run it, or what is left of it.
    signals = Signals()
    with claim(folder, plan) as record, signals.caught(), features_on(device):
        require_same_search(record, plan, data)
        if is_done(record, data, trials, confirm_seeds):
            return _result(record, pairs, data, measure)
        data = with_protocol(data, record.history.plan.data.protocol)
        pairs = resumed_pairs(record.history.plan, pairs, data)
        check_code(record, plan, allow_edits)
        label(record, experiment, tags)
        if earlier:
            inherit(record, earlier, pairs, data, bool(confirm_seeds))
        trials = trials or default_trials(record.history.plan, record.history.inherited or 0)
        budget = Budget(trials, confirm_seeds, deadline, compile)
        _store_for_exports(folder, data)
        display = Display(record.history, budget, progress)
        _introduce(display, record.history, budget, earlier)
        with closing(display), tracked(folder, configured_server(tracking_uri), display.warn) as follow:
            run_session(record, pairs, data, measure, budget, hardware, display, signals, follow, sampler)
            follow()
            result = _publish(record, _result(record, pairs, data, measure), data, display)
    took = duration(time.monotonic() - began)
    display.say(f"Done in {took}. `pairsmith show {quote(str(folder))}` prints the result.")
    return result

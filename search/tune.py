"""`tune`: check everything, then run a search or continue one."""

import math
import os
import time
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from shlex import quote

from pairsmith.core._utils.devices import features_on
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import write_whole
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.choosing import metric_for
from pairsmith.core.metrics.measure import Metric
from pairsmith.search.execution.environment import Signals, one_at_a_time
from pairsmith.search.execution.placement import Hardware
from pairsmith.search.progress import Display, duration
from pairsmith.search.results import wording
from pairsmith.search.results.result import Result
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
from pairsmith.spaces.space import Space
from pairsmith.trials.checks.compiling import require_compilable
from pairsmith.trials.rereading import as_data
from pairsmith.trials.train import backbone_weights
from pairsmith.trials.training.compiled.choice import checked_choice


def _count(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,.0f}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def _optional_count(name: str, value: object, most: float = math.inf) -> int | None:
    return None if value is None else _count(name, value, 1, most)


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
    cautions = [*plan.cautions, *history.edits]
    if earlier:
        kept, among = len(history.trials), wording.counted(len(earlier.history.trials), "trial")
        display.say(f"Keeping {kept:,} of the {among} in {earlier.path.parent}.")
        cautions += ["None of the earlier search's trials fits this space, so all are new."] * (not kept)
        cautions += [f"The trials kept fill --trials {budget.trials}, so none is new. Raise it."] * (
            kept >= budget.trials
        )
    elif done := sum(run.state != "running" for run in history.trials):
        display.say(f"Resuming: {wording.counted(done, 'trial')} already done.")
    if (untried := len(plan.pairs) - max(budget.trials, len(history.trials))) > 0:
        cautions.append(f"There are fewer trials than pairs, so {untried} of the {pairs} will stay untried.")
    for caution in cautions:
        display.warn(caution)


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
) -> Result:
    """Search `space` on `data`, confirm the finalists and return the result. The same call again resumes.

    Args:
        data: A `Data`, a path or a built-in name.
        space: A `Space` or a preset's name. By default, one that suits the data's layout.
        out: The search folder. By default `runs/<data's name>`.
        trials: The total for the search, so raising it extends a finished one.
        steps: Each trial's step budget. By default, what the slowest part needs.
        confirm_seeds: Fresh seeds for each finalist; 0 skips confirmation.
        allocation: "joint" finds the winner soonest; "equal" gives every pair the same number of trials.
        metric: What to maximise on validation data: a name, or a function of `(codes, truth)`.
            By default "mcc", or "linear-probe" on data with labels and no factors. "stability" needs neither.
        time_budget: Seconds after which this call stops searching and confirms what it has.
        device: "cpu", "cuda", or "auto": GPUs for large models, and CPUs for small ones.
        workers: The most trials to run at once. By default, one for each CPU.
        trials_per_gpu: How many trials share a GPU. By default up to 4, as its memory allows.
        address: A Ray cluster to join. A Ray that this process already has comes first.
        tracking_uri: An MLflow server to log to as well. By default MLFLOW_TRACKING_URI, if set.
        progress: Show progress on standard error.
        backend: "ray", or "local" to run the trials of `workers=1` in this process.
        sampler: A function from a seed to an Optuna sampler. By default TPE.
        prune: Stop the trials that ASHA finds behind.
        allow_edits: Go on with a search although your own parts or metric were edited since it began.
        start_from: An earlier search on the same data and metric. Its trials that lie in `space` are kept, and count
            toward `trials`. Its step budget is the default.
        experiment: The MLflow experiment. By default "pairsmith", or the one that this search was given before.
        tags: Tags for all of the search's MLflow runs.
        compile: "on", "off", or "auto": compile the training step of those runs that are long or many enough.

    Returns:
        The `Result`, which `Result(out)` opens again later.

    Raises:
        InputError: For bad input, before any trial starts.
        SearchError: If no trial succeeded.
    """
    trials, steps = _optional_count("trials", trials), _optional_count("steps", steps)
    workers, trials_per_gpu = (
        _optional_count("workers", workers),
        _optional_count("trials_per_gpu", trials_per_gpu, 1000),
    )
    confirm_seeds, seed = _count("confirm_seeds", confirm_seeds, 0, MOST_CONFIRM_SEEDS), _count("seed", seed, 0, 2**32)
    if time_budget is not None and not (isinstance(time_budget, Real) and time_budget > 0):
        raise InputError(f"time_budget must be a positive number of seconds, not {time_budget!r}.")
    address = address or (os.environ.get("RAY_ADDRESS") if backend == "ray" else None)
    hardware = Hardware(backend, device, workers, trials_per_gpu, None if address == "local" else address)
    experiment, tags, compile = checked_experiment(experiment), checked_tags(tags), checked_choice(compile)
    began = time.monotonic()
    with features_on(device):
        space, data = _space(space), as_data(data)
    measure = metric_for(data, metric)
    if measure.name == "lambda":
        raise InputError("A search knows its metric by name, and a lambda has none. Define it with def.")
    folder = default_folder(data) if out is None else Path(out).expanduser()
    earlier = earlier_search(start_from, folder)
    space = space.judged_by(measure)
    plan, pairs = make_plan(
        data,
        space,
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
        if compile == "on":
            require_compilable(pairs, data, device)

    signals = Signals()
    with claim(folder, plan) as record, signals.caught(), features_on(device):
        require_same_search(record, plan, data)
        if is_done(record, data, trials, confirm_seeds):
            return Result(folder, parts=[part for pair in pairs for part in pair.parts()])
        pairs = resumed_pairs(record.history.plan, pairs, data)
        check_code(record, plan, allow_edits)
        label(record, experiment, tags)
        if earlier:
            inherit(record, earlier, pairs, data, bool(confirm_seeds))
        trials = trials or default_trials(record.history.plan, record.history.inherited or 0)
        budget = Budget(trials, confirm_seeds, began + (time_budget or math.inf), compile)
        if not backbone_path(folder).exists() and (weights := backbone_weights(data)):
            write_whole(backbone_path(folder), weights)
        display = Display(record.history, budget.trials, confirm_seeds, progress)
        _introduce(display, record.history, budget, earlier)
        with tracked(folder, configured_server(tracking_uri), display.warn) as follow:
            run_session(record, pairs, data, measure, budget, hardware, display, signals, follow, sampler)
            follow()
            from pairsmith.search.results.publishing import publish  # matplotlib is not needed before

            result = Result(folder, parts=[part for pair in pairs for part in pair.parts()])
            publish(record.history, folder, result, display.warn, data)
    display.say(
        f"Done in {duration(time.monotonic() - began)}. `pairsmith show {quote(str(folder))}` prints the result."
    )
    return result

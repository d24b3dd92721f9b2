"""The options of `pairsmith run`, besides the data's. Each field is a flag and a key of the options file."""

from dataclasses import dataclass

from pairsmith.core._utils.options import option


@dataclass
class SpaceOptions:
    """Keywords of `Space`."""

    preset: str | None = option("A ready-made space; see `pairsmith list`.")
    tasks: str | list[str] | dict[str, str] | None = option("Tasks to try. Each may be LABEL=NAME(KEY=VALUE).", "A,B")
    constraints: str | list[str | list[str] | None] | dict[str, str | list[str] | None] | None = option(
        "Constraints to try, written like tasks; + sums them.", "A,B+C"
    )


@dataclass
class TuneOptions:
    """Keywords of `tune`, which has the defaults."""

    out: str | None = option("The search folder. Default: runs/<data's name>.", "DIR")
    start_from: str | None = option("An earlier search, whose trials are kept where they fit this one.", "DIR")
    trials: int | None = option("Trials in all; raise it to extend a search.", "N")
    steps: int | None = option("Each trial's step budget. Default: what the parts need.", "N")
    confirm_seeds: int | None = option("Fresh seeds for the winner and its close rivals. Default: 5.", "N")
    seed: int | None = option("The search's seed. Default: 0.", "N")
    allocation: str | None = option("joint finds the winner soonest; equal is fair.", "joint|equal")
    metric: str | None = option(
        "What to maximise on validation data. Default: mcc; stability without factors or labels."
    )
    protocol: str | None = option("Also give test scores as published tables do, such as disentanglement-lib.")
    time_budget: float | None = option("Stop searching after this long, and retrain the best.", "SECONDS")
    prune: bool | None = option("Stop trials that fall behind or level off (the default), or run all to their end.")
    allow_edits: bool | None = option("Resume although your own parts or metric were edited.")
    backend: str | None = option("Run trials on Ray (the default), or in this process.", "ray|local")
    device: str | None = option(
        "Where to train. By default a search times both, and takes the faster.", "auto|cpu|cuda"
    )
    compile: str | None = option("On a GPU, replay steps as a CUDA graph; auto does where it can.", "auto|on|off")
    workers: int | None = option("The most trials to run at once. Default: one per CPU.", "N")
    trials_per_gpu: int | None = option("Trials that share a GPU. Default: up to 4.", "N")
    address: str | None = option("A Ray cluster to join. Default: RAY_ADDRESS.", "HOST:PORT")
    tracking_uri: str | None = option("An MLflow server to log to as well. Default: MLFLOW_TRACKING_URI.", "URI")
    experiment: str | None = option("The MLflow experiment. Default: pairsmith.")

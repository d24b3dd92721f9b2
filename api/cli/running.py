"""The commands that train."""

from pathlib import Path
from typing import Annotated

import typer

import pairsmith as ps
from pairsmith.cli import options as o
from pairsmith.core._utils.errors import printable

TUNE_OPTIONS = (
    *("trials", "steps", "confirm_seeds", "seed", "allocation", "metric", "time_budget"),
    *("device", "workers", "trials_per_gpu", "address", "tracking_uri"),
)


def run(
    data: Annotated[str | None, typer.Argument(help=f"{o.DATA_HELP} Default: sim:multiview.")] = None,
    out: Annotated[str | None, o.text("The search folder. Default: runs/<data's name>.", "DIR")] = None,
    config: Annotated[str | None, o.text("A TOML, YAML or JSON file of these options; flags win.", "FILE")] = None,
    preset: Annotated[str | None, o.text("A ready-made space; see `pairsmith list`.")] = None,
    tasks: Annotated[str | None, o.text("Tasks to try.", "A,B")] = None,
    constraints: Annotated[str | None, o.text("Constraints to try; + sums them.", "A,B+C")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Pin a parameter (kl.weight=0.1) or give its range ('masked.ratio=uniform(0.1,0.8)'). Repeatable.",
        ),
    ] = None,
    trials: Annotated[int | None, o.text("Trials in all; raise it to extend a search.", "N")] = None,
    steps: Annotated[int | None, o.text("Each trial's step budget. Default: what the parts need.", "N")] = None,
    confirm_seeds: Annotated[int | None, o.text("Fresh seeds per finalist; 0 skips them. Default: 5.", "N")] = None,
    seed: Annotated[int | None, o.text("The search's seed. Default: 0.", "N")] = None,
    allocation: Annotated[str | None, o.text("joint finds the winner soonest; equal is fair.", "joint|equal")] = None,
    metric: Annotated[str | None, o.text("What to maximise on validation data. Default: mcc.")] = None,
    time_budget: Annotated[float | None, o.text("Stop searching after this long, and confirm.", "SECONDS")] = None,
    observations: o.Observations = None,
    factors: o.Factors = None,
    label: o.Label = None,
    domain: o.Domain = None,
    id: o.Id = None,
    view: o.View = None,
    time: o.Time = None,
    layout: o.Layout = None,
    score: o.Score = None,
    images: o.Images = None,
    window: o.Window = None,
    subset: o.Subset = None,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    image_size: o.ImageSize = None,
    device: o.Device = None,
    workers: Annotated[int | None, o.text("The most trials to run at once. Default: one per CPU.", "N")] = None,
    trials_per_gpu: Annotated[int | None, o.text("Trials that share a GPU. Default: up to 4.", "N")] = None,
    address: Annotated[str | None, o.text("A Ray cluster to join. Default: RAY_ADDRESS.", "HOST:PORT")] = None,
    tracking_uri: o.Server = None,
) -> None:
    """Search for the best pair, or continue a search."""
    flags = {name: value for name, value in locals().items() if value is not None}
    from pairsmith.core.datasets.reading import DEFAULT_DATA
    from pairsmith.spaces.notation import parse_assignments
    from pairsmith.spaces.search_file import read_search_file

    stored = read_search_file(config) if config else {}
    chosen = stored | flags
    params = stored.get("set", {}) | parse_assignments(settings or [])
    space = ps.Space(params=params, **o.given(chosen, ("tasks", "constraints", "preset")))
    loaded = ps.read_data(chosen.get("data", DEFAULT_DATA), **o.given(chosen, o.COLUMN_OPTIONS))

    from pairsmith.search.results.wording import next_steps
    from pairsmith.search.tune import default_folder

    folder = Path(chosen.get("out") or default_folder(loaded))
    result = ps.tune(loaded, space, out=folder, **o.given(chosen, TUNE_OPTIONS))
    typer.echo(f"\n{result.table()}\n\n{next_steps(folder)}")


def train(
    config: Annotated[str, typer.Argument(help="A config file, or an export folder.", show_default=False)],
    out: Annotated[str, o.text("The export folder to write.", "DIR")],
    data: Annotated[str | None, typer.Argument(help=f"{o.DATA_HELP} Default: the config's own.")] = None,
    observations: o.Observations = None,
    factors: o.Factors = None,
    label: o.Label = None,
    domain: o.Domain = None,
    id: o.Id = None,
    view: o.View = None,
    time: o.Time = None,
    layout: o.Layout = None,
    score: o.Score = None,
    images: o.Images = None,
    window: o.Window = None,
    subset: o.Subset = None,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    image_size: o.ImageSize = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Train one config, without Ray, and write an export folder."""
    columns = o.given(locals(), o.COLUMN_OPTIONS)
    from pairsmith.core.data.cautions import data_cautions
    from pairsmith.trials.representation import read_config
    from pairsmith.trials.training import data_for

    stored = read_config(config)
    loaded = data_for(stored, data, columns)
    for caution in data_cautions(loaded):
        typer.echo(f"Warning: {printable(caution)}", err=True)
    trained = ps.train(stored, loaded, out=out, device=device or "auto", overwrite=overwrite)
    scores = trained.config.scores
    typer.echo(f"Trained {stored.label} for {stored.last_step:,} steps, with seed {stored.seed}.")
    if scores:
        typer.echo(
            f"Validation {trained.config.metric} {scores['validation']:.4f}; "
            f"test MCC {scores['test']['mcc']:.4f}, test R² {scores['test']['r2']:.4f} (strict protocol)."
        )
    typer.echo(f"The export is in {out}.")

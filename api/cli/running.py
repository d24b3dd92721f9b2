"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pairsmith as ps
from pairsmith.cli import options as o
from pairsmith.core._utils.errors import printable
from pairsmith.core._utils.options import given
from pairsmith.core.data.source import Source
from pairsmith.spaces.options import SpaceOptions, TuneOptions


@o.with_flags(SpaceOptions, TuneOptions, Source)
def run(
    data: Annotated[str | None, typer.Argument(help=f"{o.DATA_HELP} Default: sim:multiview.")] = None,
    config: Annotated[str | None, o.text("A TOML, YAML or JSON file of these options; flags win.", "FILE")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Pin a parameter (kl.weight=0.1) or give its range ('masked.ratio=uniform(0.1,0.8)'). Repeatable.",
        ),
    ] = None,
    tag: Annotated[list[str] | None, o.text("A tag for the search's MLflow runs. Repeatable.", "KEY=VALUE")] = None,
    **flags: Any,
) -> None:
    """Search for the best pair, or continue a search."""
    from pairsmith.core._utils.devices import features_on
    from pairsmith.core.datasets.reading import DEFAULT_DATA
    from pairsmith.spaces.notation import parse_assignments
    from pairsmith.spaces.search_file import read_search_file

    stored = read_search_file(config) if config else {}
    chosen = stored | {name: value for name, value in (flags | {"data": data}).items() if value is not None}
    params = stored.get("set", {}) | parse_assignments(settings or [])
    space = ps.Space(params=params, **given(chosen, SpaceOptions))
    with features_on(chosen.get("device", "auto")):
        loaded = ps.read_data(chosen.get("data", DEFAULT_DATA), **given(chosen, Source))

    from pairsmith.search.results.wording import next_steps
    from pairsmith.search.tracking.labels import checked_tags
    from pairsmith.search.tune import default_folder

    chosen["out"] = folder = Path(chosen.get("out") or default_folder(loaded))
    options = given(chosen, TuneOptions)
    if tags := stored.get("tags", {}) | checked_tags(tag):
        options["tags"] = tags
    result = ps.tune(loaded, space, **options)
    typer.echo(f"\n{result.table()}\n\n{next_steps(folder)}")


@o.with_flags(TuneOptions, only=("backend", "device", "workers", "address"))
def sweep(
    folder: o.Folder,
    param: Annotated[str, typer.Argument(help="A parameter, such as kl.weight.", show_default=False)],
    values: Annotated[str | None, o.text("Default: the best value, and five across the range.", "A,B")] = None,
    seeds: Annotated[int, o.text("Fresh seeds for each value. Default: 3.", "N")] = 3,
    pair: Annotated[str | None, o.text("Sweep this pair, not the winner.", "TASK:CONSTRAINT")] = None,
    data: Annotated[str | None, o.text("Where the search's data is now, if it has moved.", "PATH")] = None,
    format: o.Format = "table",
    **flags: Any,
) -> None:
    """Vary one parameter around a pair's best config, on the search's backend."""
    from pairsmith.spaces.notation import parse_setting

    listed: Any = None if values is None else [parse_setting(param, each) for each in values.split(",")]
    result = ps.Result(folder, data=data)
    result.table(format, "sweeps")  # An unknown format is refused before the work.
    result.sweep(param, listed, seeds, None if pair is None else pair.partition(":")[::2], **flags)
    typer.echo(result.table(format, "sweeps"))


@o.with_flags(Source)
@o.with_flags(TuneOptions, only=("device", "compile"))
def train(
    config: Annotated[str, typer.Argument(help="A config file, or an export folder.", show_default=False)],
    out: Annotated[str, o.text("The export folder to write.", "DIR")],
    data: Annotated[str | None, typer.Argument(help=f"{o.DATA_HELP} Default: the config's own.")] = None,
    overwrite: o.Overwrite = False,
    **flags: Any,
) -> None:
    """Train one config, without Ray, and write an export folder."""
    from pairsmith.core._utils.devices import features_on
    from pairsmith.core.data.warnings import data_warnings
    from pairsmith.core.metrics.scores import described, mcc, r2
    from pairsmith.trials.export.folder import read_config
    from pairsmith.trials.rereading import data_for

    stored, device = read_config(config), flags["device"] or "auto"
    with features_on(device):
        loaded = data_for(stored, data, given(flags, Source))
    for warning in data_warnings(loaded):
        typer.echo(f"Warning: {printable(warning)}", err=True)
    trained = ps.train(stored, loaded, out=out, device=device, overwrite=overwrite, compile=flags["compile"] or "auto")
    scores = trained.config.scores
    typer.echo(f"Trained {stored.label} for {stored.last_step:,} steps, with seed {stored.seed}.")
    if scores:
        shown = dict.fromkeys(
            each for each in (described(trained.config.metric), mcc, r2) if each.key in scores["test"]
        )
        tests = ", ".join(f"test {each.title} {scores['test'][each.key]:.4f}" for each in shown)
        validation = (
            "" if scores["validation"] is None else f"Validation {trained.config.metric} {scores['validation']:.4f}; "
        )
        typer.echo(printable(f"{validation}{tests} (strict protocol)."))
    typer.echo(f"The export is in {out}.")

"""The commands that look at data, searches and parts."""

import json
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import typer

import pairsmith as ps
from pairsmith.cli import options as o
from pairsmith.core._utils.errors import printable
from pairsmith.core._utils.options import given
from pairsmith.core.data.source import Source
from pairsmith.spaces.options import TuneOptions


@o.with_flags(Source)
def inspect(
    data: Annotated[str, typer.Argument(help=o.DATA_HELP, show_default=False)],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Show what is read from DATA, with warnings about it."""
    from pairsmith.core.data.inspection import describe, description_text

    description = describe(ps.read_data(data, **flags))
    typer.echo(json.dumps(description, indent=2) if as_json else description_text(description))


def show(
    folder: o.Folder,
    format: o.Format = "table",
    of: Annotated[str, o.text("Default: pairs.", "pairs|effects|sweeps|settings|codes|graph|scores")] = "pairs",
) -> None:
    """Print a search's result, finished or not, or its answer to one question."""
    typer.echo(ps.Result(folder).table(format, of))


@o.with_flags(Source)
def score(
    folder: o.Folder,
    data: Annotated[str, typer.Argument(help="The search's features, with factors.", show_default=False)],
    format: o.Format = "table",
    **flags: Any,
) -> None:
    """Score a search's pairs and baselines against factors that were measured since."""
    result = ps.Result(folder)
    result.table(format, "scores")  # An unknown format is refused before the work.
    result.score(data, **given(flags, Source))
    typer.echo(result.table(format, "scores"))


def compare(
    folders: o.Folders,
    format: o.Format = "table",
    figure: Annotated[str | None, o.text("Draw it too, into a .pdf, .svg or .png file.", "FILE")] = None,
    name: Annotated[list[str] | None, o.text("A column's name. Give one for each DIR, in order.")] = None,
    label: Annotated[
        list[str] | None, o.text("What to call a pair (masked:kl), task or constraint. Repeatable.", "NAME=TEXT")
    ] = None,
) -> None:
    """Print several searches as one table: pairs down, data sets across."""
    if name and not len(name) == len({*name}) == len(folders):
        raise ps.InputError(f"Give a different --name for each of the {len(folders)} folders, or none.")
    labels = {}
    for text in label or []:
        # A name may hold settings, as in kl(weight=0.1).
        signs = [at for at, char in enumerate(text) if char == "=" and text[:at].count("(") == text[:at].count(")")]
        if not signs:
            raise ps.InputError(f"--label takes NAME=TEXT, as in masked:kl=MAE, not '{text}'.")
        labels[text[: signs[0]]] = text[signs[0] + 1 :]
    comparison = ps.compare(dict(zip(name, folders, strict=True)) if name else folders, labels=labels)
    table = comparison.table(format)
    if figure:
        typer.echo(f"Wrote {comparison.figure(figure)}.", err=True)
    typer.echo(table)


def export(
    folder: o.Folder,
    to: Annotated[str, o.text("The export folder to write.", "DIR")],
    pair: Annotated[str | None, o.text("Export this pair, not the best.", "TASK:CONSTRAINT")] = None,
    top: Annotated[int | None, o.text("Export the best K pairs, each to a folder inside --to.", "K")] = None,
    baseline: Annotated[str | None, o.text("Export this baseline, such as pca or fastica.")] = None,
    overwrite: o.Overwrite = False,
    onnx: Annotated[bool, typer.Option("--onnx", help="Add encoder.onnx. This needs the extra onnx.")] = False,
) -> None:
    """Write the best model's config, weights and a torch-only encoder."""
    result = ps.Result(folder)
    if sum(each is not None for each in (pair, top, baseline)) > 1:
        raise ps.InputError("Give one of --pair, --top and --baseline.")
    if top is not None:
        exports = list(zip(result.pairs, result.export_top(top, to, overwrite=overwrite, onnx=onnx), strict=False))
    else:
        if baseline is not None:
            chosen = result.baseline(baseline)
        else:
            chosen = result.best if pair is None else result.pair(*pair.partition(":")[::2])
        exports = [(chosen, chosen.export(to, overwrite=overwrite, onnx=onnx))]
    for chosen, path in exports:
        what = printable(f"{chosen.config and chosen.config.label} ({chosen.status})")
        typer.echo(f"Exported {what} to {path}. Its README shows how to use it.")


@o.with_flags(Source, only=("images", "id", "view", "time", "header", "sheet", "transpose", "domain", "encoding"))
def encode(
    export: Annotated[str, typer.Argument(help="An export folder.", show_default=False)],
    data: Annotated[str, typer.Argument(help=f"{o.DATA_HELP} It needs no factors.", show_default=False)],
    to: Annotated[str, o.text("A .npy, .npz, .csv, .parquet or .h5ad file.", "FILE")],
    observations: Annotated[str | None, o.text("Columns or keys to encode. Default: those of training.", "A,B")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that is already there.")] = False,
    **flags: Any,
) -> None:
    """Write an exported model's codes for DATA, in the order of its rows."""
    flags = given(flags | {"observations": observations}, Source)
    from pairsmith.trials.export.code_files import write_codes

    notes: list[str] = []
    shape = write_codes(ps.load(export), data, Path(to).expanduser(), flags, overwrite, notes)
    for note in notes:
        typer.echo(f"Warning: {printable(note)}", err=True)
    typer.echo(f"Wrote codes {list(shape)} to {to}.")


def report(
    folder: o.Folder, to: Annotated[str | None, o.text("Default: report.html in the search folder.", "FILE")] = None
) -> None:
    """Write a search's report, finished or not, as one HTML file."""
    typer.echo(f"Open {ps.Result(folder).report(to).resolve().as_uri()}")


def ui(
    folders: o.Folders,
    port: Annotated[int | None, o.text("Default: 5000, or a free one.", "N")] = None,
) -> None:
    """Open a search, or several side by side, in the MLflow UI on loopback."""
    from pairsmith.search.state.folder import search_folder
    from pairsmith.search.tracking.ui import serve

    found = [search_folder(folder) for folder in folders]
    typer.echo("Starting MLflow...", err=True)
    serve(
        found,
        port,
        lambda pairs, trials: typer.echo(f"Open {pairs}\nTrials: {trials}\nCtrl-C stops it."),
        lambda text: typer.echo(text, err=True),
    )


@o.with_flags(TuneOptions, only=("tracking_uri", "experiment"))
def sync(folder: o.Folder, **flags: Any) -> None:
    """Fill in what MLflow missed, or copy a search to a server."""
    from pairsmith.search.tracking import process

    for destination in process.sync(folder, flags["tracking_uri"], flags["experiment"]):
        typer.echo(f"{destination} is up to date.")


def scene(
    name: Annotated[str, typer.Argument(metavar="slope|arm", help="Images of a slope, or video of a robot arm.")],
    to: Annotated[str, o.text("The folder to write.", "DIR")],
    count: Annotated[int | None, o.text("Scenes or episodes. Default: 2000 of the slope, 200 of the arm.", "N")] = None,
    size: Annotated[int, o.text("The side of an image, in pixels. Default: 64.", "N")] = 64,
    seed: Annotated[int, o.text("Default: 0.", "N")] = 0,
    layout: Annotated[
        str | None, o.text("The slope as parquet shards (default), or CSV and PNG.", "hub|exported")
    ] = None,
    cameras: Annotated[int | None, o.text("The arm's cameras, front view first. Default: 5.", "N")] = None,
) -> None:
    """Render a small stand-in for a CausalVerse scene."""
    from pairsmith.core.datasets.scenes.writing import write_scene

    write_scene(name, Path(to).expanduser(), count=count, size=size, seed=seed, layout=layout, cameras=cameras)
    typer.echo(f"Wrote the {name} scene. Next: pairsmith run {quote(to)} --backbone none")


def list_names(as_json: o.Json = False) -> None:
    """List the tasks, constraints, presets, metrics and data sets."""
    from pairsmith.spaces.listing import everything, listing_text

    typer.echo(json.dumps(everything(), indent=2) if as_json else listing_text(everything()))

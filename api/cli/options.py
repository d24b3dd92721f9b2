"""Options that several commands share."""

from typing import Annotated, Any

import typer


def text(help: str, metavar: str = "NAME") -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


DATA_HELP = "A .csv, .parquet, .npz or .npy file, a folder of them or of images or video, or a built-in name."
Observations = Annotated[str | None, text("Columns or keys that the model sees. Default: all others.", "A,B")]
Factors = Annotated[str | None, text("Columns or keys of the true factors.", "A,B")]
Label = Annotated[str | None, text("Classes or values for the target task.", "A,B")]
Domain = Annotated[str | None, text("Each row's domain; @file makes each file of a folder one.")]
Id = Annotated[str | None, text("In long data, the sample that a row belongs to.")]
View = Annotated[str | None, text("In long data, each row's view. For Robotics video, the cameras to read.")]
Time = Annotated[str | None, text("In long data, each row's time step.")]
Layout = Annotated[str | None, text("What the slots of an array are, if it does not say.", "views|time")]
Score = Annotated[str | None, text("Score only these factors.", "A,B")]
Images = Annotated[str | None, text("The column or key of images or their paths. Default: the one there is.")]
Window = Annotated[int | None, text("Cut recordings into windows of this many steps.", "N")]
Subset = Annotated[int | None, text("Keep this many samples, drawn at random.", "N")]
Backbone = Annotated[str | None, text("For images: a timm model, or vae. Default: resnet18.")]
Weights = Annotated[str | None, text("The backbone's weights. Default: the pretrained ones.", "PATH")]
ImageSize = Annotated[int | None, text("Scale images to this side. Default: the backbone's, at most their own.", "N")]
Device = Annotated[str | None, text("Where to train. Default: a GPU if there is one.", "auto|cpu|cuda")]
Server = Annotated[str | None, text("An MLflow server to log to as well. Default: MLFLOW_TRACKING_URI.", "URI")]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A search folder.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an export that is already there.")]

COLUMN_OPTIONS = (
    *("observations", "factors", "label", "domain", "id", "view", "time", "layout", "score"),
    *("images", "window", "subset", "backbone", "weights", "image_size"),
)


def given(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}

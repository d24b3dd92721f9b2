"""Where data came from, in enough detail to read it again."""

import os
from collections import Counter
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from pairsmith.core._utils.errors import InputError, guess
from pairsmith.core._utils.files import existing
from pairsmith.core._utils.options import Names, names_option, option, options_of, split_names

DOMAIN_PER_FILE = "@file"
NO_BACKBONE = "none"
#: The options that say how a file is laid out, which only some formats have a use for.
LAYOUT_OPTIONS = ("header", "sheet", "transpose", "encoding")


@dataclass(frozen=True)
class Source:
    """A path or built-in name, and the options that it is read with.

    Each option is a flag, a key of the options file and a keyword of `read_data`.
    """

    location: str
    observations: tuple[str, ...] = names_option(
        "Columns or keys that the model sees, also as gene_* or first:last. Default: the measured ones."
    )
    factors: tuple[str, ...] = names_option("Columns or keys of the true factors.")
    label: tuple[str, ...] = names_option("Classes or values for the target task.")
    domain: str | None = option("Each row's domain; @file makes each file of a folder one.")
    id: str | None = option("In long data, the sample or recording that a row belongs to.")
    view: str | None = option("In long data, each row's view. For Robotics video, the cameras to read.")
    time: str | None = option("In long data, each row's time step.")
    layout: str | None = option("What the slots of an array are, if it does not say.", "views|time")
    score: tuple[str, ...] = names_option("Score only these factors.")
    images: str | None = option("The column or key of images or their paths. Default: the one there is.")
    window: int | None = option("Cut recordings into windows of this many steps.", "N")
    subset: int | None = option("Keep this many samples, drawn at random.", "N")
    backbone: str | None = option("What turns images into features: a timm model, vae, or none. Default: resnet18.")
    weights: str | None = option("The file of the backbone's weights. Default: the pretrained ones.", "PATH")
    pooling: str | None = option("grid, the default, keeps where things are in an image; mean does not.", "grid|mean")
    image_size: int | None = option("Scale images to this side. Default: the backbone's, at most their own.", "N")
    group: str | None = option(
        "Rows that share a split: a column, @file, or '' for none. Default: a column of subjects, sessions or trials."
    )
    split: str | None = option("Your own split: the column or key that says train, validation or test, or @file.")
    stratify: tuple[str, ...] = names_option("Columns whose every value keeps its share in each split.")
    periodic: tuple[str, ...] = names_option(
        "Factors that wrap around, each with its period: yaw=360.", "A=PERIOD,B=PERIOD", Names | dict[str | int, float]
    )
    categorical: tuple[str, ...] = names_option("Factors whose numbers only name categories.")
    header: int | None = option("How many rows name a table's columns; 0 for none. Default: 1.", "N")
    sheet: str | None = option("The sheet of a workbook. Default: the first.")
    transpose: bool | None = option("The file has a column for each sample, as genes by cells.")
    views: tuple[str, ...] = names_option("Views with different features: a key, pattern or range for each.")
    encoding: str | None = option("A text table's encoding, such as cp1252. Default: UTF-8.")
    #: How images are resized, where a stored model fixes that. It is no option: by default the backbone decides.
    interpolation: str | None = None

    @classmethod
    def of(cls, location: str, **options: Any) -> "Source":
        """Return the source for options as a user gives them."""
        unset, known = cls(location), [each.name for each in options_of(cls)]
        for name in options.keys() - {*known, "interpolation"}:
            raise TypeError(f"There is no data option '{name}'.{guess(name, known)}")
        options |= {name: split_names(value) for name, value in options.items() if getattr(unset, name) == ()}
        for name, least in (("window", 2), ("subset", 1), ("header", 0)):
            if (count := options.get(name)) is not None and not (isinstance(count, Integral) and int(count) >= least):
                raise InputError(f"--{name} must be a whole number of at least {least}, not {count!r}.")
            options[name] = None if count is None else int(count)
        # A data frame's columns may be called by numbers.
        for name in (each.name for each in options_of(cls) if each.accepts == str | None and each.metavar == "NAME"):
            if isinstance(options.get(name), Integral):
                options[name] = str(options[name])
            elif not isinstance(options.get(name), str | None):
                raise InputError(f"{name} must be one name, not {type(options[name]).__name__}.")
        if encoding := options.get("encoding"):
            try:
                "a".encode(encoding)
            except (LookupError, ValueError):
                raise InputError(f"There is no encoding '{encoding}'. Give one such as utf-8 or cp1252.") from None
        if (weights := options.get("weights")) is not None:
            if not isinstance(weights, str | os.PathLike):
                raise InputError(
                    f"weights must be a file's path, not {type(weights).__name__}, so that a config can name it. "
                    "Save the state_dict with torch.save, and give that path."
                )
            options["weights"] = str(existing(os.fspath(weights), "weights file").resolve())
        return cls(location, **options)

    @property
    def keys(self) -> list[str]:
        """The columns whose cells may be names, and not quantities."""
        single = (self.domain, self.id, self.view, self.time, self.group, self.split)
        return [*filter(None, single), *self.label, *self.stratify, *self.categorical]

    def check_roles(self) -> None:
        """Refuse columns whose roles cannot go together."""
        for name in {*self.observations, *self.views} & {*self.factors}:
            raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
        for name, count in (Counter(self.observations + self.views) | Counter(self.factors)).items():
            if count > 1:
                raise InputError(f"'{name}' is named twice. Name each column once.")
        if self.images and self.observations:
            raise InputError("Give --images or --observations, not both: the model sees one or the other.")
        if self.view and (self.time or self.window):
            raise InputError("Give --view or --time and --window, not both: a slot is either a view or a time step.")
        if self.view and not self.id:
            raise InputError("Views need --id, to say which rows belong to one sample.")

    def refuse(self, data: str, *options: str) -> None:
        for name in options:
            if getattr(self, name) or (name == "header" and self.header == 0):
                raise InputError(f"{data} has no use for --{name.replace('_', '-')}. Leave it out.")


@dataclass(frozen=True)
class BackboneCard:
    """Everything about a backbone but its weights. Images are scaled to `size`², then by `mean` and `sd`.

    The backbone "none" gives the result as it is.
    """

    name: str
    size: int
    mean: tuple[float, ...]
    sd: tuple[float, ...]
    #: The shape of one image's features.
    output: tuple[int, ...] = ()
    #: A hash of the weights and the preprocessing. Grid pooling adds a suffix.
    fingerprint: str = ""
    #: A VAE's architecture.
    config: dict[str, Any] = field(default_factory=dict)
    #: The pixel value that meant white in the data, where that is known.
    white: int | None = None
    interpolation: str = "bilinear"
    #: "grid" or "mean" for a timm model, and None for other backbones.
    pooling: str | None = None

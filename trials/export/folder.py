"""Writing an export folder."""

import io
import re
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import remove_drafts, visible_entries, write_whole
from pairsmith.core.metrics.scores import described, mcc
from pairsmith.core.model.model import Model
from pairsmith.core.vision.backbone import Backbone
from pairsmith.spaces.stored import StoredConfig

CONFIG, WEIGHTS, ENCODER, README = "config.json", "weights.safetensors", "encoder.pt2", "README.md"
BACKBONE, IMAGE_ENCODER = "backbone.safetensors", "image_encoder.pt2"
FILES = (CONFIG, WEIGHTS, ENCODER, README, BACKBONE, IMAGE_ENCODER)
VIEW_ENCODER = re.compile(r"view\d+\.pt2")


def occupied(folder: Path) -> bool:
    """Whether `folder` holds an export. A folder that holds anything else is refused."""
    entries = visible_entries(folder, "folder")
    foreign = [name for name in entries if name not in FILES and not VIEW_ENCODER.fullmatch(name)]
    # The weights are written first, so even an interrupted export has them.
    if entries and (WEIGHTS not in entries or foreign):
        raise InputError(f"'{folder}' already holds other files ({listing(entries, 3)}). Choose a new folder.")
    return bool(entries)


def refusal(folder: Path) -> InputError:
    return InputError(
        f"'{folder}' already holds another export. Choose a new folder, or replace it with --overwrite "
        "(overwrite=True in Python)."
    )


def _holds(folder: Path, config: StoredConfig, weights: bytes) -> bool:
    """Whether `folder` holds this very export, or the start of it, in any version of the format."""
    if (folder / WEIGHTS).read_bytes() != weights:
        return False
    if not (folder / CONFIG).exists():
        return True
    try:
        found = StoredConfig.model_validate_json((folder / CONFIG).read_bytes())
    except ValidationError:
        return False
    return found.model_dump_json(exclude={"format_version"}) == config.model_dump_json(exclude={"format_version"})


def write(
    folder: Path, config: StoredConfig, weights: bytes, model: Model, backbone: Backbone | None, overwrite: bool
) -> Path:
    document = config.model_dump_json(indent=2).encode() + b"\n"
    if occupied(folder) and not overwrite and not _holds(folder, config, weights):
        raise refusal(folder)
    files = {
        WEIGHTS: weights,
        ENCODER: program(model),
        README: (_readme(config, model) + (_about_images(backbone, model) if backbone else "")).encode(),
    }
    if backbone:
        files[IMAGE_ENCODER] = image_program(model, backbone)
    if backbone and not model.shape.pixels:
        files[BACKBONE] = backbone.weights()
    for view, width in enumerate(model.shape.views):
        files[f"view{view}.pt2"] = _exported(_OneView(model, view), torch.zeros(2, width), {0: Dim("rows")})
    views = (each.name for each in folder.glob("view*.pt2") if VIEW_ENCODER.fullmatch(each.name))
    # Without its config a folder does not open, so old and new files never load together.
    for name in (CONFIG, *({*FILES, *views} - files.keys())):
        (folder / name).unlink(missing_ok=True)
    remove_drafts(folder)
    for name, content in (files | {CONFIG: document}).items():
        write_whole(folder / name, content)
    return folder


class _OneView(nn.Module):
    """The model, for the features of one view alone."""

    def __init__(self, model: Model, view: int) -> None:
        super().__init__()
        widths = model.shape.views
        self.model, self._around = model, (sum(widths[:view]), sum(widths[view + 1 :]))
        self.register_buffer("flags", torch.eye(len(widths))[view].clone())

    def forward(self, x: Tensor) -> Tensor:
        return self.model(torch.cat([F.pad(x, self._around), self.get_buffer("flags").expand(x.shape[0], -1)], dim=1))


def _exported(module: nn.Module, example: Tensor, sizes: dict[int, Any]) -> bytes:
    exported = torch.export.export(module.eval(), (example,), dynamic_shapes=(sizes,))
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)  # holds this machine's paths
    file = io.BytesIO()
    torch.export.save(exported, file)
    return file.getvalue()


def program(model: Model) -> bytes:
    return _exported(model, torch.zeros(2, model.shape.features, device=model.device), {0: Dim("rows")})


def image_program(model: Model, backbone: Backbone) -> bytes:
    sizes = dict.fromkeys((0, 2, 3), Dim.DYNAMIC)
    return _exported(nn.Sequential(backbone, model), torch.zeros(2, len(backbone.card.mean), 40, 48), sizes)


def _scores(config: StoredConfig) -> str:
    scores = config.scores
    if "test" not in scores:
        if "validation" not in scores:
            return "The data had no factors, so this model has no scores."
        return (
            f"This model was not confirmed. Its validation {config.metric}, {scores['validation']:.3f}, is the "
            "best of a search and so too high; do not report it."
        )
    shown = [each for each in (described(config.metric), mcc) if each.key in scores["test"]]
    both = " and ".join(dict.fromkeys(f"its test {each.title} is {scores['test'][each.key]:.3f}" for each in shown))
    text = f"By the strict protocol, {both}." + " The data had no factors, so it has no MCC." * (mcc not in shown)
    if scores.get("supervised"):
        text += " It is supervised: it trained on something that it is also scored on."
    if spare := config.params.get("model.spare"):
        text += f" It has {spare} dimensions more than it gives, and validation data picked the ones to keep."
    confirmation = scores.get("confirmation", {})
    if (mean := confirmation.get("test_metric", confirmation.get("test_mcc"))) is not None:
        text += (
            f" Its seed was the best of {confirmation['seeds']} on validation data. For the config, report "
            f"the mean over those seeds: {mean:.3f}."
        )
    return text


def _readme(config: StoredConfig, model: Model) -> str:
    columns = f" in the order of `data.features` in `{CONFIG}`" if config.data else ""
    if model.shape.frame or (config.data and config.data.backbone):
        columns = f": flattened frames {list(model.shape.frame)}" if model.shape.frame else ": the backbone's features"
    return (
        f"""# {config.label}

An encoder made with pairsmith. {_scores(config)}

It takes raw float32 rows `[n, {model.shape.features}]`{columns}.
It applies its own scaling and readout, and gives codes `[n, {model.shape.latent}]`. With torch alone:

```python
import torch

encoder = torch.export.load("{ENCODER}").module()
codes = encoder(torch.zeros(4, {model.shape.features}))
```

With pairsmith, `pairsmith.load(folder).encode(x)` reads `{WEIGHTS}` and runs no code from this folder.
"""
        + f"`pairsmith train {CONFIG} --out NEW` trains the model again.\n"
        * (not config.baseline and not config.own_loop)
        + f"It was trained in a loop of its maker's own, which `{CONFIG}` does not describe.\n" * config.own_loop
        + _about_views(model)
    )


def _about_views(model: Model) -> str:
    files = "".join(f"- `view{view}.pt2` takes `[n, {width}]`\n" for view, width in enumerate(model.shape.views))
    return f"""
## Views

A row above holds one view, with zeros for the others, and then flags that say which. For a view's own features, use
`encode(x, view=...)`, or these in place of `{ENCODER}`. They are in the order of `data.views` in `{CONFIG}`.

{files}""" * bool(files)


def _about_images(backbone: Backbone, model: Model) -> str:
    channels, (holds, reads) = len(backbone.card.mean), ("the resizing", "")
    if not model.shape.pixels:
        holds, reads = f"the backbone ({backbone.card.name}) and its preprocessing", f", and reads `{BACKBONE}`"
    return f"""
## Images

`{IMAGE_ENCODER}` holds {holds} too. It takes images
`[n, {channels}, height, width]` of any size, as float32 from 0 to 1:

```python
codes = torch.export.load("{IMAGE_ENCODER}").module()(torch.rand(4, {channels}, 120, 160))
```

`pairsmith.load(folder).encode(["new.png"])` takes paths, PIL images and arrays{reads}.
"""

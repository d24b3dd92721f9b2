"""The README of an export folder."""

from pairsmith.core.metrics.scores import described, mcc
from pairsmith.core.model.model import Model
from pairsmith.core.vision.backbone import Backbone
from pairsmith.spaces.stored import StoredConfig
from pairsmith.trials.export.folder import BACKBONE, CONFIG, ENCODER, IMAGE_ENCODER, WEIGHTS


def readme(config: StoredConfig, model: Model, backbone: Backbone | None) -> str:
    sections = [_about_use(config, model)]
    if config.own_loop:
        sections.append(f"It was trained in a loop of its maker's own, which `{CONFIG}` does not describe.\n")
    elif not config.baseline:
        sections.append(f"`pairsmith train {CONFIG} --out NEW` trains the model again.\n")
    if model.shape.missing:
        sections.append("A missing cell is NaN. Where each domain has its own channels, so are those of the others.\n")
    if model.shape.views:
        sections.append(_about_views(model))
    if backbone:
        sections.append(_about_images(backbone, model))
    return "\n".join(sections)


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
    text = f"By the strict protocol, {both}."
    if mcc not in shown:
        text += " The data had no factors, so it has no MCC."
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


def _about_use(config: StoredConfig, model: Model) -> str:
    shape = model.shape
    if shape.frame:
        columns = f": flattened frames {list(shape.frame)}"
    elif config.data and config.data.backbone:
        columns = ": the backbone's features"
    else:
        columns = f" in the order of `data.features` in `{CONFIG}`" if config.data else ""
    return f"""# {config.label}

An encoder made with pairsmith. {_scores(config)}

It takes raw {str(model.scaler.input_type).removeprefix("torch.")} rows `[n, {shape.features}]`{columns}.
It applies its own scaling and readout, and gives codes `[n, {shape.latent}]`. With torch alone:

```python
import torch

encoder = torch.export.load("{ENCODER}").module()
codes = encoder(torch.zeros(4, {shape.features}, dtype={model.scaler.input_type}))
```

Loading a `.pt2` file can run code, so do that only if you trust whoever made this folder.
With pairsmith, `pairsmith.load(folder).encode(x)` reads `{WEIGHTS}` and runs no code from this folder.
"""


def _about_views(model: Model) -> str:
    files = "".join(f"- `view{view}.pt2` takes `[n, {width}]`\n" for view, width in enumerate(model.shape.views))
    return f"""## Views

A row above holds one view, with zeros for the others, and then flags that say which. For a view's own features, use
`encode(x, view=...)`, or these in place of `{ENCODER}`. They are in the order of `data.views` in `{CONFIG}`.

{files}"""


def _about_images(backbone: Backbone, model: Model) -> str:
    channels, (holds, reads) = len(backbone.card.mean), ("the resizing", "")
    if not model.shape.pixels:
        holds, reads = f"the backbone ({backbone.card.name}) and its preprocessing", f", and reads `{BACKBONE}`"
    return f"""## Images

`{IMAGE_ENCODER}` holds {holds} too. It takes images
`[n, {channels}, height, width]` of any size, as float32 from 0 to 1:

```python
codes = torch.export.load("{IMAGE_ENCODER}").module()(torch.rand(4, {channels}, 120, 160))
```

`pairsmith.load(folder).encode(["new.png"])` takes paths, PIL images and arrays{reads}.
"""

"""Writing an export folder."""

import io
from pathlib import Path

import torch

from pairsmith.core.errors import InputError, listing
from pairsmith.core.files import visible_entries, write_whole
from pairsmith.core.model import Model
from pairsmith.spaces.stored import StoredConfig

CONFIG, WEIGHTS, ENCODER, README = "config.json", "weights.safetensors", "encoder.pt2", "README.md"


def occupied(folder: Path) -> bool:
    """Whether `folder` holds an export. A folder that holds anything else is refused."""
    entries = visible_entries(folder, "folder")
    # The weights are written first, so even an interrupted export has them.
    if entries and (WEIGHTS not in entries or not {*entries} <= {CONFIG, WEIGHTS, ENCODER, README}):
        raise InputError(f"'{folder}' already holds other files ({listing(entries, 3)}). Choose a new folder.")
    return bool(entries)


def refusal(folder: Path) -> InputError:
    return InputError(
        f"'{folder}' already holds another export. Choose a new folder, or replace it with --overwrite "
        "(overwrite=True in Python)."
    )


def write(folder: Path, config: StoredConfig, weights: bytes, model: Model, overwrite: bool) -> Path:
    document = config.model_dump_json(indent=2).encode() + b"\n"
    if occupied(folder) and not overwrite:
        kept = {WEIGHTS: weights, CONFIG: document}
        if any((folder / name).exists() and (folder / name).read_bytes() != kept[name] for name in kept):
            raise refusal(folder)
    files = {
        WEIGHTS: weights,
        ENCODER: _program(model),
        README: _readme(config, model).encode(),
        CONFIG: document,
    }
    # Without its config a folder does not open, so old and new files never load together.
    (folder / CONFIG).unlink(missing_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    return folder


def _program(model: Model) -> bytes:
    example = torch.zeros(2, model.shape.features, device=model.centre.device)
    program = torch.export.export(model.eval(), (example,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # holds this machine's paths
    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


def _scores(config: StoredConfig) -> str:
    scores = config.scores
    if "test" not in scores:
        if "validation" not in scores:
            return "The data had no factors, so this model has no scores."
        return (
            f"This model was not confirmed. Its validation {config.metric}, {scores['validation']:.3f}, is the "
            "best of a search and so too high; do not report it."
        )
    text = f"This model's test MCC is {scores['test']['mcc']:.3f} (strict protocol)."
    if scores.get("supervised"):
        text += " It is supervised: it trained on a label or domain that is also a factor."
    if "confirmation" in scores:
        confirmation = scores["confirmation"]
        text += (
            f" Its seed was the best of {confirmation['seeds']} on validation data. For the config, report "
            f"the mean over those seeds: {confirmation['test_mcc']:.3f}."
        )
    return text


def _readme(config: StoredConfig, model: Model) -> str:
    columns = f" in the order of `data.features` in `{CONFIG}`" if config.data else ""
    return f"""# {config.label}

An encoder trained with pairsmith. {_scores(config)}

It takes raw float32 rows `[n, {model.shape.features}]`{columns}.
It scales them itself, and gives codes `[n, {model.shape.latent}]`. With torch alone:

```python
import torch

encoder = torch.export.load("{ENCODER}").module()
codes = encoder(torch.zeros(4, {model.shape.features}))
```

With pairsmith, `pairsmith.load(folder).encode(x)` reads `{WEIGHTS}` and runs no code from this folder.
`pairsmith train {CONFIG} --out NEW` trains the model again.
"""

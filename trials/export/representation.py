"""A trained encoder, and its export folder."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from torch import Tensor

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.text import existing
from pairsmith.core.data import arrays
from pairsmith.core.model.model import Model
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.shape import Shape
from pairsmith.core.vision.backbone import Backbone, restored
from pairsmith.spaces import migration
from pairsmith.spaces.catalog import OwnParts, find
from pairsmith.spaces.documents import checked, read_document, require_version
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.stored import StoredConfig
from pairsmith.trials.export import folder as export
from pairsmith.trials.export.adapter import adapted
from pairsmith.trials.export.decoding import Decoding
from pairsmith.trials.export.inputs import Inputs
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.tensor_files import under, unpack


class Representation:
    """A trained encoder, as `load` and `train` return it.

    Attributes:
        config: The pair, parameters, seed and steps that trained it, with its `scores`.
        module: The torch module, from raw float32 rows `[n, features]` to codes `[n, latent]`.
    """

    def __init__(self, config: StoredConfig, weights: bytes, own: OwnParts = (), backbone: bytes | None = None) -> None:
        (tensors, about), own = unpack(weights), adapted(own)
        try:
            encoder = find(Encoder, config.encoder, own)
        except InputError:
            raise InputError(
                f"This model has its own encoder, '{config.encoder}'. Pass its class, or a module like it, in "
                f"Python with parts=[...], or use an export's {export.ENCODER}, which needs no class."
            ) from None
        with Randomness(0).active():
            self.module = Model(Shape(**about["shape"]), encoder.with_settings(under(encoder.name, config.params)))
        self.module.load_state_dict(under("model", tensors))
        self.module.eval()
        self.config = config.model_copy(update={"device": about["device"]})
        self._weights, self._backbone_weights, self._own = weights, backbone, own

    @cached_property
    def backbone(self) -> Backbone | None:
        """On image data, the frozen module from `[n, channels, height, width]`, 0 to 1, to what `module` takes."""
        card = self.config.data.backbone if self.config.data else None
        if card is None:
            return None
        try:
            return restored(card, self._backbone_weights or b"")
        except (SafetensorError, RuntimeError):
            raise InputError(f"This model's {export.BACKBONE} is missing or damaged. Restore it from a copy.") from None

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.config.data, self.module.shape)

    def encode(self, x: ArrayLike | Sequence[Any], *, view: str | int | None = None) -> np.ndarray:
        """Codes `[..., latent]` for raw observations `[..., features]`, or for images: arrays, paths or PIL images.

        Named columns are matched with those of training, whatever their order, letter case and spacing.
        Where views differ in their features, `view` is the name or number of the one that `x` holds.
        """
        rows, shape = self.inputs.rows(x, view, lambda: self.backbone), self.module.shape
        return encode(self.module, rows.reshape(-1, shape.features)).reshape(*rows.shape[:-1], shape.latent)

    @cached_property
    def _decoding(self) -> Decoding:
        if self.config.baseline:
            raise InputError("A baseline has no decoder, so its codes cannot be decoded.")
        return Decoding(self.config, self.module.shape, self.state_dict(), self._own)

    def decode(self, codes: ArrayLike, *, view: str | int | None = None) -> np.ndarray:
        """What the task's decoder makes of `codes`, as raw observations `[..., features]`.

        That is whatever the task trained it to give, such as the input, the other view or the next step. Dimensions
        that the codes leave out are set to their best linear guess.

        Args:
            codes: `[..., latent]`, as `encode` gives them. On time data, `[samples, steps, latent]` are sequences;
                a lone code is taken to have held still.
            view: Where views differ in their features, the one to give. By default, all side by side.

        Raises:
            InputError: If the task trains no decoder, or the codes have another width.
        """
        decoding, shape, codes = self._decoding, self.module.shape, arrays.numbers("codes", codes)
        if codes.shape[-1:] != (shape.latent,):
            raise InputError(f"This model has {shape.latent} codes, but those given have shape {codes.shape}.")
        if shape.lag and codes.ndim > 2:
            rows = decoding(codes.reshape(-1, *codes.shape[-2:]))
        else:
            rows = decoding(codes.reshape(-1, 1, shape.latent).repeat(shape.lag + 1, axis=1))[:, -1]
        wanted = slice(shape.features - len(shape.views)) if view is None else self.inputs.block(view)[1]
        return rows.reshape(*codes.shape[:-1], shape.features)[..., wanted]

    def state_dict(self) -> dict[str, Tensor]:
        """Copies of all trained tensors by name: the encoder's, the decoder's, the task's and the constraints'."""
        return unpack(self._weights)[0]

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write an export folder. Only another export can be overwritten, and only on request."""
        return export.write(
            Path(folder).expanduser(), self.config, self._weights, self.module, self.backbone, overwrite
        )

    def __repr__(self) -> str:
        shape = self.module.shape
        return f"Representation({self.config.label}, {shape.features} features to {shape.latent} codes)"


def read_config(location: str | os.PathLike[str]) -> StoredConfig:
    """The config of an export folder, or of a config file."""
    path = existing(os.fspath(location), "config file or export folder")
    if path.is_dir():
        if not (path / export.CONFIG).exists():
            raise InputError(f"'{path}' has no {export.CONFIG}. Make an export with `pairsmith export`.")
        path = path / export.CONFIG
    document = read_document(path)
    require_version(document.get("format_version", migration.FORMAT), migration.FORMAT, path)
    if isinstance(document.get("params"), dict):
        document["params"] = parse_settings(document["params"])
    # Checked first, as the migration relies on the document's form.
    checked(StoredConfig, document, path)
    return checked(StoredConfig, migration.config(document), path)


def restore(config: StoredConfig, weights: Path, backbone: Path, own: OwnParts) -> Representation:
    try:
        return Representation(config, weights.read_bytes(), own, backbone.read_bytes() if backbone.exists() else None)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"'{weights}' is missing or damaged ({problem}). Restore it from a copy.") from None


def load(folder: str | os.PathLike[str], *, parts: OwnParts = ()) -> Representation:
    """Open an export. This reads JSON and safetensors only, and runs no code from the folder.

    Args:
        folder: An export folder, or its `config.json`.
        parts: Your own encoder, if the model has one; to decode, also your own task and constraints.

    Returns:
        A `Representation`, with `encode`, `decode`, the torch `module` and the `config`.

    Raises:
        InputError: If the export is missing, damaged or from a later release, or `parts` lacks its encoder.
    """
    path = existing(os.fspath(folder), "export folder")
    home = path if path.is_dir() else path.parent
    return restore(read_config(path), home / export.WEIGHTS, home / export.BACKBONE, parts)

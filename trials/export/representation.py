"""A trained encoder, and its export folder."""

import os
import textwrap
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from torch import Tensor

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import existing
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data import arrays
from pairsmith.core.model.model import Model
from pairsmith.core.parts.base import Encoder
from pairsmith.core.vision.backbone import Backbone, restored
from pairsmith.spaces.catalog import OwnParts, find
from pairsmith.spaces.stored import StoredConfig
from pairsmith.trials.export import programs
from pairsmith.trials.export.adapter import adapted
from pairsmith.trials.export.folder import (
    BACKBONE,
    ENCODER,
    IMAGE_ENCODER,
    KNOWN_ROWS,
    ONNX_ENCODER,
    README,
    WEIGHTS,
    read_config,
    write,
)
from pairsmith.trials.export.inputs import Inputs
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.export.readme import readme
from pairsmith.trials.export.weights import Decoding, module_with_weights, stored_shape
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.tensor_files import under, unpack


class Representation:
    """A trained encoder, as `load` and `train` return it.

    Attributes:
        config: The pair, parameters, seed and steps that trained it, with its `scores`.
        module: The torch module, from raw float32 rows `[n, features]` to codes `[n, latent]`.
    """

    def __init__(
        self,
        config: StoredConfig,
        weights: bytes,
        own: OwnParts = (),
        backbone: bytes | None = None,
        known_rows: KnownRows | None = None,
    ) -> None:
        (tensors, about), own = unpack(weights), adapted(own)
        try:
            encoder = find(Encoder, config.encoder, own)
        except InputError:
            raise InputError(
                f"This model has its own encoder, '{config.encoder}'. Pass its class, or a module like it, in "
                f"Python with parts=[...], or use an export's {ENCODER}, which needs no class."
            ) from None
        shape, settings = stored_shape(about), under(encoder.name, config.params)
        self.module = module_with_weights(
            lambda: Model(shape, encoder.with_settings(settings)), under("model", tensors), own
        ).eval()
        self.config = config.model_copy(update={"device": about["device"]})
        self.known_rows = known_rows
        self._weights, self._backbone_weights, self._own = weights, backbone, own

    @cached_property
    @in_float32()
    def backbone(self) -> Backbone | None:
        """On image data, the frozen module from `[n, channels, height, width]`, 0 to 1, to what `module` takes."""
        card = self.config.data.backbone if self.config.data else None
        if card is None:
            return None
        try:
            return restored(card, self._backbone_weights or b"")
        except (SafetensorError, RuntimeError):
            raise InputError(f"This model's {BACKBONE} is missing or damaged. Restore it from a copy.") from None

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.config.data, self.module.shape)

    @in_float32()
    def encode(
        self, x: ArrayLike | Sequence[Any], *, view: str | int | None = None, domain: str | int | None = None
    ) -> Any:
        """Return codes `[..., latent]` for raw rows `[..., features]`, or for images: arrays, paths or PIL images.

        Named columns are matched with those of training, whatever their order, letter case and spacing.
        Where views or domains differ in their features, `view` or `domain` is the name or number of the one that `x`
        holds. A list of trials of unequal length gives a list, with a code for every step of each.
        A value far outside the training range counts as one at its edge, and a warning says in how many rows.
        """
        if not self.inputs.are_trials(x):
            return self._codes(self.inputs.rows(x, view, lambda: self.backbone, domain))
        trials = [self.inputs.rows(trial, view, domain=domain) for trial in x]  # type: ignore[union-attr]
        lengths = [len(trial) for trial in trials]
        codes = np.split(self._codes(np.concatenate(trials)), np.cumsum(lengths)[:-1])
        return codes if len(set(lengths)) > 1 else np.stack(codes)

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        shape = self.module.shape
        flat = rows.reshape(-1, shape.features)
        if not shape.pixels:
            self._warn_of_range(flat)
        codes = encode(self.module, flat)
        if shape.missing and (empty := self.inputs.are_empty(flat)).any():
            warnings.warn(f"{empty.sum():,} rows hold no observation at all, so their codes are NaN.", stacklevel=4)
            codes[empty] = np.nan
        return codes.reshape(*rows.shape[:-1], shape.latent)

    def _warn_of_range(self, rows: np.ndarray) -> None:
        outside = encode(self.module.scaler, rows, self.module.scaler.out_of_range)
        if not outside.any():
            return
        names = self.config.data.features if self.config.data else range(rows.shape[1])
        columns = listing((names[column] for column in np.flatnonzero(outside.any(0))), 5)
        warnings.warn(
            f"{outside.any(1).sum():,} of {len(rows):,} rows hold values far outside the training range, in {columns}. "
            "Such values count as ones just beyond that range. Check for other units, and for marks such as -9999.",
            stacklevel=5,
        )

    @cached_property
    def _decoding(self) -> Decoding:
        if self.config.baseline:
            raise InputError("A baseline has no decoder, so its codes cannot be decoded.")
        try:
            return Decoding(self.config, self.module.shape, self.state_dict(), self._own)
        except InputError:
            raise
        except (KeyError, ValueError) as error:
            raise InputError(f"The weights do not fit their config ({error}). Restore both from a copy.") from None

    @in_float32()
    def decode(self, codes: ArrayLike, *, view: str | int | None = None) -> np.ndarray:
        """Return what the task's decoder makes of `codes`, as raw observations `[..., features]`.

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
        """Return copies of all trained tensors by name: those of the model, the decoder and the parts."""
        return unpack(self._weights)[0]

    @in_float32()
    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False, onnx: bool = False) -> Path:
        """Write an export folder, and return its path.

        Args:
            overwrite: Replace another export. No other files are ever replaced.
            onnx: Add `encoder.onnx`. This needs the extra `onnx`.
        """
        model, backbone = self.module, self.backbone
        contents = {
            WEIGHTS: self._weights,
            ENCODER: programs.program(model),
            README: readme(self.config, model, backbone).encode(),
        }
        if self.known_rows:
            contents[KNOWN_ROWS] = self.known_rows.to_bytes()
        if backbone:
            contents[IMAGE_ENCODER] = programs.image_program(model, backbone)
        if backbone and not model.shape.pixels:
            contents[BACKBONE] = backbone.weights()
        for view in range(len(model.shape.views)):
            contents[f"view{view}.pt2"] = programs.program(model, view)
            if onnx:
                contents[f"view{view}.onnx"] = programs.onnx_program(model, view)
        if onnx:
            contents[ONNX_ENCODER] = programs.onnx_program(model)
        return write(Path(folder).expanduser(), self.config, contents, overwrite)

    def __repr__(self) -> str:
        shape = self.module.shape
        return f"Representation({self.config.label}, {shape.features} features to {shape.latent} codes)"


def restore(config: StoredConfig, weights: Path, backbone: Path, own: OwnParts) -> Representation:
    """Return the model whose files are `weights`, and those beside it."""
    path = weights.with_name(KNOWN_ROWS)
    try:
        known_rows = KnownRows.from_bytes(path.read_bytes()) if path.exists() else None
        path = weights
        frozen = backbone.read_bytes() if backbone.exists() else None
        return Representation(config, weights.read_bytes(), own, frozen, known_rows)
    except InputError:
        raise
    except (OSError, SafetensorError, LookupError, RuntimeError, TypeError, ValueError) as error:
        problem = textwrap.shorten(str(error), 200)
        raise InputError(f"'{path}' is missing or damaged ({problem}). Restore it from a copy.") from None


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
    return restore(read_config(path), home / WEIGHTS, home / BACKBONE, parts)

"""The files of an export folder, and reading and writing them."""

import os
import re
from pathlib import Path

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import existing, remove_drafts, visible_entries, write_whole
from pairsmith.spaces import migration
from pairsmith.spaces.documents import checked, read_document, require_version
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.stored import StoredConfig

CONFIG, WEIGHTS, ENCODER, README = "config.json", "weights.safetensors", "encoder.pt2", "README.md"
BACKBONE, IMAGE_ENCODER = "backbone.safetensors", "image_encoder.pt2"
KNOWN_ROWS, ONNX_ENCODER = "known_rows.safetensors", "encoder.onnx"
FILES = (CONFIG, WEIGHTS, ENCODER, README, BACKBONE, IMAGE_ENCODER, KNOWN_ROWS, ONNX_ENCODER)
VIEW_ENCODER = re.compile(r"view\d+\.(pt2|onnx)")


def read_config(location: str | os.PathLike[str]) -> StoredConfig:
    """Return the config of an export folder, or of a config file."""
    path = existing(os.fspath(location), "config file or export folder")
    if path.is_dir():
        if not (path / CONFIG).exists():
            raise InputError(f"'{path}' has no {CONFIG}. Make an export with `pairsmith export`.")
        path = path / CONFIG
    document = read_document(path)
    require_version(document.get("format_version", migration.FORMAT), migration.FORMAT, path)
    if isinstance(document.get("params"), dict):
        document["params"] = parse_settings(document["params"])
    # The migration relies on the document's form.
    checked(StoredConfig, document, path)
    return checked(StoredConfig, migration.config(document), path)


def _occupied(folder: Path) -> bool:
    """Return whether `folder` holds an export. A folder that holds anything else is refused."""
    entries = visible_entries(folder, "folder")
    foreign = [name for name in entries if name not in FILES and not VIEW_ENCODER.fullmatch(name)]
    # The weights are written first, so even an interrupted export has them.
    if entries and (WEIGHTS not in entries or foreign):
        raise InputError(f"'{folder}' already holds other files ({listing(entries, 3)}). Choose a new folder.")
    return bool(entries)


def _refusal(folder: Path) -> InputError:
    return InputError(
        f"'{folder}' already holds another export. Choose a new folder, or replace it with --overwrite "
        "(overwrite=True in Python)."
    )


def require_free(folder: Path, overwrite: bool) -> None:
    """Refuse, before any training, a folder that a new export could not be written to."""
    if _occupied(folder) and (folder / CONFIG).exists() and not overwrite:
        raise _refusal(folder)


def _holds(folder: Path, config: StoredConfig, weights: bytes) -> bool:
    """Return whether `folder` holds this very model and config, or the start of their export."""
    if (folder / WEIGHTS).read_bytes() != weights:
        return False
    if not (folder / CONFIG).exists():
        return True
    try:
        return read_config(folder).model_dump(exclude={"scores"}) == config.model_dump(exclude={"scores"})
    except InputError:
        return False


def write(folder: Path, config: StoredConfig, files: dict[str, bytes], overwrite: bool) -> Path:
    """Write `files`, the first of which is the weights, and then the config."""
    if _occupied(folder) and not overwrite and not _holds(folder, config, files[WEIGHTS]):
        raise _refusal(folder)
    views = (each.name for each in folder.glob("view*") if VIEW_ENCODER.fullmatch(each.name))
    # Without its config a folder does not open, so old and new files never load together.
    for name in (CONFIG, *({*FILES, *views} - files.keys())):
        (folder / name).unlink(missing_ok=True)
    remove_drafts(folder)
    for name, content in files.items():
        write_whole(folder / name, content)
    write_whole(folder / CONFIG, config.model_dump_json(indent=2).encode() + b"\n")
    return folder

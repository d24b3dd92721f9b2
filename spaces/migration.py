"""Turning what an older release stored into today's form, in memory, as it is read.

Nothing else knows about versions. Each function takes plain JSON values or tensors, and leaves today's as they are.
"""

import re
from typing import TYPE_CHECKING, Any

from pairsmith.core._utils.limits import require_within
from pairsmith.core.metrics.scores import METRICS, SCORES

if TYPE_CHECKING:
    from torch import Tensor

    from pairsmith.core.data.dataset import Data

#: Of search folders, exports and their weights.
FORMAT = 4
Document = dict[str, Any]
#: Each parameter that came after its part, with the value that does what the part did without it.
ADDED = {
    "input.scaling": "standard",
    "readout.kind": "none",
    "model.spare": 0,
    "mlp.linear": False,
    "mechanism-sparsity.starts": 1,
    "pixels.kind": "conv",
    "pixels.resolution": 0,
    "decoder.kind": "conv",
    "decoder.likelihood": "gaussian",
}
KEYED_FILES = (".npz", ".h5", ".hdf5", ".h5ad", ".mat")
FIRST_METRICS = ("mcc", "spearman", "r2", "nonlinear-r2", "block-gap", "stability")
SHARED_PARTS = ("input", "readout", "model")
OLD_STABILITY = "stability had another formula"
OLD_CATEGORIES = "a categorical factor was scored by its correlation ratio"
PICKED_ON_TEST = (
    "The raw-feature baseline was computed by a release that picked its columns on test data, so it is too high. "
    "A new search picks them on validation data."
)


def _added(parts: list[str], on_pixels: bool) -> Document:
    owners = [*parts, *SHARED_PARTS, *(["decoder"] if on_pixels else [])]
    return {key: value for key, value in ADDED.items() if key.partition(".")[0] in owners}


def _with_added(config: Document, card: Document | None) -> Document:
    parts = [config["task"], *config.get("constraints", ()), config.get("encoder", "mlp")]
    return config | {"params": _added(parts, _holds_pixels(card)) | config.get("params", {})}


def _holds_pixels(card: Document | None) -> bool:
    return bool(card and card.get("backbone") and card["backbone"]["name"] == "none")


def _data_card(card: Document, version: int) -> Document:
    """Its source gets the options that read the data as it was read then."""
    card, source = dict(card), dict(card["source"] or {})
    if card.get("own_names") is None:
        numbered = [str(index) for index in range(len(card["features"]))]
        card["own_names"] = card["features"] not in (numbered, [f"x{index}" for index in numbered])
    if card.get("backbone") and card["backbone"]["name"] not in ("none", "vae"):
        card["backbone"] = card["backbone"] | {"pooling": "mean"}
        source["pooling"] = "mean"
    if source.get("location", "sim:").startswith("sim:"):
        return card
    observed = source.get("observations") or []
    if source["location"].lower().endswith(".h5ad") and len(observed) == 1:
        is_matrix = observed[0] not in ("X", *card["features"]) and not re.search("[*?:]", observed[0])
        card["layer"] = observed[0] if is_matrix else None
    # No column was left out, and no group was made, unless an option said so.
    has_keys = source["location"].lower().endswith(KEYED_FILES)
    if card["own_names"] and not (has_keys or card.get("backbone") or source.get("views")):
        source["observations"] = source.get("observations") or card["features"]
    if not (has_keys and version == 3):
        source["group"] = source.get("group") or ""
    if has_keys and version < 3:
        source["split"] = source.get("split") or ""
    if card.get("backbone"):
        source["interpolation"] = card["backbone"].get("interpolation", "bilinear")
    return card | {"source": source}


def config(document: Document) -> Document:
    """Upgrade an export's config. One that was written by hand names no release, and takes today's defaults."""
    version = document.get("format_version", FORMAT)
    if version == FORMAT:
        return document
    document = document | {"format_version": FORMAT}
    if document.get("data"):
        document["data"] = _data_card(document["data"], version)
    return _with_added(document, document.get("data")) if document.get("versions") else document


def _shadows_a_score(plan: Document, version: int) -> bool:
    """Return whether the search had a user's metric with the name of a score that is now built in."""
    own = "your metric" in plan.get("code", {}) if version == 3 else plan["metric"] not in FIRST_METRICS
    return own and (plan["metric"] in METRICS or plan["metric"].replace("-", "_") in SCORES)


def _plan(plan: Document, version: int) -> Document:
    plan = plan | {"data": _data_card(plan["data"], version), "pairs": [dict(pair) for pair in plan["pairs"]]}
    for pair in plan["pairs"]:
        task, constraints = pair.get("named") or (pair["task"], pair["constraint"])
        added = _added([task, *constraints.split("+"), pair["encoder"]], _holds_pixels(plan["data"]))
        pair["settings"] = {key: str(value) for key, value in added.items()} | pair["settings"]
    plan["intervals_cover_samples"] = False
    if _shadows_a_score(plan, version):
        plan["metric"] = f"own-{plan['metric']}"
    if plan["metric"] == "stability":
        plan["outdated"] = OLD_STABILITY
    elif version < 3:
        plan["outdated"] = OLD_CATEGORIES
    return plan


def _with_own_prefix(scores: Any, key: str) -> Any:
    if not isinstance(scores, dict):
        return scores
    return {f"own_{key}" if name == key else name: _with_own_prefix(each, key) for name, each in scores.items()}


def event(found: Document, header: Document) -> Document:
    """Upgrade one event of a record whose first line is `header`."""
    version = header["format_version"]
    if version == FORMAT:
        return found
    if found["event"] == "search":
        return found | {"plan": _plan(found["plan"], version)}
    if found["event"] == "proposed":
        return found | {"config": _with_added(found["config"], header["plan"]["data"])}
    if found["event"] == "inherited":
        return found | {"events": [event(each, header) for each in found["events"]]}
    measured = found.get("test") or {}
    if measured and _shadows_a_score(header["plan"], version):
        found = found | {"test": _with_own_prefix(measured, header["plan"]["metric"].replace("-", "_"))}
    if "raw" in measured.get("floors", {}) and "choices" not in measured:
        return found | {"warning": PICKED_ON_TEST}
    return found


def scores_differ(outdated: str | None, data: "Data") -> bool:
    """Return whether what makes a plan outdated changes any score of `data`."""
    return bool(data.categorical) if outdated == OLD_CATEGORIES else outdated is not None


def weights(tensors: dict[str, "Tensor"], about: Document) -> dict[str, "Tensor"]:
    """Upgrade a model's weights. An older checkpoint comes back empty, so its run is trained again from the start."""
    import torch  # a slow import, which showing a result need not wait for

    if about.get("format_version") == FORMAT:
        return tensors
    if "shape" not in about:
        return {}
    renamed = {}
    for name, tensor in tensors.items():
        name = re.sub(r"^model\.(centre|spread|knots|levels|axes|gains)$", r"model.scaler.\1", name)
        renamed[
            {"model.code_centre": "model.readout.centre", "model.readout": "model.readout.matrix"}.get(name, name)
        ] = tensor
    # These models bounded nothing, and the oldest had no readout. Sizes come from tensors, as a header can lie.
    centre, code = renamed["model.scaler.centre"], len(renamed["model.heads.bias"]) // 2
    latent = min(about["shape"]["latent"], code)
    neutral = {
        "model.scaler.offset": torch.zeros_like(centre),
        "model.scaler.low": torch.full_like(centre, -torch.inf),
        "model.scaler.high": torch.full_like(centre, torch.inf),
    }
    if "model.scaler.gains" in renamed:
        neutral["model.scaler.reach"] = torch.full_like(renamed["model.scaler.gains"], torch.inf)
    if "model.readout.matrix" not in renamed:
        require_within(code, 4096, "dimensions", "The model's code", "Restore the file from a copy.")
        neutral |= {"model.readout.centre": torch.zeros(latent), "model.readout.matrix": torch.eye(latent)}
        neutral |= {"code_mean": torch.zeros(code).double(), "code_covariance": torch.eye(code).double()}
    return neutral | renamed

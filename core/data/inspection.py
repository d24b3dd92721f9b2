"""What was read, for a person or as JSON."""

from typing import Any

from pairsmith.core._utils.errors import listing, printable
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.source import NO_BACKBONE
from pairsmith.core.data.warnings import data_warnings


def describe(data: Data) -> dict[str, Any]:
    labels = None if data.labels is None else f"{data.class_count} classes" if data.class_count else "values"
    return {
        "samples": data.samples,
        "slots": data.slots,
        "features": data.features - len(data.views),
        "views": dict(data.views) or None,
        "layout": data.layout,
        "backbone": data.images and {"name": data.images.card.name, "image_size": data.images.card.size},
        "frame": list(data.frame) or None,
        "groups": None if data.groups is None else int(data.groups.max()) + 1,
        "observations": list(data.feature_names[: data.features - len(data.views)]),
        "factors": list(data.factor_names),
        "domains": data.domain_count,
        "labels": labels,
        "splits": {name: len(samples) for name, samples in data.splits._asdict().items()},
        "fingerprint": data.fingerprint,
        "warnings": data_warnings(data),
    }


def description_text(description: dict[str, Any]) -> str:
    splits = ", ".join(f"{count:,} {name}" for name, count in description["splits"].items())
    factors = description["factors"]
    features = listing(description["observations"], 10)
    if description["frame"]:
        features = f"latent frames {description['frame']}"
    if backbone := description["backbone"]:
        features = f"from {backbone['name']}, on images of {backbone['image_size']} pixels"
        features = f"pixels {description['frame']}" if backbone["name"] == NO_BACKBONE else features
    if views := description["views"]:
        features = listing((f"{count:,} of {view}" for view, count in views.items()), 10)
    if description["groups"]:
        splits += f"; split as {description['groups']:,} groups"
    facts = {
        "samples": f"{description['samples']:,} ({splits})",
        "slots": f"{description['slots']} (layout {description['layout']})",
        "features": f"{description['features']:,} ({features})",
        "factors": f"{len(factors)} ({listing(factors, 10)})" if factors else "none",
        "domains": description["domains"] or "none",
        "labels": description["labels"] or "none",
        "fingerprint": description["fingerprint"],
    }
    lines = [f"{name:12} {fact}" for name, fact in facts.items()]
    return "\n".join(map(printable, lines + [f"Warning: {warning}" for warning in description["warnings"]]))

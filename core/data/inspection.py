"""What was read, for a person or as JSON."""

from typing import Any

import numpy as np

from pairsmith.core._utils.errors import listing, printable
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.source import NO_BACKBONE
from pairsmith.core.data.warnings import data_warnings


def _missing(data: Data) -> dict[str, Any]:
    """Return how many views and cells are missing. Those of a missing view or of another domain are no such cells."""
    if data.domains is not None and (widths := [*map(len, data.domain_columns.values())]):
        expected = np.array(widths)[data.domains]
    else:
        expected = np.array([*data.views.values()] or [data.features])
    unknown = np.isnan(data.x).sum(-1)
    if data.domain_columns:
        unknown -= data.features - expected
    cells = int(unknown[data.present].sum())
    return {"cells": cells, "share": cells / int((expected * data.present).sum()), "views": int((~data.present).sum())}


def describe(data: Data) -> dict[str, Any]:
    labels = None if data.labels is None else f"{data.class_count} classes" if data.class_count else "values"
    return {
        "samples": data.samples,
        "slots": data.slots,
        "features": data.features - len(data.views),
        "views": dict(data.views) or None,
        "layout": data.layout,
        "missing": _missing(data) if data.has_missing else None,
        "backbone": data.images and {"name": data.images.card.name, "image_size": data.images.card.size},
        "frame": list(data.frame) or None,
        "groups": None if data.groups is None else int(data.groups.max()) + 1,
        "observations": list(data.feature_names[: data.features - len(data.views)]),
        "factors": list(data.factor_names),
        "domains": data.domain_count,
        "domain_features": {name: len(columns) for name, columns in data.domain_columns.items()} or None,
        "labels": labels,
        "splits": {name: len(samples) for name, samples in data.splits._asdict().items()},
        "fingerprint": data.fingerprint,
        "warnings": data_warnings(data),
    }


def _missing_text(missing: dict[str, Any] | None) -> str:
    counts = []
    if missing and missing["cells"]:
        counts.append(f"{missing['cells']:,} cells ({missing['share']:.1%})")
    if missing and missing["views"]:
        counts.append(f"{missing['views']:,} views")
    return ", ".join(counts) or "none"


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
    if channels := description["domain_features"]:
        features = listing((f"{count:,} of domain {domain}" for domain, count in channels.items()), 10)
    if description["groups"]:
        splits += f"; split as {description['groups']:,} groups"
    facts = {
        "samples": f"{description['samples']:,} ({splits})",
        "slots": f"{description['slots']} (layout {description['layout']})",
        "features": f"{description['features']:,} ({features})",
        "missing": _missing_text(description["missing"]),
        "factors": f"{len(factors)} ({listing(factors, 10)})" if factors else "none",
        "domains": description["domains"] or "none",
        "labels": description["labels"] or "none",
        "fingerprint": description["fingerprint"],
    }
    lines = [f"{name:12} {fact}" for name, fact in facts.items()]
    return "\n".join(map(printable, lines + [f"Warning: {warning}" for warning in description["warnings"]]))

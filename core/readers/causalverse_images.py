"""CausalVerse's images: the hub's parquet shards, and the exported folders of a CSV file and PNG files."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.matching import plain
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.tables import read_tables

SHARD = re.compile(r"(?P<split>.+)-\d{5}-of-(?P<count>\d{5})\.parquet")
NOT_FACTORS = ("id", "view", "domain", "render_path")


def shards_of(prefix: Path) -> list[Path]:
    """Return the shards `<prefix>-NNNNN-of-NNNNN.parquet`."""
    beside = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return [file for file in beside if (match := SHARD.fullmatch(file.name)) and match["split"] == prefix.name]


def announced(files: Sequence[Path]) -> int:
    return max((int(match["count"]) for file in files if (match := SHARD.fullmatch(file.name))), default=0)


def check_shards(files: Sequence[Path], notes: list[str]) -> None:
    splits = sorted({match["split"] for file in files if (match := SHARD.fullmatch(file.name))})
    if len(splits) > 1:
        folder = files[0].parent
        raise InputError(f"'{folder}' holds several splits: {listing(splits)}. Name one, as in '{folder / splits[0]}'.")
    if len(files) < announced(files):
        notes.append(
            f"Only {len(files)} of {announced(files)} shards are read. A split may be sorted by a factor, "
            "and then this is a biased part of it."
        )


def recognises(table: Table, source: Source) -> bool:
    own = table.has("metavalue") or table.has("render_path")
    return (
        own
        and not (source.observations or source.views)
        and plain(source.images or "image") in ("image", "render_path")
    )


def _record(table: Table, row: int, text: str) -> dict[str, Any]:
    for parse in (json.loads, ast.literal_eval):
        try:
            if isinstance(record := parse(text), dict):
                return record
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    raise InputError(f"{table.at(row, 'metavalue')}: not a JSON object of factors. Mend it, or remove the row.")


def read_images(tables: Sequence[Table], source: Source, notes: list[str]) -> Rows:
    """Return the rows, read with the roles that the layout implies."""
    for table in tables:
        if table.has("metavalue"):
            table.unpack("metavalue", [_record(table, *cell) for cell in enumerate(table.cells("metavalue"))])
    first, has_own_factors = tables[0], not source.factors
    roles = (source.id, source.view, source.time, source.domain, source.group, source.split)
    taken = {*NOT_FACTORS, *(plain(name) for name in roles if name)}
    source = replace(
        source,
        images=source.images or next(iter(first.images), "render_path"),
        factors=source.factors or tuple(name for name in first.names if plain(name) not in taken),
    )
    if has_own_factors and first.has("domain") and not (first.has("id") or source.categorical or source.periodic):
        # The splits scene1 to scene4, whose attributes are class numbers.
        source = replace(source, categorical=source.factors)
    apart = next(filter(first.has, ("view", "domain")), None)
    if not (source.id or source.view or source.time):
        ids = [cell for table in tables for cell in table.cells("id")] if first.has("id") else []
        if apart and len(set(ids)) < len(ids):
            source = replace(source, id="id", view=apart)
        else:
            source = replace(source, domain=source.domain or apart)
    return replace(read_tables(tables, source, notes), protocol="causalverse-image", may_lack_views=True)

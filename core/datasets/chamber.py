"""The light tunnel of the Causal Chambers (Gamella, Peters and Bühlmann, 2025; CC BY 4.0), from its publisher."""

import hashlib
import zipfile
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.files import cache_folder, write_whole
from pairsmith.core.data.matching import plain
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import read_files

PREFIX = "chamber:"
NAME = f"{PREFIX}light-tunnel"
ABOUT = "Measurements of the Causal Chambers' light tunnel: nine sensors, five factors, seven domains. A download."
ARCHIVE = "lt_interventions_standard_v1.zip"
ADDRESS = f"https://causalchamber.s3.eu-central-1.amazonaws.com/downloadables/{ARCHIVE}"
#: The only hash that the publisher gives.
MD5 = "476664d024f88e8b7640998bb5e9ee33"
SECONDS_OF_SILENCE = 30
#: The experiments that shift a colour, and their reference. Most others change how a sensor measures.
TABLES = (
    *(f"uniform_{colour}_{shift}.csv" for colour in ("blue", "green", "red") for shift in ("mid", "strong")),
    "uniform_reference.csv",
)
SENSORS = ("current", "ir_1", "ir_2", "ir_3", "vis_1", "vis_2", "vis_3", "angle_1", "angle_2")
FACTORS = ("red", "green", "blue", "pol_1", "pol_2")


def _is_published(content: bytes) -> bool:
    return hashlib.md5(content, usedforsecurity=False).hexdigest() == MD5


def _download(archive: Path) -> None:
    by_hand = f"Fetch {ADDRESS} elsewhere, and save it as '{archive}'."
    try:
        with urlopen(ADDRESS, timeout=SECONDS_OF_SILENCE) as answer:
            content = answer.read()
    except (OSError, HTTPException) as error:
        raise InputError(f"Cannot download {NAME} ({getattr(error, 'reason', error)}). {by_hand}") from None
    if not _is_published(content):
        raise InputError(f"The download of {NAME} is not the published file, whose MD5 is {MD5}. {by_hand}")
    write_whole(archive, content)


def _tables() -> list[Path]:
    archive = cache_folder() / "downloads" / ARCHIVE
    tables = [archive.with_suffix("") / name for name in TABLES]
    if all(table.exists() for table in tables):
        return tables
    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        if not archive.exists():
            _download(archive)
        elif not _is_published(archive.read_bytes()):
            raise InputError(f"'{archive}' is not the published file, whose MD5 is {MD5}. Delete or replace it.")
        with zipfile.ZipFile(archive) as packed:
            members = {PurePosixPath(name).name: name for name in packed.namelist()}
            for table in tables:
                write_whole(table, packed.read(members[table.name]))
    except OSError as error:
        raise InputError(
            f"Cannot use '{archive.parent}' ({error.strerror}). Set PAIRSMITH_CACHE to a folder that you can write to."
        ) from None
    return tables


def read_tunnel(source: Source, notes: list[str]) -> Rows:
    """Return the tunnel's rows. Flags replace the usual roles."""
    if source.location != NAME:
        raise unknown("data set", source.location, [NAME])
    factors = source.factors or FACTORS
    taken = {plain(name) for name in spelt_out([*factors, *source.keys], SENSORS)}
    source = replace(
        source,
        observations=source.observations or tuple(name for name in SENSORS if not (name in taken or source.views)),
        factors=factors,
        domain=DOMAIN_PER_FILE if source.domain is None else source.domain,
    )
    return read_files(_tables(), source, notes)

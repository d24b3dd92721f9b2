"""CausalVerse's images, from the Hugging Face hub."""

from pathlib import Path

from pairsmith.core._utils.errors import InputError, optional, unknown
from pairsmith.core.readers.causalverse_images import announced, shards_of

PREFIX = "causalverse:"
REPOSITORY = "CausalVerse/CausalVerse_Image"
SPLITS = ("slope", "spring", "fall", "refraction", "scene1", "scene2", "scene3", "scene4")


def download(split: str) -> Path:
    """What a split's shards start with. They come from the hub, unless they are all here already."""
    if split not in SPLITS:
        raise unknown("data set", PREFIX + split, [PREFIX + each for each in SPLITS])
    hub, problem = optional("huggingface_hub"), "it has no such shards"
    for offline in (True, False):
        try:
            folder = hub.snapshot_download(
                REPOSITORY, repo_type="dataset", allow_patterns=f"data/{split}-*.parquet", local_files_only=offline
            )
        except Exception as error:
            problem = type(error).__name__
            continue
        shards = shards_of(prefix := Path(folder) / "data" / split)
        if shards and len(shards) == announced(shards):
            return prefix
    raise InputError(
        f"Cannot download '{split}' of {REPOSITORY} from the Hugging Face hub ({problem}). Run this again to "
        "continue the download, or fetch the shards elsewhere and give their folder."
    )

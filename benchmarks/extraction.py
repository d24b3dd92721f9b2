"""How fast, and in how much memory, images become features.

python benchmarks/extraction.py
"""

import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch

import pairsmith as ps
from pairsmith.core.datasets.scenes.writing import write_scene
from pairsmith.core.vision import extraction

FEW_IDS, REPEATS, SIZE = 125, 5, 64
# Large enough that holding the pixels would show: 5,000 such images are 1 GB, and four times that as floats.
STORED_SIZE = 256


def rates(scene: Path, scratch: Path) -> list[tuple[float, float]]:
    """Images a second: of the bare backbone on a tensor that is ready, and from PNG files into an empty cache."""
    images = ps.read_data(scene).images
    assert images and images.extractor
    ready, found = torch.randn(images.extractor.image_set.numbers.size, 3, SIZE, SIZE), []
    for repeat in range(REPEATS):
        os.environ["PAIRSMITH_CACHE"] = str(scratch / f"cache{repeat}")
        began = time.perf_counter()
        with torch.inference_mode():
            for batch in ready.split(extraction.LARGEST_BATCH):
                images.extractor.backbone.features(batch)
        between = time.perf_counter()
        extraction.extract(images.extractor.image_set, images.extractor.backbone, progress=False)
        found.append((len(ready) / (between - began), len(ready) / (time.perf_counter() - between)))
    return found


def read(scene: Path, ids: int, cache: Path) -> tuple[float, int]:
    """This process's peak memory in MB, and how many images went through the backbone."""
    os.environ["PAIRSMITH_CACHE"] = str(cache)
    computed, alter = [], extraction.alter
    extraction.alter = lambda *arguments: computed.append(1) or alter(*arguments)
    ps.read_data(scene, subset=ids, image_size=SIZE)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, len(computed)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_scene("slope", scratch / "large", count=10 * FEW_IDS, size=STORED_SIZE)
        runs = [(FEW_IDS, "few"), (10 * FEW_IDS, "many"), (10 * FEW_IDS, "many")]
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            few, many, again = (pool.submit(read, scratch / "large", n, scratch / cache).result() for n, cache in runs)
        os.environ["PAIRSMITH_CACHE"] = str(scratch / "cache")
        write_scene("slope", scratch / "small", count=FEW_IDS * 2, size=SIZE, layout="exported")
        found = rates(scratch / "small", scratch)
    shares = [ours / bare for bare, ours in found]
    print("| Measure | Target | Result |\n|---|---|---|")
    print(
        f"| Rate, against the bare backbone's | ≥ 80% | {statistics.median(shares):.0%} "
        f"({min(shares):.0%}–{max(shares):.0%}) of {statistics.median(bare for bare, _ in found):.0f} images a second |"
    )
    print(
        f"| Peak memory at ten times the images | nearly flat | {many[0] / few[0]:.2f}× ({few[0]:,.0f} MB at first) |"
    )
    print(f"| Features that a second run computes | 0 | {again[1]} of {many[1]:,} |")


if __name__ == "__main__":
    main()

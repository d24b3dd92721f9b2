import os

from pairsmith.search.execution.environment import QUIET_MLFLOW

# Before anything imports MLflow. The tests never log to a server or join a cluster of the user's.
os.environ.update(QUIET_MLFLOW)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
from helpers import PLAIN, views_data  # noqa: E402
from hypothesis import settings  # noqa: E402

import pairsmith as ps  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray for a module's tests, which `tune` meets as one that the user has started."""
    from pairsmith.search.execution.ray.start import local_ray

    with local_ray(cpus=2):
        yield


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAIRSMITH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Options for a small timm model with random local weights."""
    import torch

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "tiny.pth"
    torch.save(pytest.importorskip("timm").create_model("test_resnet").state_dict(), path)
    return {"backbone": "test_resnet", "weights": path}


@pytest.fixture(scope="session")
def tiny_vae(tmp_path_factory):
    import torch

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("vae")
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 3, "up_block_types": ["UpDecoderBlock2D"] * 3}
    kind = pytest.importorskip("diffusers").AutoencoderKL
    kind(block_out_channels=[4] * 3, norm_num_groups=2, **blocks).save_pretrained(folder)
    return {"backbone": "vae", "weights": folder}


@pytest.fixture(scope="session")
def slope(tmp_path_factory):
    """One slope scene in both of CausalVerse's layouts. A shard ends between the views of id 25."""
    from pairsmith.core.datasets.scenes.writing import write_scene

    folder = tmp_path_factory.mktemp("slope")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pairsmith.core.datasets.scenes.slope.ROWS_PER_SHARD", 102)
        for layout in ("hub", "exported"):
            write_scene("slope", folder / layout, count=48, size=32, layout=layout)
    return folder


@pytest.fixture
def data():
    return views_data()


@pytest.fixture
def space():
    return ps.Space(["multi-view", "contrastive"], [None, "kl"], params=PLAIN)

import os

from pairsmith.search.environment import QUIET_MLFLOW

# Before anything imports MLflow. The tests never log to a server or join a cluster of the user's.
os.environ.update(QUIET_MLFLOW)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
from helpers import SMALL, views_data  # noqa: E402
from hypothesis import settings  # noqa: E402

import pairsmith as ps  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray for a module's tests, which `tune` meets as one that the user has started."""
    from pairsmith.search.cluster import local_ray

    with local_ray(cpus=2):
        yield


@pytest.fixture
def data():
    return views_data()


@pytest.fixture
def space():
    return ps.Space(["multi-view", "contrastive"], [None, "kl"], params=SMALL)


@pytest.fixture(autouse=True, scope="session")
def short_probe():
    """The ceiling's probe, where it runs in this process, is cut short; its own test restores it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pairsmith.trials.baselines.PROBE_STEPS", 3)
        yield

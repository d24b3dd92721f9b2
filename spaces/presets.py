"""Ready-made spaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Value
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS


@dataclass(frozen=True)
class Preset:
    """Tasks and constraints by name. Those left out follow the data's layout."""

    about: str
    tasks: tuple[str, ...] | None = None
    constraints: tuple[str, ...] | None = None
    params: Mapping[str, Value] = field(default_factory=dict)
    allocation: str = "joint"
    #: Also confirm every task at its defaults, where all tasks share one constraint setting.
    shared_setting: bool = False


PRESETS = {
    "default": Preset("A few tasks and constraints that suit the data's layout."),
    "all": Preset(
        "Every task with every constraint, and with a sparse decoder under each Gaussian prior.",
        tuple(TASKS),
        ("none", *CONSTRAINTS, "kl+jacobian-sparsity", "conditional-prior+jacobian-sparsity"),
    ),
    "paper-image": Preset(
        "The paper's image setting (Table 4b): six tasks under imsda.",
        ("reconstruction", "denoising", "masked", "cross-view", "contrastive", "prototype"),
        ("imsda",),
        allocation="equal",
        shared_setting=True,
    ),
    "paper-video": Preset(
        "The paper's video setting (Table 4a): six tasks under tdrl.",
        ("reconstruction", "cpc", "next-frame", "mid-latent", "cluster", "inpainting"),
        ("tdrl",),
        allocation="equal",
        shared_setting=True,
    ),
    "paper-sparsity": Preset(
        "The paper's sparsity setting (Table A2): four tasks under a plain KL and a sparse decoder.",
        ("reconstruction", "denoising", "masked", "multi-view"),
        ("kl+jacobian-sparsity",),
        {"kl.capacity_max": 0.0},
        allocation="equal",
        shared_setting=True,
    ),
}


def default_tasks(data: Data) -> tuple[str, ...]:
    return {
        "single": ("reconstruction", "denoising", "contrastive"),
        "views": ("reconstruction", "multi-view", "contrastive"),
        "time": ("reconstruction", "next-frame", "cpc"),
    }[data.layout]


def default_constraints(data: Data) -> tuple[str, ...]:
    if data.layout == "time":
        return ("kl", "tdrl")
    if data.layout == "views":
        return ("none", "kl", "intervention" if "interventions" in data.traits else "invariance")
    if "domains" in data.traits:
        return ("kl", "conditional-prior", "conditional-prior+jacobian-sparsity")
    return ("none", "kl", "kl+jacobian-sparsity")

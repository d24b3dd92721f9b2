"""Ready-made spaces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.shape import Shape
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
    #: Where searched numbers start, in place of the parts' defaults. One that depends on sizes is a function.
    defaults: Mapping[str, float | Callable[[Shape], float]] = field(default_factory=dict)


#: The model as the paper has it, so that a score belongs to the pair alone.
AS_TRAINED: dict[str, Value] = {
    "readout.kind": "none",
    "input.scaling": "standard",
    "model.spare": 0,
    "mlp.linear": False,
}

PRESETS = {
    "default": Preset("A few tasks and constraints that suit the data's layout."),
    "as-trained": Preset(
        "A few pairs with standard scaling, no readout and no spare width: the default space of release 0.3.",
        params=AS_TRAINED,
    ),
    "all": Preset(
        "Every task with every constraint, and with the usual sums of a prior and a second term.",
        tuple(TASKS),
        (
            "none",
            *CONSTRAINTS,
            "kl+jacobian-sparsity",
            "conditional-prior+jacobian-sparsity",
            "conditional-prior+domain-classifier",
            "kl+score-invariance",
            "tdrl+transition-invariance",
        ),
    ),
    "paper-image": Preset(
        "The paper's image setting (Table 4b): six tasks under imsda.",
        ("reconstruction", "denoising", "masked", "cross-view", "contrastive", "prototype"),
        ("imsda",),
        AS_TRAINED,
        allocation="equal",
        shared_setting=True,
        # CausalVerse has β = 1, C_max = 20 and λ_vae = λ_gauss.
        defaults={"imsda.weight": 1.0, "imsda.capacity_max": 20.0, "imsda.style_ratio": 1.0},
    ),
    "paper-video": Preset(
        "The paper's video setting (Table 4a): six tasks under tdrl.",
        ("reconstruction", "cpc", "next-frame", "mid-latent", "cluster", "inpainting"),
        ("tdrl",),
        AS_TRAINED,
        allocation="equal",
        shared_setting=True,
    ),
    "paper-sparsity": Preset(
        "The paper's sparsity setting (Table A2): four tasks under a plain KL and a sparse decoder.",
        ("reconstruction", "denoising", "masked", "multi-view"),
        ("kl+jacobian-sparsity",),
        AS_TRAINED | {"kl.capacity_max": 0.0},
        allocation="equal",
        shared_setting=True,
        # CausalVerse has λ_vae = λ_sp, and averages the Jacobian's entries where eq. 120 sums them.
        defaults={"kl.weight": 1.0, "jacobian-sparsity.weight": lambda shape: 1 / (shape.features * shape.window)},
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

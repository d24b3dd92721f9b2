"""Ready-made spaces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.metrics.scores import stability
from pairsmith.core.parts.params import Setting
from pairsmith.core.parts.ranges import choice
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS

Names = tuple[str, ...]


def _suited_tasks(data: Data) -> Names:
    if data.pixels:
        return ("reconstruction", "lp-augmented" if data.layout == "single" else "lp-contrastive")
    if data.layout != "single":
        return ("reconstruction", "next-frame" if data.layout == "time" else "contrastive", "proximity")
    if "images" in data.traits:
        return ("reconstruction", "contrastive", "neighbours")
    # Domains bring a third constraint, which takes the trials of a task.
    return ("reconstruction", *["contrastive"] * ("domains" not in data.traits), "neighbours", "eigenmap")


def _tasks_that_seeds_can_judge(data: Data) -> Names:
    return tuple(task for task in _suited_tasks(data) if task != "eigenmap")


def _suited_to_pixels(data: Data) -> Names:
    if "targets" in data.traits:
        return ("none", "kl", "citris")
    if "interventions" in data.traits:
        return ("none", "kl", "intervention")
    if data.layout == "single":
        return ("none", "kl", "conditional-prior") if "domains" in data.traits else ("none", "kl")
    return ("none", "kl", "slowness" if data.layout == "time" else "ada-gvae")


def _suited_constraints(data: Data) -> Names:
    if data.pixels:
        return _suited_to_pixels(data)
    if "targets" in data.traits:
        return ("kl", "tdrl", "citris")
    if data.layout == "time":
        return ("kl", "tdrl")
    if data.layout == "views":
        return ("none", "kl", "intervention" if "interventions" in data.traits else "invariance")
    if "domains" in data.traits:
        return ("none", "conditional-prior", "conditional-prior+domain-classifier")
    return ("none", "kl")


@dataclass(frozen=True)
class Preset:
    """Tasks and constraints by name. Those that follow the data are a function of it."""

    about: str
    tasks: Names | Callable[[Data], Names] = _suited_tasks
    constraints: Names | Callable[[Data], Names] = _suited_constraints
    params: Mapping[str, Setting] = field(default_factory=dict)
    allocation: str = "joint"
    #: Also confirm every task at its defaults, where all tasks share one constraint setting.
    shared_setting: bool = False
    #: Where searched numbers start, in place of the parts' defaults. One that depends on sizes is a function.
    defaults: Mapping[str, float | Callable[[Shape], float]] = field(default_factory=dict)
    #: Whether the portfolio gives the first trials.
    portfolio: bool = False

    def judged_by(self, metric: Measure) -> "Preset":
        params, tasks = dict(self.params), self.tasks
        if not metric.uses_factors:
            # Spare codes are picked by the true factors.
            params["model.spare"] = 0
        if metric.name == stability.name:
            # A linear encoder and `eigenmap` find the same subspace from any seed, so that seeds agree says nothing.
            params["mlp.linear"] = False
            params["pixels.kind"] = choice("keypoints", "thumbnail")
            tasks = _tasks_that_seeds_can_judge if tasks is _suited_tasks else tasks
        return replace(self, params=params, tasks=tasks)


#: The model as the paper has it, so that a score belongs to the pair alone.
AS_TRAINED: dict[str, Setting] = {
    "readout.kind": "none",
    "input.scaling": "standard",
    "model.spare": 0,
    "mlp.linear": False,
}

PRESETS = {
    "default": Preset("A few tasks and constraints that suit the data's layout.", portfolio=True),
    "as-trained": Preset(
        "The default pairs with standard scaling, no readout and no spare width.",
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
        portfolio=True,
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

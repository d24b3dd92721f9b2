"""Three computations beside their usual implementations, on one thread. Each first checks that the two agree.

python benchmarks/kernels.py [tdrl] [jacobian] [r2] [--flush-denormals]
"""

import argparse
from collections.abc import Callable

import numpy as np
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import heading, in_turn, row, spread
from torch import Tensor, nn
from torch.func import jacfwd, vmap

import pairsmith as ps
from pairsmith.core.constraints.sparsity import JacobianSparsity
from pairsmith.core.constraints.tdrl import TDRL
from pairsmith.core.metrics.protocols import ALPHAS, GAMMAS, image_r2
from pairsmith.core.model.networks import MLP
from pairsmith.core.model.settings import ModelSettings
from pairsmith.core.parts.formulas import normal_log_density
from pairsmith.core.parts.forward import Forward
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

#: The usual way, pairsmith's way, and how many calls of each make one timing.
Race = tuple[Callable[[], object], Callable[[], object], tuple[int, int]]


def tdrl_prior(factors: int = 57, batch: int = 16, frames: int = 16, width: int = 128) -> Race:
    data = ps.Data.from_arrays(np.random.RandomState(0).randn(20, frames, 4), layout="time")
    prior = TDRL(width=width, depth=3)
    prior.build(ModelSettings(latent_dim=factors, lag=2).shape_for(data))
    separate = [MLP(2 * factors + 1, width, width, width, 1) for _ in range(factors)]
    for factor, network in enumerate(separate):
        for own, stacked in zip(network.layers, prior.networks.layers, strict=True):
            own.weight = nn.Parameter(stacked.weight[factor].detach().T.contiguous())
            own.bias = nn.Parameter(stacked.bias.view(factors, -1)[factor].detach().clone())
    rows = batch * (frames - 2)
    context, z = (torch.randn(rows, size, requires_grad=True) for size in (2 * factors, factors))

    def usual() -> list[Tensor]:
        total = torch.zeros(rows)
        for factor, network in enumerate(separate):
            inputs = torch.cat([context, z[:, factor, None]], dim=1)
            slope = 1 + vmap(jacfwd(network))(inputs)[:, 0, -1]
            total = total + normal_log_density(z[:, factor, None] + network(inputs)) + slope.abs().log()
        weights = [p for network in separate for p in network.parameters()]
        return [total, *torch.autograd.grad(total.sum(), [context, z, *weights])]

    def ours() -> list[Tensor]:
        total = prior.log_prior(context, z)
        return [total, *torch.autograd.grad(total.sum(), [context, z, *prior.parameters()])]

    expected, found = usual(), ours()
    per_factor = len(found) - 3
    for place in range(per_factor):
        each = expected[3 + place :: per_factor]
        expected[3 + place] = torch.cat(each) if place % 2 else torch.stack(each).mT
    for ours_now, usual_now in zip(found, expected, strict=False):
        assert (ours_now - usual_now).norm() <= 1e-3 * usual_now.norm(), "The two priors differ."
    return usual, ours, (1, 10)


class UsualJacobianSparsity(JacobianSparsity):
    def penalty(self, out: Forward) -> Tensor:
        decode = jacfwd(lambda window: out.decoder.frame(out.decoder.features(window)))
        return vmap(decode)(out.window.flatten(0, 1)).abs().sum((1, 2)).mean()


def jacobian_step(features: int = 512, latent: int = 7) -> Race:
    """A whole training step at the defaults, on four views, with the seven factors of the slope scene."""
    training = TrainingData(ps.Data.from_arrays(np.random.RandomState(0).randn(2000, 4, features), layout="views"))
    trainers = []
    for constraint in (UsualJacobianSparsity(), JacobianSparsity()):
        space = ps.Space(["reconstruction"], [["kl", constraint]], params={"model.latent_dim": latent})
        pair: Pair = space.pairs(training.data)[0][0]
        trainers.append(Trainer(pair.config(pair.defaults(training.data), 0, 10_000), training, [constraint]))
    usual, ours = trainers
    assert np.isclose(usual.advance(3)["loss"], ours.advance(3)["loss"], rtol=1e-4), "The two losses differ."
    # SOAP refreshes its bases every 20 steps.
    return lambda: usual.advance(usual.step + 1), lambda: ours.advance(ours.step + 1), (20, 20)


def image_protocol(rows: int = 4000) -> Race:
    random = np.random.RandomState(0)
    factors = random.uniform(-1, 1, (rows, 7))
    codes = np.tanh(factors @ random.randn(7, 7)) + random.normal(0, 0.1, (rows, 7))

    def usual() -> float:
        half = rows // 2
        x, y = (StandardScaler().fit(each[:half]).transform(each) for each in (codes, factors))
        grid = GridSearchCV(KernelRidge(kernel="rbf"), {"alpha": ALPHAS, "gamma": GAMMAS}, cv=3)
        return float(r2_score(y[half:], grid.fit(x[:half], y[:half]).predict(x[half:])))

    def ours() -> float:
        return float(image_r2(codes, factors).mean())

    assert abs(usual() - ours()) < 1e-9, "The two R² differ."
    return usual, ours, (1, 1)


RACES: dict[str, tuple[str, Callable[[], Race]]] = {
    "tdrl": ("`tdrl` prior, forward and backward", tdrl_prior),
    "jacobian": ("`jacobian-sparsity` step, 512 features", jacobian_step),
    "r2": ("Image-protocol R², 4,000 rows", image_protocol),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", default=list(RACES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flush-denormals", action="store_true", help="some processors are very slow on them")
    arguments = parser.parse_args()
    torch.set_flush_denormal(arguments.flush_denormals)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    threadpool_limits(1)
    heading("Computation", "Usual, ms", "pairsmith, ms", "Times faster")
    for title, prepare in (RACES[name] for name in arguments.races):
        *ways, calls = prepare()
        usual, ours = in_turn(ways, arguments.rounds, calls)
        row(title, *(f"{np.median(each) * 1000:,.0f}" for each in (usual, ours)), spread(usual / ours, ".1f"))


if __name__ == "__main__":
    main()

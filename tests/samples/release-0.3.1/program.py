"""A program as a user of release 0.3.1 would have written it. It is never edited: every release must run it."""

import json
import sys

import numpy as np
import torch

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith import tasks as T


class Slowness(ps.Constraint):
    """Its name, like the metric's, was free in 0.3.1."""

    power = ps.Param(2.0, ps.uniform(1.0, 3.0))

    def penalty(self, out):
        return out.z.abs().pow(self.power).sum(-1).mean()


def mig(codes, truth):
    return ps.score(codes, truth.factors, ids=truth.ids).mcc


def main(folder):
    random = np.random.default_rng(0)
    z = random.uniform(-1, 1, (200, 2))
    x = np.tanh(z @ random.normal(size=(2, 2, 4))).transpose(1, 0, 2)
    data = ps.Data.from_arrays(x, z, None, None, "views", factor_names=["u", "v"]).scoring(["u", "v"])
    assert (data.samples, data.slots, data.features, len(data.splits.test)) == (200, 2, 4, 30)
    assert ps.check(mig) == ["single", "views", "time"]

    params = {"model.width": 8, "optimizer.lr": ps.loguniform(1e-3, 1e-2), "optimizer.kind": ps.choice("soap", "adamw")}
    space = ps.Space([T.Masked(ratio=0.2)], [[C.KL(capacity_max=0), Slowness()], None], params=params)
    options = {"trials": 3, "steps": 6, "confirm_seeds": 2, "seed": 1, "allocation": "joint", "device": "cpu"}
    result = ps.tune(data, space, out=f"{folder}/search", metric=mig, workers=1, progress=False, **options)
    best, shown = result.best, json.loads(ps.Result(result.folder).table("json"))
    assert best.interval[0] <= best.test_mcc == shown["best"]["test_score"] <= best.interval[1]
    assert best.test_r2 == best.test_scores["r2"] and set(best.factor_mcc) == {"u", "v"}
    assert result.pair(best.task, best.constraint).params == best.params and result.ceiling > 0
    assert {"raw", "pca", "fastica", "untrained"} <= result.floors.keys() and len(result.pairs) == 2
    assert {"number", "params", "state", "score", "best_step", "seconds"} <= result.trials[0].keys()
    assert all(result.table(format) for format in ("table", "csv", "markdown", "latex")) and result.report().exists()

    export = best.export(f"{folder}/best")
    codes = ps.load(export).encode(x[:, 0])
    alone = torch.export.load(export / "encoder.pt2").module()(torch.tensor(x[:, 0]).float())
    assert np.allclose(alone.detach(), codes, atol=1e-4)
    again = ps.train(export, data, parts=[Slowness])
    assert again.config.scores["test"]["mcc"] == best.config.scores["test"]["mcc"]

    config = ps.Config(task="contrastive", constraints=["kl"], params={"model.width": 8}, steps=3)
    assert 0 < ps.train(config, data).config.scores["validation"] <= 1
    ps.build(config, data).loss(torch.tensor(data.x), progress=0.5).backward()
    print("ran to its end")


if __name__ == "__main__":
    main(sys.argv[1])

"""The constraints that come from other papers, against naive versions."""

import pytest
import torch
from passes import assert_same, cells, forward, mean, surprise

from pairsmith import constraints as C
from pairsmith import tasks as T


def built(*constraints, **options):
    objective, out = forward(T.Reconstruction(), *constraints, **options)
    return objective, objective.constraints[-1], out


@pytest.mark.parametrize(("statistic", "powers"), [("linear", []), ("absolute", [1]), ("square", [2])])
def test_domain_classifier(statistic, powers):
    objective, part, out = built(C.ConditionalPrior(), C.DomainClassifier(statistic=statistic))

    def logits(z):
        read = torch.stack([*z, *(abs(value) ** power for power in powers for value in z)])
        return [row @ read + bias for row, bias in zip(part.head.weight, part.head.bias, strict=True)]

    naive = mean(surprise(logits(out.z[at]), out.batch.domains[at]) for at in cells(out))
    assert_same(part.penalty(out), naive, objective)

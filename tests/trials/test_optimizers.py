import pytest
import torch

from pairsmith.trials.training.optimizers import BASIS_EVERY, WEIGHT_DECAY, Optimizer, rate_share

SIZES = [(5, 5), (5,), (5, 5), (4, 4), (1, 6)]


def weights(sizes):
    generator = torch.Generator().manual_seed(0)
    return [torch.nn.Parameter(torch.randn(size, generator=generator, dtype=torch.float64)) for size in sizes]


def descend(parameters, step, steps=2 * BASIS_EVERY + 5):
    generator = torch.Generator().manual_seed(1)
    for _ in range(steps):
        for each in parameters:
            each.grad = each.detach() + torch.randn(each.shape, generator=generator, dtype=torch.float64)
        step()
    return parameters


def ours(kind, sizes):
    parameters = weights(sizes)
    optimizer = Optimizer(kind, parameters)
    return descend(parameters, lambda: optimizer.step(0.01))


def test_adamw_equals_torch():
    expected = weights(SIZES)
    descend(expected, torch.optim.AdamW(expected, lr=0.01, weight_decay=WEIGHT_DECAY).step)
    torch.testing.assert_close(ours("adamw", SIZES), expected)


def test_soap_equals_the_library():
    from pytorch_optimizer import SOAP

    # Square matrices: elsewhere the first basis has a null space, in which any rotation is as good.
    sizes = SIZES[:4]
    expected = weights(sizes)
    descend(
        expected,
        SOAP(expected, lr=0.01, betas=(0.95, 0.99), weight_decay=WEIGHT_DECAY, precondition_frequency=BASIS_EVERY).step,
    )
    torch.testing.assert_close(ours("soap", sizes), expected, atol=1e-4, rtol=0)
    assert not ours("adamw", sizes)[0].allclose(expected[0], atol=1e-2)


def test_soap_treats_a_stack_as_separate_matrices():
    apart = weights([(3, 3)] * 2)
    stacked = torch.nn.Parameter(torch.stack(apart).detach())
    one, other = Optimizer("soap", apart), Optimizer("soap", [stacked])

    def step():
        stacked.grad = torch.stack([each.grad for each in apart])
        one.step(0.01)
        other.step(0.01)

    torch.testing.assert_close(torch.stack(descend(apart, step)), stacked)


@pytest.mark.parametrize("kind", ["adamw", "soap"])
def test_a_weight_moves_once_it_gets_gradients(kind):
    early, late = weights([(3, 7), (2, 2, 3, 3)])
    optimizer, start = Optimizer(kind, [early, late]), late.detach().clone()
    descend([early], lambda: optimizer.step(0.05))
    assert late.equal(start)
    descend([early, late], lambda: optimizer.step(0.05))
    assert late.norm() < start.norm() / 1.5


def test_rate_warms_up_then_falls():
    shares = [rate_share(step, 1000) for step in range(1000)]
    assert [shares[step] for step in (0, 29, 700, 850, 999)] == pytest.approx([1 / 30, 1, 1, 0.5, 1 / 300])


def test_a_spike_is_cut_to_twice_the_usual_norm():
    def after(spike):
        (weight,) = weights([(4,)])
        optimizer = Optimizer("adamw", [weight])
        for size in (1, 1, spike, 1):
            weight.grad = torch.full_like(weight, size)
            optimizer.step(0.1)
        return weight

    torch.testing.assert_close(after(1e6), after(2))
    assert not after(2).allclose(after(1.5))


@pytest.mark.parametrize("kind", ["adamw", "soap"])
def test_a_late_first_gradient_leaves_the_others_state_alone_and_is_saved(kind):
    (alone,), (early, late), (resumed_early, resumed_late) = weights([(3, 3)]), *(weights([(3, 3), (2,)]) for _ in "ab")
    one, both, resumed = (
        Optimizer(kind, [alone]),
        Optimizer(kind, [early, late]),
        Optimizer(kind, [resumed_early, resumed_late]),
    )
    for step in range(9):
        for weight in (alone, early, resumed_early, *[late, resumed_late] * (step > 3)):
            weight.grad = weight.detach().cos() + step
        for optimizer in (one, both, resumed):
            optimizer.step(0.05)
        resumed.restore({name: each.clone() for name, each in both.save().items()})
    assert early.equal(alone) and resumed_early.equal(early) and resumed_late.equal(late)

import numpy as np
import pytest
import torch
from passes import DATA, assert_same, cells, cosine, distance, forward, mean, surprise

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith import tasks as T
from pairsmith.core.model.settings import Augment
from pairsmith.core.parts.forward import Batch
from pairsmith.core.tasks.prototypes import sinkhorn
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer


def check(objective, out, naive):
    assert_same(objective.task.loss(out), naive, objective)


@pytest.mark.parametrize("task", [T.Reconstruction, T.Denoising, T.Masked])
@pytest.mark.parametrize("on", ["single", "views", "time"])
def test_reconstruction_family_targets_the_clean_input(task, on):
    objective, out = forward(task(), on=on)
    check(objective, out, mean(distance(out.decoded[at], out.batch.x[at]) for at in cells(out)))
    shown = out.x if task is T.Reconstruction else out.batch.shown
    torch.testing.assert_close(out.features, objective.model.encoder(shown))
    assert task is T.Reconstruction or not shown.equal(out.x)


def test_views_corrupt_as_much_as_asked():
    torch.manual_seed(0)
    batch = Batch(torch.ones(500, 2, 20))
    assert (T.Masked(ratio=0.3).view(batch).shown == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert T.Denoising(noise=0.4).view(batch).shown.std() == pytest.approx(0.4, abs=0.01)
    views = Augment(noise=0.2, mask=0.25)(Batch(torch.ones(500, 1, 20))).x
    assert views.shape == (500, 2, 20) and not views[:, 0].equal(views[:, 1])
    assert (views == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert views[views != 0].std() == pytest.approx(0.2, abs=0.01)


def test_two_views_are_different_views_with_their_own_domains():
    torch.manual_seed(0)
    slots = torch.arange(4).expand(300, 4)
    batch = Batch(slots[..., None].float(), domains=slots).two_views()
    assert batch.x[..., 0].long().equal(batch.domains)
    assert {tuple(pair) for pair in batch.domains.tolist()} == {(a, b) for a in range(4) for b in range(4) if a != b}


def test_decoder_reads_a_zero_padded_history():
    objective, out = forward(T.Reconstruction(), on="time")
    for sample, t in cells(out):
        window = torch.cat([out.z[sample, s] if s >= 0 else out.z.new_zeros(4) for s in (t - 2, t - 1, t)])
        features = objective.decoder.features(window)
        torch.testing.assert_close(out.decoded_features[sample, t], features)
        torch.testing.assert_close(out.decoded[sample, t], objective.decoder.frame(features))


def test_inpainting():
    objective, out = forward(T.Inpainting(ratio=0.4), on="time")
    hidden = [tuple(at) for at in (out.batch.shown == 0).nonzero()]
    check(objective, out, 6 * mean((out.decoded[at] - out.x[at]) ** 2 for at in hidden))


def test_mid_latent():
    objective, out = forward(T.MidLatent(), on="time")
    check(objective, out, mean(distance(out.decoded_features[at], out.features[at].detach()) for at in cells(out)))


def test_cross_view():
    objective, out = forward(T.CrossView())
    each = zip(out.decoded, out.x, strict=True)
    check(objective, out, mean((distance(got[0], x[1]) + distance(got[1], x[0])) / 2 for got, x in each))


def test_multi_view():
    objective, out = forward(T.MultiView())
    check(objective, out, mean(distance(out.decoded[i, v], mean(out.x[i])) for i, v in cells(out)))


def test_contrastive_reads_content_only():
    objective, out = forward(T.Contrastive(temperature=0.3), C.IMSDA())
    assert out.z.shape[-1] == 6
    h = objective.task.projection(out.z[..., :4])
    naive = mean(surprise([cosine(h[i, v], other[1 - v]) / 0.3 for other in h], i) for i, v in cells(out))
    check(objective, out, naive)


def naive_sinkhorn(scores):
    plan = np.exp(scores)
    for _ in range(3):
        plan /= plan.sum(0)
        plan /= plan.sum(1, keepdims=True)
    return plan


def test_prototype():
    objective, out = forward(T.Prototype(count=5, temperature=0.2, epsilon=0.5))
    h, prototypes = objective.task.projection(out.z), objective.task.prototypes
    scores = [[[cosine(row, each) for each in prototypes] for row in h[:, v]] for v in (0, 1)]
    q = [naive_sinkhorn(np.array([[score.item() / 0.5 for score in row] for row in view])) for view in scores]
    naive = mean(
        sum(float(q[1 - v][i, k]) * surprise([s / 0.2 for s in scores[v][i]], k) for k in range(5))
        for i, v in cells(out)
    )
    check(objective, out, naive)


def test_sinkhorn_balances_a_lopsided_batch():
    torch.manual_seed(0)
    assignments = sinkhorn(torch.randn(400, 4) + torch.tensor([6.0, 0, 0, 0]))
    torch.testing.assert_close(assignments.sum(1), torch.ones(400))
    assert (assignments.mean(0) - 0.25).abs().max() < 0.01


@pytest.mark.parametrize("level", ["frame", "sequence"])
def test_cluster(level):
    objective, out = forward(T.Cluster(count=3, temperature=0.5, level=level), on="time")
    codes = [out.z[at] for at in cells(out)] if level == "frame" else [mean(sequence) for sequence in out.z]

    def nearest(code, centres):
        return min(range(3), key=lambda k: distance(code, centres[k]))

    centres = [codes[k * len(codes) // 3].detach() for k in range(3)]
    for _ in range(3):
        centres = [mean(code.detach() for code in codes if nearest(code, centres) == k) for k in range(3)]
    naive = mean(surprise([cosine(code, c) / 0.5 for c in centres], nearest(code, centres)) for code in codes)
    check(objective, out, naive)


def token_data():
    """Features with 2, 3 and 5 tokens, unevenly spaced and unevenly frequent."""
    random = np.random.RandomState(0)
    tokens = [[0, 1], [-2, 0, 7], [1, 2, 3, 4, 6]]
    x = np.stack([random.choice(each + each[:1] * 4, 200) for each in tokens], axis=1)
    return ps.Data.from_arrays(x, x), tokens


def test_masked_tokens():
    data, tokens = token_data()
    objective, out = forward(T.MaskedTokens(ratio=0.5), on=data, samples=20)
    rows = data.x[data.splits.train, 0]
    raw, hidden = (out.x.numpy() * rows.std(0) + rows.mean(0)).round(), out.batch.secret
    assert objective.task.vocabulary == 10 and out.batch.shown.equal(torch.where(hidden, 0, out.x))

    def loss(at):
        logits = objective.task.head(torch.nn.functional.leaky_relu(out.decoded_features[at], 0.2)).view(3, 10)
        return sum(surprise(logits[j], tokens[j].index(raw[at][j])) for j in range(3) if hidden[at][j])

    check(objective, out, mean(loss(at) for at in cells(out)))


def test_a_feature_with_more_values_than_tokens_is_cut_into_equal_bins():
    objective, _ = forward(T.MaskedTokens(vocabulary=4), on="single")
    x = TrainingData(DATA["single"]).x[:, 0]
    for column, edges in zip(x.T, objective.task.edges, strict=True):
        assert np.abs(np.bincount(np.digitize(column, edges)) - len(x) / 4).max() <= 1


def test_the_trainer_and_a_users_own_loop_know_the_tokens():
    data, tokens = token_data()
    config = ps.Config(task="masked-tokens", constraints=[], steps=1)
    for built in (Trainer(config, TrainingData(data)), ps.build(config, data)):
        assert built.objective.task.edges.isfinite().sum(1).tolist() == [len(each) - 1 for each in tokens]


def test_cpc():
    objective, out = forward(T.CPC(temperature=0.2), on="time")
    index = [(i, t) for i, t in cells(out) if t < 3]
    keys = [out.features[i, t + 1].detach() for i, t in index]
    naive = mean(surprise([cosine(out.decoded_features[at], k) / 0.2 for k in keys], n) for n, at in enumerate(index))
    check(objective, out, naive)


def test_next_frame():
    objective, out = forward(T.NextFrame(), on="time")
    check(objective, out, mean(distance(out.decoded[i, t], out.x[i, t + 1]) for i, t in cells(out) if t < 3))


def test_autoregressive_sees_only_the_past():
    objective, out = forward(T.Autoregressive(), on="time")

    def surprise_at(i, t):
        location, log_sd = objective.task.head(objective.task.memory(out.z[i, :t])[0][-1]).chunk(2)
        return -torch.distributions.Normal(location, log_sd.exp()).log_prob(out.x[i, t]).sum()

    check(objective, out, mean(surprise_at(i, t) for i, t in cells(out) if t))


def test_target_classes():
    objective, out = forward(T.Target())
    check(objective, out, mean(surprise(objective.task.head(out.z[at]), out.batch.labels[at]) for at in cells(out)))


def test_target_values_are_scaled():
    x = DATA["single"].x
    data = ps.Data.from_arrays(x, labels=1000 + 50 * x[:, 0, :2], feature_names=DATA["single"].feature_names)
    objective, out = forward(T.Target(), on=data)
    torch.testing.assert_close(out.batch.labels.double(), out.x[..., :2], atol=1e-4, rtol=0)
    check(objective, out, mean(distance(objective.task.head(out.z[at]), out.batch.labels[at]) for at in cells(out)))


def test_transformation():
    objective, out = forward(T.Transformation(count=5))
    family = objective.task.family.tolist()
    assert family[0] == [1, 2, 3, 4, 5, 6] and len({tuple(member) for member in family}) == 5

    def applied(at):
        images = [[np.sign(j) * out.x[at][abs(j) - 1].item() for j in member] for member in family]
        return images.index(out.batch.shown[at].tolist())

    check(objective, out, mean(surprise(objective.task.head(out.z[at]), applied(at)) for at in cells(out)))


def nearest_others(out, sample, slot, count):
    others = [each for each in range(len(out.x)) if each != sample]
    return sorted(others, key=lambda each: distance(out.x[each, slot], out.x[sample, slot]))[:count]


@pytest.mark.parametrize("on", ["single", "time"])
def test_neighbours(on):
    objective, out = forward(T.Neighbours(count=3), on=on)

    def cost(sample, slot):
        others = nearest_others(out, sample, slot, len(out.x))
        closeness = [1 / (1 + distance(out.z[sample, slot], out.z[each, slot])) for each in others]
        return mean(-torch.log(each / sum(closeness)) for each in closeness[:3])

    check(objective, out, mean(cost(*at) for at in cells(out)))


def test_eigenmap():
    objective, out = forward(T.Eigenmap(count=2, pull=0.7), on="single")
    near = [distance(out.z[at], out.z[each, 0]) for at in cells(out) for each in nearest_others(out, *at, 2)]
    excess = torch.cov(out.z[:, 0].T, correction=0) - torch.eye(out.z.shape[-1])
    check(objective, out, 0.7 * mean(near) + (excess**2).sum())


@pytest.mark.parametrize("on", ["views", "time"])
def test_proximity(on):
    objective, out = forward(T.Proximity(noise=0.2), on=on)
    assert out.z.shape[1] == (2 if on == "views" else DATA[on].slots) and not out.batch.shown.equal(out.x)
    torch.manual_seed(0)
    order, half = torch.rand(out.z.shape[1]).argsort().tolist(), out.z.shape[1] // 2
    both_ways = [way for slots in zip(order[:half], order[-half:], strict=True) for way in (slots, slots[::-1])]
    naive = mean(
        surprise([-distance(code, other) for other in out.z[:, second]], sample)
        for first, second in both_ways
        for sample, code in enumerate(out.z[:, first])
    )
    torch.manual_seed(0)
    check(objective, out, naive)

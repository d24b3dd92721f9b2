"""Built-in data sets with known factors. docs/data.md gives the recipes."""

from collections.abc import Callable, Sequence

import numpy as np

from pairsmith.core.readers.assembly import Data

# RandomState's stream is frozen across NumPy releases, so a name always means the same data.
Random = np.random.RandomState


def leaky(x: np.ndarray) -> np.ndarray:
    return np.where(x > 0, x, 0.2 * x)


def orthonormal(random: Random, inputs: int, outputs: int) -> np.ndarray:
    """A uniformly random `[inputs, outputs]` matrix with orthonormal rows."""
    q, r = np.linalg.qr(random.standard_normal((outputs, inputs)))
    return (q * np.sign(np.diag(r))).T


def mix(random: Random, z: np.ndarray) -> np.ndarray:
    """Two layers of LeakyReLU followed by a random rotation."""
    for _ in range(2):
        z = leaky(z) @ orthonormal(random, z.shape[-1], z.shape[-1])
    return z


def multiview(seed: int = 0, samples: int = 10_000) -> Data:
    """Four views of five causally linked factors, each view with its own style and mixing."""
    random = Random(seed)
    shared = random.uniform(-np.sqrt(3), np.sqrt(3), (samples, 5))
    graph = np.zeros((5, 5))
    for parent, child in ((0, 1), (1, 3), (2, 4)):
        shared[:, child] += 0.5 * np.tanh(shared[:, parent])
        graph[parent, child] = 1
    shared = (shared - shared.mean(0)) / shared.std(0)
    views, styles = [], []
    for _ in range(4):
        style = random.standard_normal((samples, 3)) * random.uniform(0.5, 2, 3) + random.uniform(-2, 2, 3)
        hidden = leaky(np.hstack([shared, style]) @ orthonormal(random, 8, 32))
        views.append(leaky(hidden @ orthonormal(random, 32, 32)) + random.normal(0, 0.01, (samples, 32)))
        styles.append(style)
    return Data.from_arrays(
        np.stack(views, axis=1), shared, layout="views", graph=graph, nuisance=np.stack(styles, axis=1)
    )


def domains(seed: int = 0, samples: int = 67_500) -> Data:
    """Four Gaussian factors in nine domains: two fixed, two whose mean and sd change."""
    random = Random(seed)
    spread, centre = random.uniform(0.01, 3, (9, 2)), random.uniform(-3, 3, (9, 2))
    domain = np.arange(samples) * 9 // samples
    z = random.standard_normal((samples, 4))
    z[:, 2:] = z[:, 2:] * spread[domain] + centre[domain]
    names = ["fixed0", "fixed1", "changing0", "changing1"]
    return Data.from_arrays(mix(random, z), z, domain, blocks=[0, 0, 1, 2], factor_names=names)


def _transition(random: Random, size: int) -> np.ndarray:
    """Uniform entries and unit columns, better conditioned than three quarters of such matrices."""
    candidates = random.uniform(-1, 1, (1000, size, size))
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    condition = np.linalg.cond(candidates)
    return candidates[np.argmax(condition < np.percentile(condition, 25))]


def temporal(seed: int = 0, samples: int = 100_000) -> Data:
    """TDRL's sequences: eight factors, lag 2, three steps, and noise scaled by the history."""
    random = Random(seed)
    from_first, from_second = _transition(random, 8), _transition(random, 8)
    first, second = random.standard_normal((2, samples, 8))
    noise = random.normal(0, 0.1, (samples, 8)) * (first + second) / 2
    third = leaky(leaky(first @ from_first) + leaky(second @ from_second) + noise)
    z = np.stack([first, second, third], axis=1)
    return Data.from_arrays(mix(random, z), z, layout="time")


def instantaneous(seed: int = 0, samples: int = 20_000) -> Data:
    """Six steps of five factors, with sparse lagged edges and a chain of edges within each step."""
    random = Random(seed)
    chain = 0.5 * np.eye(5, k=1)
    while True:
        # Each factor has two lagged parents: itself and one other.
        edges = np.eye(5) + np.eye(5)[(np.arange(5) + random.randint(1, 5, 5)) % 5].T
        lagged = edges * random.uniform(0.4, 0.8, (5, 5)) * random.choice([-1, 1], (5, 5))
        if np.abs(np.linalg.eigvals(lagged @ np.linalg.inv(np.eye(5) - chain))).max() < 1:
            break
    steps = [random.standard_normal((samples, 5))]
    for _ in range(5):
        drive = leaky(steps[-1] @ lagged)
        z = drive + (1 + 0.5 * np.tanh(drive)) * random.normal(0, 0.2, (samples, 5))
        for index in range(1, 5):
            z[:, index] += 0.5 * z[:, index - 1]
        steps.append(z)
    z = np.stack(steps, axis=1)
    return Data.from_arrays(mix(random, z), z, layout="time", graph=[chain, lagged])


def interventions(seed: int = 0, samples: int = 20_000, edges: Sequence[tuple[int, int]] = ()) -> Data:
    """Before/after pairs of six independent Gaussian factors; one known factor is redrawn in each."""
    random = Random(seed)
    noise, redrawn = random.standard_normal((2, samples, 6))
    intervened = np.eye(6, dtype=bool)[random.randint(6, size=samples)]
    graph = np.zeros((6, 6))
    for edge in edges:
        graph[edge] = 0.8
    z = np.zeros((samples, 2, 6))
    for index in range(6):
        z[..., index] = z @ graph[:, index] + noise[:, None, index]
        z[:, 1, index] = np.where(intervened[:, index], redrawn[:, index], z[:, 1, index])
    return Data.from_arrays(mix(random, z), z, layout="views", intervened=intervened, graph=graph)


def interventions_with_edges(seed: int = 0, samples: int = 20_000) -> Data:
    """As sim:interventions, with three linear edges along which an intervention spreads."""
    return interventions(seed, samples, edges=((0, 1), (1, 2), (3, 4)))


def additive(seed: int = 0, samples: int = 20_000) -> Data:
    """Two blocks of two uniform factors; each block adds its own tanh MLP to 64 features."""
    random = Random(seed)
    z = random.uniform(-np.sqrt(3), np.sqrt(3), (samples, 4))
    x = np.zeros((samples, 64))
    for hidden in np.split(z, 2, axis=1):
        for _ in range(2):
            weights = random.standard_normal((hidden.shape[1], 32)) / np.sqrt(hidden.shape[1])
            hidden = np.tanh(hidden @ weights + random.normal(0, 0.5, 32))
        x += hidden @ random.standard_normal((32, 64)) / np.sqrt(32)
    return Data.from_arrays(x, z, blocks=[0, 0, 1, 1])


SIMULATORS: dict[str, Callable[..., Data]] = {
    "sim:multiview": multiview,
    "sim:domains": domains,
    "sim:temporal": temporal,
    "sim:instantaneous": instantaneous,
    "sim:interventions": interventions,
    "sim:interventions-edges": interventions_with_edges,
    "sim:additive": additive,
}

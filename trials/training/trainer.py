"""The one trainer: for notebooks, Ray workers, confirmation and `pairsmith train`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training import cuda_graph
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache, Diverged, code_moments
from pairsmith.trials.training.optimizers import Group, Optimizer, Rates, rate_share
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.tensor_files import pack, pack_weights, under, unpack

# Looking at the loss waits for a GPU, so it is not done at every step.
STEPS_PER_CHECK = 25
CRITIC_LR = 2e-3
#: Where several initialisations are tried, each gets this share of the steps.
START_SHARE = 0.12
#: How many models an ensemble has.
SEEDS = 3


class Trainer:
    """Trains one config. The result does not depend on how the steps are divided among calls.

    Attributes:
        why_eager: Why a GPU runs the step without a CUDA graph, although the config allows one.
    """

    def __init__(self, config: Config, training: TrainingData, own: OwnParts = ()) -> None:
        self.config = config
        self.why_eager: str | None = None
        self._pinned = Pair.named_in(config, own).pinned(training.data, config.params)
        self.training = training.under(self._pinned.input.scaling)
        self._begin(config.seed)

    def _begin(self, seed: int) -> None:
        training = self.training
        self.step = 0
        self._replay: cuda_graph.Step | None = None
        self.pair = self._pinned.with_settings({})
        self._randomness = Randomness(seed, training.device)
        with self._randomness.active():
            self.objective = training.objective(self.pair)
        self.model = self.objective.model

        self._critic = self.objective.critic_parameters()
        taken = set(self._critic)
        learned = [p for p in self.objective.parameters() if p.requires_grad and p not in taken]
        self._optimizers = [Optimizer(self.pair.optimizer.kind, learned)]
        if self._critic:
            self._optimizers.append(Optimizer("adamw", self._critic))

    def advance(self, until: int) -> dict[str, float]:
        """Train up to step `until`, and return each loss term's mean over those steps."""
        if not self.step and self.pair.starts > 1:
            others = np.random.SeedSequence(self.config.seed).generate_state(self.pair.starts - 1).tolist()
            self._begin(min([self.config.seed, *others], key=self._early_loss))
        return self.continue_to(until)

    def _early_loss(self, seed: int) -> float:
        """Return the training loss soon after a start from `seed`. It reads no factors and no held-out data."""
        steps = math.ceil(START_SHARE * self.config.steps)
        self._begin(seed)
        try:
            self.continue_to(steps * 3 // 4)
            return self.continue_to(steps)["loss"]
        except Diverged:
            return math.inf

    def continue_to(self, until: int) -> dict[str, float]:
        """Do what `advance` does, without the choice among several starts."""
        self.objective.train()
        totals: dict[str, Tensor] = {}
        first = self.step
        with self._randomness.active(), torch.enable_grad():
            while self.step < until:
                for name, value in self._train_one_batch().items():
                    totals[name] = totals[name] + value if name in totals else value
                self.step += 1
                if (self.step % STEPS_PER_CHECK == 0 or self.step == until) and not totals["loss"].isfinite():
                    raise Diverged(f"The loss was not finite by step {self.step}.")
        return {name: float(total) / (self.step - first) for name, total in totals.items()}

    def _train_one_batch(self) -> dict[str, Tensor]:
        progress, share = self.step / self.config.steps, rate_share(self.step, self.config.steps)
        lrs = [lr * share for lr in (self.pair.optimizer.lr, CRITIC_LR)[: len(self._optimizers)]]
        # The first step shows which weights have a gradient, and gives SOAP its bases.
        replays = self.step and self.config.compiled and not self.why_eager and cuda_graph.available(self.model.device)
        try:
            return self._graph_step(progress, lrs) if replays else self._eager_step(progress, lrs)
        except torch.linalg.LinAlgError as error:
            raise Diverged(f"The gradients were not finite at step {self.step + 1}.") from error

    def _backward(self, progress: Any) -> dict[str, Tensor]:
        """Draw a batch, give each optimiser's weights their gradients, and return the logged terms."""
        out = self.objective.run(self.training.draw(self.pair.optimizer.batch_size), progress)
        losses = [self.objective.loss(out)]
        if self._critic:
            losses.append(self.objective.critic_loss(out))
        for optimizer, loss in zip(self._optimizers, losses, strict=True):
            optimizer.zero_grad()
            loss.backward(inputs=optimizer.parameters)
        return out.terms

    def _eager_step(self, progress: float, lrs: Sequence[float]) -> dict[str, Tensor]:
        terms = self._backward(progress)
        for optimizer, lr in zip(self._optimizers, lrs, strict=True):
            optimizer.step(lr)
        return terms

    def _graph_step(self, progress: float, lrs: Sequence[float]) -> dict[str, Tensor]:
        groups = [(group, lr) for each, lr in zip(self._optimizers, lrs, strict=True) for group in each.groups]
        rates = [group.next_rates(lr) for group, lr in groups]
        schedule = torch.tensor([(progress, 0, 0), *rates])
        if self._replay is None:
            self._replay = self._captured([group for group, _ in groups], schedule)
        self._schedule.copy_(schedule)
        terms = self._replay()
        for group, _ in groups:
            group.renew_bases()
        return dict(zip(self._term_names, terms, strict=True))

    def _captured(self, groups: Sequence[Group], schedule: Tensor) -> cuda_graph.Step:
        """Return the step as a graph or, if that fails, as it is. It reads its progress and rates from one tensor."""
        self._schedule = schedule.to(self.model.device)

        def step() -> Tensor:
            terms = self._backward(self._schedule[0, 0])
            for group, rates in zip(groups, self._schedule[1:], strict=True):
                group.update(Rates(*rates))
            self._term_names = list(terms)
            return torch.stack([term.float() for term in terms.values()])

        try:
            return cuda_graph.captured(step, self.objective, [each for group in groups for each in group.tensors()])
        except cuda_graph.NotCapturable as reason:
            self.why_eager = str(reason)
            return step

    def code_caches(self) -> list[CodeCache]:
        """Return the codes of each model as it stands, for an `Evaluator`."""
        return [CodeCache.of(self.model, self.objective.stochastic)]

    def weights(self) -> bytes:
        """Return every learned tensor as a safetensors file, which also says how to build the model."""
        moments = code_moments(self.model, self.training.data) if "decoder" in self.pair.task.gives else {}
        return pack_weights(self.objective.state_dict() | moments, self.model)

    def save(self) -> bytes:
        """Return all that `restore` needs to continue from here, on a CPU exactly, as a safetensors file."""
        tensors = {f"weights.{name}": value for name, value in self.objective.state_dict().items()}
        tensors |= {f"random.{index}": state for index, state in enumerate(self._randomness.states)}
        for index, optimizer in enumerate(self._optimizers):
            tensors |= {f"optimizer{index}.{name}": value for name, value in optimizer.save().items()}
        return pack(tensors, {"step": self.step})

    def restore(self, saved: bytes) -> None:
        tensors, about = unpack(saved)
        if not tensors:
            return
        self.step, self._replay = about["step"], None
        self.objective.load_state_dict(under("weights", tensors))
        for index, optimizer in enumerate(self._optimizers):
            optimizer.restore(under(f"optimizer{index}", tensors))
        states = self._randomness.states
        self._randomness.states = [tensors.get(f"random.{index}", own) for index, own in enumerate(states)]


class Ensemble(Trainer):
    """The model of `config`, trained beside companions on other seeds. Stability scores their agreement."""

    def __init__(self, config: Config, training: TrainingData, own: OwnParts = ()) -> None:
        super().__init__(config, training, own)
        seeds = np.random.SeedSequence([config.seed, SEEDS]).generate_state(SEEDS - 1).tolist()
        self.companions = [Trainer(config.model_copy(update={"seed": seed}), training, own) for seed in seeds]

    def advance(self, until: int) -> dict[str, float]:
        for companion in self.companions:
            companion.advance(until)
        return super().advance(until)

    def code_caches(self) -> list[CodeCache]:
        return [*super().code_caches(), *(codes for companion in self.companions for codes in companion.code_caches())]

    def save(self) -> bytes:
        saves = [super().save(), *(companion.save() for companion in self.companions)]
        return pack({str(n): torch.frombuffer(bytearray(each), dtype=torch.uint8) for n, each in enumerate(saves)}, {})

    def restore(self, saved: bytes) -> None:
        for number, tensor in unpack(saved)[0].items():
            Trainer.restore([self, *self.companions][int(number)], tensor.numpy().tobytes())

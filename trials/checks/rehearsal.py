"""A training step on torch's `meta` device, which has shapes but no values, and needs no hardware.

It shows whether a pair would run on a GPU.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pairsmith.core.data.dataset import Data
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

aten = torch.ops.aten
COPYING = (aten.copy_, aten._to_copy)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class MixedDevices(RuntimeError):
    """What a GPU would refuse."""


def _on_cpu(tensor: Tensor) -> Tensor:
    """Ones pass for finite, true and not empty."""
    return torch.ones((), dtype=tensor.dtype).expand(tensor.shape) if tensor.is_meta else tensor


class AsOnAGpu(TorchDispatchMode):
    """Gives `meta` the rules of a GPU. By itself it allows some mixing, and refuses to read values."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, kind = kwargs or {}, func.overloadpacket
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        on_device = any(tensor.is_meta for tensor in tensors)
        # A GPU takes single numbers and indices from the CPU.
        must_be_there = [args[0], *args[2:3]] if kind in INDEXING else [] if kind in COPYING else tensors
        if on_device and any(each.is_cpu and each.dim() for each in must_be_there):
            raise MixedDevices(f"{kind.__name__} got one tensor on the model's device and one on the CPU.")
        return self._with_stand_ins(func, args, kwargs) if on_device else func(*args, **kwargs)

    def _with_stand_ins(self, func: Any, args: Any, kwargs: Any) -> Any:
        """An operation that needs values is done on the CPU, with ones."""
        try:
            return func(*args, **kwargs)
        except RuntimeError as error:
            if not (isinstance(error, NotImplementedError) or READS_VALUES & {*func.tags}):
                raise
        made = func(*tree_map_only(Tensor, _on_cpu, args), **tree_map_only(Tensor, _on_cpu, kwargs))
        return made if func.overloadpacket in COPYING else tree_map_only(Tensor, lambda each: each.to("meta"), made)


def rehearse(config: Config, data: Data, own: OwnParts = ()) -> None:
    """Take `config`'s first step as a GPU would.

    Raises:
        MixedDevices: If a GPU would refuse it. Any other error only means that it cannot be tried without values.
    """
    with AsOnAGpu():
        try:
            Trainer(config, TrainingData(data, "meta"), own).continue_to(1)
        except TypeError as error:
            if "meta device type tensor to numpy" not in str(error):
                raise
            raise MixedDevices("NumPy cannot read a tensor that is on the model's device.") from error

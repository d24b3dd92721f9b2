"""A model as `.pt2` files, which torch runs without pairsmith."""

import io
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from pairsmith.core._utils.precision import in_float32
from pairsmith.core.model.model import Model
from pairsmith.core.vision.backbone import Backbone


class _OneView(nn.Module):
    """The model, for the features of one view alone."""

    def __init__(self, model: Model, view: int) -> None:
        super().__init__()
        widths = model.shape.views
        self.model, self._around = model, (sum(widths[:view]), sum(widths[view + 1 :]))
        self.register_buffer("flags", torch.eye(len(widths))[view].clone())

    def forward(self, x: Tensor) -> Tensor:
        return self.model(
            torch.cat([F.pad(x, self._around), self.get_buffer("flags").to(x.dtype).expand(x.shape[0], -1)], dim=1)
        )


@in_float32()
def _exported(module: nn.Module, example: Tensor, sizes: dict[int, Any]) -> bytes:
    exported = torch.export.export(module.eval(), (example,), dynamic_shapes=(sizes,))
    for node in list(exported.graph.nodes):
        node.meta.pop("stack_trace", None)  # holds this machine's paths
        if node.target is torch.ops.aten._assert_tensor_metadata.default:
            exported.graph.erase_node(node)  # would refuse float64, which the scaler takes
    exported.graph_module.recompile()
    file = io.BytesIO()
    torch.export.save(exported, file)
    return file.getvalue()


def program(model: Model) -> bytes:
    example = torch.zeros(2, model.shape.features, dtype=model.scaler.input_type, device=model.device)
    return _exported(model, example, {0: Dim("rows")})


def view_program(model: Model, view: int) -> bytes:
    example = torch.zeros(2, model.shape.views[view], dtype=model.scaler.input_type)
    return _exported(_OneView(model, view), example, {0: Dim("rows")})


def image_program(model: Model, backbone: Backbone) -> bytes:
    example = torch.zeros(2, len(backbone.card.mean), 40, 48, dtype=torch.float32)
    return _exported(nn.Sequential(backbone, model), example, dict.fromkeys((0, 2, 3), Dim.DYNAMIC))

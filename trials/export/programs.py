"""A model as files that run without pairsmith: `.pt2` for torch, and `.onnx` for other runtimes."""

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from pairsmith.core._utils.errors import optional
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


def _with_example(model: Model, view: int | None) -> tuple[nn.Module, Tensor]:
    """Return the module for whole rows, or for one view's own features, and some rows that it takes."""
    width = model.shape.features if view is None else model.shape.views[view]
    example = torch.zeros(2, width, dtype=model.scaler.input_type, device=model.device)
    return model if view is None else _OneView(model, view), example


def program(model: Model, view: int | None = None) -> bytes:
    return _exported(*_with_example(model, view), {0: Dim("rows")})


@in_float32()
def onnx_program(model: Model, view: int | None = None) -> bytes:
    optional("onnxscript", "onnx")
    module, example = _with_example(model, view)
    with warnings.catch_warnings(action="ignore"):
        exported = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=["x"],
            output_names=["codes"],
            dynamic_shapes=({0: Dim("rows")},),
            dynamo=True,
            verbose=False,
        )
    assert exported is not None
    for node in exported.model.graph:
        node.metadata_props.clear()  # holds this machine's paths
    return bytes(exported.model_proto.SerializeToString())


def image_program(model: Model, backbone: Backbone) -> bytes:
    example = torch.zeros(2, len(backbone.card.mean), 40, 48, dtype=torch.float32)
    return _exported(nn.Sequential(backbone, model), example, dict.fromkeys((0, 2, 3), Dim.DYNAMIC))

"""A function of tensors as a graph that other settings can share.

The function runs once with its real settings. Its numbers and random draws then become inputs of the graph, so
parts need no change, and a compiled run draws what an eager one does.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx
from torch.overrides import TorchFunctionMode

aten = torch.ops.aten
ARITHMETIC = (aten.add, aten.sub, aten.rsub, aten.mul, aten.div, aten.lt, aten.le, aten.gt, aten.ge)
#: These read no more of a tensor than its shape.
DRAWS_LIKE = (aten.rand_like, aten.randn_like, aten.randint_like, aten.bernoulli_, aten.normal_, aten.uniform_)


class Uncompilable(Exception):
    """Says why a step cannot be compiled, as the end of a sentence."""


@dataclass
class Trace:
    """`graph(*given, *held, *drawn, numbers)` does what the function did."""

    graph: fx.GraphModule
    held: list[Tensor] = field(default_factory=list)
    draws: list[Callable[[], Tensor]] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The same for all traces that one kernel can run."""
        inputs = [node.meta["like"] for node in self.graph.graph.find_nodes(op="placeholder")]
        return hashlib.sha256(f"{self.graph.code}{inputs}".encode()).hexdigest()

    def examples(self) -> tuple[Tensor, ...]:
        return tuple(_empty(*node.meta["like"]) for node in self.graph.graph.find_nodes(op="placeholder"))


def _like(tensor: Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.dtype


def _empty(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype)


class _ValuesHidden(TorchFunctionMode):
    """A value that leaves torch would become a constant of the graph."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ in ("numpy", "__array__", "tolist", "item", "__bool__", "__float__", "__int__", "__index__"):
            raise Uncompilable("a part reads the value of a tensor or of `progress`, as `if`, `min` and `.item()` do")
        return func(*args, **(kwargs or {}))


def _shape_depends_on_values(node: fx.Node) -> bool:
    if node.target is aten.index.Tensor:
        return any(index.meta["val"].dtype == torch.bool for index in node.all_input_nodes[1:])
    return torch.Tag.dynamic_output_shape in getattr(node.target, "tags", ())


def _draw(node: fx.Node) -> Callable[[], Tensor]:
    operation: Any = node.target
    if not node.all_input_nodes:
        return partial(operation, *node.args, **node.kwargs)
    if operation.overloadpacket not in DRAWS_LIKE or node.all_input_nodes[1:]:
        raise Uncompilable(f"a part calls {operation.overloadpacket.__name__}, whose draws depend on a tensor")
    return partial(operation, _empty(*_like(node.meta["val"])), *node.args[1:], **node.kwargs)


def _takes_a_number(node: fx.Node) -> bool:
    return (
        getattr(node.target, "overloadpacket", None) in ARITHMETIC
        and isinstance(node.args[1], float)
        and node.all_input_nodes[0].meta["val"].dtype == torch.float32
    )


def trace(function: Callable[..., Sequence[Tensor]], given: Sequence[Tensor]) -> Trace:
    """Runs `function(*given)`. Other tensors that it reaches are `held`."""
    from torch.fx.experimental.proxy_tensor import make_fx  # It takes seconds to import.

    def watched(tensors: list[Tensor]) -> Sequence[Tensor]:
        with _ValuesHidden():
            return function(*tensors)

    recorded = make_fx(watched)(list(given))
    graph = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    held: dict[int, tuple[Tensor, fx.Node]] = {}
    draws: list[Callable[[], Tensor]] = []
    numbers: list[float] = []

    def new_input(like: Tensor) -> fx.Node:
        node = graph.placeholder(f"input{len(graph.nodes)}")
        node.meta["like"] = _like(like)
        return node

    for node, tensor in zip(recorded.graph.find_nodes(op="placeholder"), given, strict=True):
        copies[node] = new_input(tensor)
    for node in recorded.graph.find_nodes(op="get_attr", sort=True):
        tensor = getattr(recorded, str(node.target))
        if id(tensor) not in held:
            held[id(tensor)] = tensor, new_input(tensor)
        copies[node] = held[id(tensor)][1]
    for node in recorded.graph.nodes:
        if _shape_depends_on_values(node):
            raise Uncompilable("a part makes a tensor whose shape depends on the data")
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            draws.append(_draw(node))
            copies[node] = new_input(node.meta["val"])
    table = new_input(torch.empty(sum(map(_takes_a_number, recorded.graph.nodes))))
    for node in (node for node in recorded.graph.nodes if node not in copies):
        number = graph.call_function(aten.select.int, (table, 0, len(numbers))) if _takes_a_number(node) else None
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta = {}
        if number:
            numbers.append(node.args[1])
            copies[node].target = node.target.overloadpacket.Tensor
            copies[node].update_arg(1, number)
    graph.eliminate_dead_code()
    return Trace(fx.GraphModule({}, graph), [tensor.detach() for tensor, _ in held.values()], draws, numbers)

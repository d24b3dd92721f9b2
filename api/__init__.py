"""Search task–constraint pairs for representation learning.

Names load on first use, so importing this package loads neither torch, Ray nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsmith import constraints as constraints
    from pairsmith import tasks as tasks
    from pairsmith.core.data.dataset import Data as Data
    from pairsmith.core.data.read import read_data as read_data
    from pairsmith.core.errors import InputError as InputError
    from pairsmith.core.errors import SearchError as SearchError
    from pairsmith.core.forward import Batch as Batch
    from pairsmith.core.forward import Forward as Forward
    from pairsmith.core.metrics.scoring import score as score
    from pairsmith.core.metrics.truth import Truth as Truth
    from pairsmith.core.params import Param as Param
    from pairsmith.core.parts import Constraint as Constraint
    from pairsmith.core.parts import Encoder as Encoder
    from pairsmith.core.parts import Task as Task
    from pairsmith.core.ranges import choice as choice
    from pairsmith.core.ranges import loguniform as loguniform
    from pairsmith.core.ranges import uniform as uniform
    from pairsmith.core.shape import Shape as Shape
    from pairsmith.search.launch import tune as tune
    from pairsmith.search.result import Result as Result
    from pairsmith.spaces.config import Config as Config
    from pairsmith.spaces.space import Space as Space
    from pairsmith.trials.conformance import check as check
    from pairsmith.trials.learner import build as build
    from pairsmith.trials.representation import load as load
    from pairsmith.trials.training import train as train

_HOMES = {
    "Batch": "core.forward",
    "Config": "spaces.config",
    "Constraint": "core.parts",
    "Data": "core.data.dataset",
    "Encoder": "core.parts",
    "Forward": "core.forward",
    "InputError": "core.errors",
    "Param": "core.params",
    "Result": "search.result",
    "SearchError": "core.errors",
    "Shape": "core.shape",
    "Space": "spaces.space",
    "Task": "core.parts",
    "Truth": "core.metrics.truth",
    "build": "trials.learner",
    "check": "trials.conformance",
    "choice": "core.ranges",
    "load": "trials.representation",
    "loguniform": "core.ranges",
    "read_data": "core.data.read",
    "score": "core.metrics.scoring",
    "train": "trials.training",
    "tune": "search.launch",
    "uniform": "core.ranges",
}

if not TYPE_CHECKING:
    __all__ = [*_HOMES, "constraints", "tasks"]

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f"pairsmith.{_HOMES[name]}"), name)
        if name in ("constraints", "tasks"):
            return import_module(f"pairsmith.{name}")
        if name == "__version__":
            return import_module("pairsmith.core.release").VERSION
        raise AttributeError(f"module 'pairsmith' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__

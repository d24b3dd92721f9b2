"""Search task–constraint pairs for representation learning.

Names load on first use, so importing this package loads neither torch, Ray nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairsmith import constraints as constraints
    from pairsmith import tasks as tasks
    from pairsmith.core._utils.errors import InputError as InputError
    from pairsmith.core._utils.errors import SearchError as SearchError
    from pairsmith.core.data.truth import Truth as Truth
    from pairsmith.core.datasets.reading import read_data as read_data
    from pairsmith.core.metrics.scoring import score as score
    from pairsmith.core.parts.base import Constraint as Constraint
    from pairsmith.core.parts.base import Encoder as Encoder
    from pairsmith.core.parts.base import Task as Task
    from pairsmith.core.parts.forward import Batch as Batch
    from pairsmith.core.parts.forward import Forward as Forward
    from pairsmith.core.parts.params import Param as Param
    from pairsmith.core.parts.ranges import choice as choice
    from pairsmith.core.parts.ranges import loguniform as loguniform
    from pairsmith.core.parts.ranges import uniform as uniform
    from pairsmith.core.parts.readout import Readout as Readout
    from pairsmith.core.parts.shape import Shape as Shape
    from pairsmith.core.readers.assembly import Data as Data
    from pairsmith.estimators import PairModel as PairModel
    from pairsmith.estimators import PairSearch as PairSearch
    from pairsmith.search.result import Result as Result
    from pairsmith.search.results.comparing.comparison import compare as compare
    from pairsmith.search.tune import tune as tune
    from pairsmith.spaces.config import Config as Config
    from pairsmith.spaces.space import Space as Space
    from pairsmith.trials.build import build as build
    from pairsmith.trials.checks.conformance import check as check
    from pairsmith.trials.export.representation import load as load
    from pairsmith.trials.train import train as train

_HOMES = {
    "Batch": "core.parts.forward",
    "Config": "spaces.config",
    "Constraint": "core.parts.base",
    "Data": "core.readers.assembly",
    "Encoder": "core.parts.base",
    "Forward": "core.parts.forward",
    "InputError": "core._utils.errors",
    "PairModel": "estimators",
    "PairSearch": "estimators",
    "Param": "core.parts.params",
    "Readout": "core.parts.readout",
    "Result": "search.result",
    "SearchError": "core._utils.errors",
    "Shape": "core.parts.shape",
    "Space": "spaces.space",
    "Task": "core.parts.base",
    "Truth": "core.data.truth",
    "build": "trials.build",
    "check": "trials.checks.conformance",
    "choice": "core.parts.ranges",
    "compare": "search.results.comparing.comparison",
    "load": "trials.export.representation",
    "loguniform": "core.parts.ranges",
    "read_data": "core.datasets.reading",
    "score": "core.metrics.scoring",
    "train": "trials.train",
    "tune": "search.tune",
    "uniform": "core.parts.ranges",
}

if not TYPE_CHECKING:
    __all__ = [*_HOMES, "constraints", "tasks"]

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f"pairsmith.{_HOMES[name]}"), name)
        if name in ("constraints", "tasks"):
            return import_module(f"pairsmith.{name}")
        if name == "__version__":
            return import_module("pairsmith.core._utils.release").VERSION
        raise AttributeError(f"module 'pairsmith' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__

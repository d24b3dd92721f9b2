"""Packages that only some inputs need."""

from importlib import import_module
from typing import Any

from pairsmith.core._utils.errors import InputError


def optional(package: str, extra: str = "vision") -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name}. In pairsmith's folder, run: pip install '.[{extra}]'"
        ) from None
    except (ImportError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"{package} is installed but does not load: {error}. Most often, torch and torchvision come from "
            "different builds. Install the two together, from one index."
        ) from None

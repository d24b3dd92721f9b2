"""Everything that can be named in a search, for a person or as JSON."""

import inspect
from typing import Any

from pairsmith.core.datasets import chamber
from pairsmith.core.datasets.causalverse import PREFIX, SPLITS
from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.core.encoders import MLPEncoder, PixelEncoder
from pairsmith.core.metrics.scores import METRICS
from pairsmith.core.model.pixel_decoders import DecoderSettings
from pairsmith.core.model.settings import Augment, InputSettings, ModelSettings, OptimizerSettings, ReadoutSettings
from pairsmith.core.parts.base import Part
from pairsmith.core.readouts import READOUTS
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS
from pairsmith.spaces.config import NO_CONSTRAINT
from pairsmith.spaces.presets import PRESETS

Entry = dict[str, Any]


def _about(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def _part(part: type[Part]) -> Entry:
    params = {
        f"{part.name}.{name}": {"default": p.default, "range": p.search and str(p.search), "about": p.about}
        for name, p in part.declared().items()
    }
    return {
        "name": part.name,
        "about": _about(part),
        "needs": part.needs,
        "gives": part.gives,
        "params": params,
    }


def everything() -> dict[str, list[Entry]]:
    nothing = {
        "name": NO_CONSTRAINT,
        "about": "The task alone (eq. 4).",
        "needs": (),
        "gives": (),
        "params": {},
    }
    return {
        "tasks": [_part(task) for task in TASKS.values()],
        "constraints": [nothing, *map(_part, CONSTRAINTS.values())],
        "shared": [
            _part(part)
            for part in (
                OptimizerSettings,
                InputSettings,
                MLPEncoder,
                PixelEncoder,
                DecoderSettings,
                ModelSettings,
                ReadoutSettings,
                Augment,
            )
        ],
        "readouts": [_part(readout) for readout in READOUTS.values()],
        "presets": [{"name": name, "about": preset.about} for name, preset in PRESETS.items()],
        "metrics": [{"name": name, "about": metric.about} for name, metric in METRICS.items()],
        "data": [
            *({"name": name, "about": _about(simulator)} for name, simulator in SIMULATORS.items()),
            {"name": chamber.NAME, "about": chamber.ABOUT},
            *({"name": PREFIX + split, "about": "CausalVerse images; a download of several GB."} for split in SPLITS),
        ],
    }


def listing_text(sections: dict[str, list[Entry]]) -> str:
    lines = []
    for title, entries in sections.items():
        lines += ["", title.capitalize()]
        for entry in entries:
            needs = f" Needs {', '.join(entry['needs'])}." if entry.get("needs") else ""
            lines.append(f"  {entry['name']:22} {entry['about']}{needs}")
            for key, param in entry.get("params", {}).items():
                searched = f", searched over {param['range']}" if param["range"] else ""
                about = f"  ({param['about']})" if param["about"] else ""
                lines.append(f"  {'':22}   {key} = {param['default']}{searched}{about}")
    return "\n".join(lines[1:])

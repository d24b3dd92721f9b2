"""The winner as a logged model, which needs MLflow and torch but not pairsmith."""

import re
import tempfile
import time
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus, Metric

from pairsmith.search.tracking.ledger import plain_key, readings
from pairsmith.spaces.stored import StoredConfig

KEY = "pairsmith.model"

# Stored as source, not as a pickle, which would name this package.
LOADER = """import unicodedata
import warnings

import mlflow
import numpy as np
import pandas as pd


def plain(name):
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def by_name(frame, names, own_names):
    frame = frame.reset_index([level for level in frame.index.names if level in names and level not in frame])
    labels, places = [str(label) for label in frame.columns], {}
    for place, label in enumerate(labels):
        places.setdefault(plain(label), []).append(place)
    found = [places.get(plain(name), []) for name in names]
    found = [[at for at in alike if labels[at] == name] or alike for name, alike in zip(names, found)]
    if all(len(each) == 1 for each in found) and len({each[0] for each in found}) == len(names):
        return frame.iloc[:, [each[0] for each in found]]
    if own_names and labels != [str(place) for place in range(len(labels))]:
        wrong = [name for name, each in zip(names, found) if len(each) != 1] or names
        raise ValueError(f"The model was trained on the columns {wrong}. The input must have each of them once.")
    if own_names:
        warnings.warn(f"The input's columns have no names, so they are taken to be {names}.")
    return frame


def as_rows(x, names, own_names):
    if isinstance(x, (pd.Series, np.void)) or (isinstance(x, dict) and not any(map(np.ndim, x.values()))):
        return as_rows(np.atleast_1d(x) if isinstance(x, np.void) else [x], names, own_names)[0]
    listed = isinstance(x, list) and x and isinstance(x[0], (dict, pd.Series))
    if listed or isinstance(x, (dict, pd.DataFrame)) or getattr(getattr(x, "dtype", None), "names", None):
        frame = by_name(pd.DataFrame(x), names, own_names) if names else pd.DataFrame(x)
        x = frame.to_numpy(np.float64, na_value=np.nan)
    elif hasattr(x, "detach"):
        x = x.detach().cpu().to_dense().float().numpy()
    elif hasattr(x, "toarray"):
        x = x.toarray()
    rows = np.array(np.ma.asarray(x, np.float32).filled(np.nan), order="C")
    if not np.isfinite(rows).all():
        raise ValueError(f"The input at {np.argwhere(~np.isfinite(rows))[0].tolist()} is missing, NaN or infinite.")
    return rows


class Encoder(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        import torch

        self.module = torch.export.load(context.artifacts["encoder"]).module()

    def predict(self, context, model_input, params=None):
        import torch

        rows = as_rows(model_input, context.model_config["features"], context.model_config["own_names"])
        with torch.no_grad():
            if context.model_config["images"]:
                return self.module(torch.from_numpy(rows)).numpy()
            codes = self.module(torch.from_numpy(rows.reshape(-1, rows.shape[-1]))).numpy()
        return codes.reshape(*rows.shape[:-1], codes.shape[-1])


mlflow.models.set_model(Encoder())
"""


def _save(config: StoredConfig, program: Path, scratch: Path) -> Path:
    from mlflow import pyfunc

    assert config.data is not None
    (loader := scratch / "loader.py").write_text(LOADER)
    pyfunc.save_model(
        folder := scratch / "model",
        python_model=str(loader),
        artifacts={"encoder": str(program)},
        model_config={
            "features": [] if config.data.backbone else config.data.features,
            "own_names": config.data.own_names,
            "images": bool(config.data.backbone),
        },
        signature=False,
        pip_requirements=[f"torch>={config.versions['torch'].partition('+')[0]}", f"numpy=={np.__version__}"],
    )
    (folder / "config.json").write_text(config.model_dump_json(indent=2), "utf-8")
    return folder


def _scores(config: StoredConfig) -> dict[str, float]:
    """This one model's, but for the mean over seeds."""
    metric, over_seeds = config.metric.replace("-", "_"), config.scores.get("confirmation", {})
    scores = {f"test_{key}": value for key, value in (config.scores.get("test") or {}).items()}
    scores |= {} if over_seeds else {f"best_validation_{metric}": config.scores["validation"]}
    return scores | {f"mean_test_{metric}": over_seeds.get("test_metric", over_seeds.get("test_mcc"))}


def log_winner(
    client: MlflowClient,
    experiment: str,
    source: str,
    search: str,
    tags: Mapping[str, str],
    config: StoredConfig,
    program: Path,
) -> str:
    """Make `program`, which the run `source` trained, the one model of `search`. Returns its URI."""
    key = f"{search} {program.stem} {zlib.crc32(config.model_dump_json().encode()):08x}"
    earlier = client.search_logged_models([experiment], f"tags.`{KEY}` LIKE '{search} %'")
    name = re.sub(r"""[/:.%"']""", "_", f"{tags['search']} - {config.label}")[:250]
    settings = {"task": config.task, "constraint": config.constraint, **config.params}
    settings |= {"seed": config.seed, "steps": config.steps, "stop_step": config.last_step}
    params = {plain_key(name): str(value) for name, value in settings.items()}
    model = next((each for each in earlier if each.tags[KEY] == key), None) or client.create_logged_model(
        experiment, name, source, {**tags, KEY: key}, params
    )
    if model.status != LoggedModelStatus.READY:
        with tempfile.TemporaryDirectory() as scratch:
            client.log_model_artifacts(model.model_id, str(_save(config, program, Path(scratch))))
        scores = readings(_scores(config), time.time(), config.last_step)
        client.log_batch(source, [Metric(*each, model_id=model.model_id) for each in scores])
        outputs = client.get_run(source).outputs
        if not (outputs and any(each.model_id == model.model_id for each in outputs.model_outputs)):
            client.log_outputs(source, [LoggedModelOutput(model.model_id, config.last_step)])
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    for beaten in (each for each in earlier if each.model_id != model.model_id):
        client.delete_logged_model(beaten.model_id)
    return f"models:/{model.model_id}"

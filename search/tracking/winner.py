"""The winner as a logged model, which needs MLflow and torch but not pairsmith."""

import inspect
import re
import tempfile
import time
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus, Metric

from pairsmith.core.data import matching
from pairsmith.search.tracking.runs import metric_values, plain_key
from pairsmith.spaces.stored import StoredConfig

KEY = "pairsmith.model"

MATCHER_IMPORT = f"from {matching.__name__} import in_training_order\n"


def _loader_source() -> str:
    """Return the model's code as one file. It is stored as source, since a pickle would name this package."""
    loader = Path(__file__).with_name("model_loader.py").read_text("utf-8")
    return loader.replace(MATCHER_IMPORT, inspect.getsource(matching))


def _save(config: StoredConfig, program: Path, scratch: Path) -> Path:
    from mlflow import pyfunc

    card = config.data
    assert card is not None
    (loader := scratch / "loader.py").write_text(_loader_source(), "utf-8")
    pyfunc.save_model(
        folder := scratch / "model",
        python_model=str(loader),
        artifacts={"encoder": str(program)},
        model_config={
            "features": [] if card.backbone else card.features,
            "own_names": card.own_names,
            "layer": card.layer,
            "reserved": card.other_columns,
            "missing": card.missing,
            "images": bool(card.backbone),
        },
        signature=False,
        # MLflow would copy the working folder's pyproject.toml and uv.lock, which can hold tokens.
        uv_project_path=scratch,
        pip_requirements=[f"torch>={config.versions['torch'].partition('+')[0]}", f"numpy=={np.__version__}"],
    )
    (folder / "config.json").write_text(config.model_dump_json(indent=2), "utf-8")
    return folder


def _scores(config: StoredConfig) -> dict[str, float]:
    """Return the test scores of this one model, and the mean test score of its pair over fresh seeds."""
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
    """Make `program`, which the run `source` trained, the model of `search`. Returns its URI."""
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
        scores = metric_values(_scores(config), time.time(), config.last_step)
        client.log_batch(source, [Metric(*each, model_id=model.model_id) for each in scores])
        outputs = client.get_run(source).outputs
        if not (outputs and any(each.model_id == model.model_id for each in outputs.model_outputs)):
            client.log_outputs(source, [LoggedModelOutput(model.model_id, config.last_step)])
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return f"models:/{model.model_id}"

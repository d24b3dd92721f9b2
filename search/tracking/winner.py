"""The winner as a logged model, which needs MLflow and torch but not pairsmith."""

import tempfile
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus

from pairsmith.search.state.plan import Plan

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
            codes = self.module(torch.from_numpy(rows.reshape(-1, rows.shape[-1]))).numpy()
        return codes.reshape(*rows.shape[:-1], codes.shape[-1])


mlflow.models.set_model(Encoder())
"""


def log_winner(client: MlflowClient, experiment: str, parent: str, plan: Plan, program: Path) -> str:
    """Log `program` unless it is there already, and return its URI."""
    from mlflow import pyfunc

    key = f"{plan.id} {program.stem}"
    found = client.search_logged_models([experiment], f"tags.`pairsmith.model` = '{key}'")
    model = found[0] if found else client.create_logged_model(experiment, "winner", parent, {"pairsmith.model": key})
    if model.status != LoggedModelStatus.READY:
        with tempfile.TemporaryDirectory() as scratch:
            (loader := Path(scratch) / "loader.py").write_text(LOADER)
            pyfunc.save_model(
                Path(scratch) / "model",
                python_model=str(loader),
                artifacts={"encoder": str(program)},
                model_config={
                    "features": [] if plan.data.backbone else plan.data.features,
                    "own_names": plan.data.goes_by_name,
                },
                signature=False,
                pip_requirements=[f"torch>={plan.versions['torch'].partition('+')[0]}", f"numpy=={np.__version__}"],
            )
            client.log_model_artifacts(model.model_id, str(Path(scratch) / "model"))
        outputs = client.get_run(parent).outputs
        if not (outputs and any(each.model_id == model.model_id for each in outputs.model_outputs)):
            client.log_outputs(parent, [LoggedModelOutput(model.model_id, 0)])
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return f"models:/{model.model_id}"

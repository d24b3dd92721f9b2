"""The winner as a logged model, which needs MLflow and torch but not pairsmith."""

import tempfile
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus

from pairsmith.search.state.plan import Plan

# Stored as source, not as a pickle, which would name this package.
LOADER = """import mlflow
import numpy as np


class Encoder(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        import torch

        self.module = torch.export.load(context.artifacts["encoder"]).module()

    def predict(self, context, model_input, params=None):
        import torch

        names = context.model_config["features"]
        if names and set(names) <= set(getattr(model_input, "columns", ())):
            model_input = model_input[names]
        with torch.no_grad():
            return self.module(torch.tensor(np.asarray(model_input, dtype=np.float32))).numpy()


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
                model_config={"features": [] if plan.data.backbone else plan.data.features},
                signature=False,
                pip_requirements=[f"torch>={plan.versions['torch'].partition('+')[0]}", f"numpy=={np.__version__}"],
            )
            client.log_model_artifacts(model.model_id, str(Path(scratch) / "model"))
        outputs = client.get_run(parent).outputs
        if not (outputs and any(each.model_id == model.model_id for each in outputs.model_outputs)):
            client.log_outputs(parent, [LoggedModelOutput(model.model_id, 0)])
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return f"models:/{model.model_id}"

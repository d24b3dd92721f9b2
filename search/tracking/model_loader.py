"""The code of the logged MLflow model, which runs where pairsmith is not installed.

The model holds this file as source, with the matcher's own source in place of the line that imports it.
"""

from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from pairsmith.core.data.matching import in_training_order


def as_rows(x: Any, config: dict[str, Any]) -> np.ndarray:
    """Return `x` as a float64 array, with its columns in the order of training."""
    if config["features"]:
        x = in_training_order(x, config["features"], config["own_names"], config["layer"], config["reserved"])
    if hasattr(x, "iloc"):
        x = x.to_numpy(np.float64, na_value=np.nan)
    elif hasattr(x, "detach"):
        x = x.detach().cpu().to_dense().double().numpy()
    elif hasattr(x, "toarray"):
        x = x.toarray()
    rows = np.array(np.ma.asarray(x, np.float64).filled(np.nan), order="C")
    refused = np.isinf(rows) if config.get("missing") else ~np.isfinite(rows)
    if refused.any():
        raise ValueError(f"The input at {np.argwhere(refused)[0].tolist()} is missing, NaN or infinite.")
    return rows


class Encoder(PythonModel):
    def load_context(self, context: Any) -> None:
        import torch

        program = torch.export.load(context.artifacts["encoder"])
        (name,) = program.graph_signature.user_inputs
        self.dtype = next(node.meta["val"].dtype for node in program.graph.nodes if node.name == name)
        self.module = program.module()

    # MLflow would check the input against a type annotation.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        import torch

        rows = torch.from_numpy(as_rows(model_input, context.model_config)).to(self.dtype)
        with torch.no_grad():
            if context.model_config["images"]:
                return self.module(rows).numpy()
            codes = self.module(rows.reshape(-1, rows.shape[-1])).numpy()
        return codes.reshape(*rows.shape[:-1], codes.shape[-1])


set_model(Encoder())

"""How MLflow's UI first shows the runs."""

import json

from pairsmith.search.results.symbols import SYMBOLS

VIEW = "pairsmith"
_STATE = {
    # Sorted, since MLflow otherwise folds every trial away under its search.
    "orderByKey": "metrics.`score`",
    "orderByAsc": False,
    "searchFilter": "",
    "startTime": "ALL",
    "lifecycleFilter": "Active",
    "modelVersionFilter": "All Runs",
    "datasetsFilter": [],
    "selectedColumns": [
        *(f"metrics.`{name}`" for name in ("score", "test_mcc", *(symbol[0] for symbol in SYMBOLS))),
        *("params.`task`", "params.`constraint`", "tags.`search`", "tags.`state`"),
    ],
}
EXPERIMENT_TAGS = {
    # Without this, the UI opens the experiment in its GenAI view.
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{VIEW}": json.dumps(_STATE),
}


def runs_page(experiment: str) -> str:
    return f"#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"

"""Keeps stock Ray and MLflow from contacting anything outside this machine."""

import os
from pathlib import Path


def local_environment(home: Path) -> dict[str, str]:
    # Ray probes cloud metadata addresses unless it finds a cluster's config.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }

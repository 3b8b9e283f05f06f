"""What SageMaker and Vertex AI tell a container. It wins over `LOGITD_*`, which an image sets for everywhere else."""

import os
from pathlib import Path
from typing import Any


def platform_settings() -> dict[str, Any]:
    """Return the settings that a platform has given, if this runs on one."""
    given = {name: value for name, value in os.environ.items() if value}
    folder = Path(given.get("SM_MODEL_DIR", "/opt/ml/model"))
    on_sagemaker = folder.is_dir()
    found = {
        "port": given.get("AIP_HTTP_PORT") or given.get("SAGEMAKER_BIND_TO_PORT") or (on_sagemaker and 8080),
        "store": given.get("AIP_STORAGE_URI") or (on_sagemaker and any(folder.iterdir()) and str(folder)),
        "health_route": given.get("AIP_HEALTH_ROUTE"),
        "predict_route": given.get("AIP_PREDICT_ROUTE"),
    }
    return {name: value for name, value in found.items() if value}

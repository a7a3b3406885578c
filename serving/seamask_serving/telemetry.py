"""Several libraries report their use over the network, some as they are imported."""

import os
import sys


def switch_off() -> None:
    """Call this before any of them is imported."""
    # OpenVINO and NNCF fall back to a stub when this module cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

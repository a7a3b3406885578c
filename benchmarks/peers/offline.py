"""Import this before Ultralytics and OpenVINO, so that neither reports usage or downloads anything."""

import os
import shutil
import sys
from pathlib import Path

import matplotlib

HOME = Path(sys.prefix, "settings")
(HOME / "Ultralytics").mkdir(parents=True, exist_ok=True)
shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), HOME / "Ultralytics" / "Arial.ttf")
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(HOME), "ORT_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None

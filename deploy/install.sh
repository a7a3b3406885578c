#!/usr/bin/env bash
# The image's install step: install.sh ENVIRONMENT TRITON_ROOT
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
environment=$1 triton=$2

# TensorRT's bindings alone, in the image's version: plans are then built by the library that will load them.
version=${TRT_VERSION:?the base image sets this}
python3 -m venv --without-pip "$environment"
python3 -m pip --python "$environment/bin/python" install --no-cache-dir --constraint "$checkout/constraints.txt" \
    "$checkout[steps]" cuda-bindings onnx "tensorrt-cu13-bindings==${version%%+*}.*"

# So that plain tritonserver can load --model-config-name=openvino.
"$environment/bin/python" - "$triton/backends" <<'PYTHON'
import sys
from pathlib import Path

from seamask_serving.staging import add_python_backends

add_python_backends(Path(sys.argv[1]))
PYTHON

"""From weights to ONNX graphs and a Triton model repository."""

from seamask_serving import telemetry

telemetry.switch_off()

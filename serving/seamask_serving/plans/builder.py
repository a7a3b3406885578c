"""One builder, for TensorRT on a GPU and for TensorRT-RTX without one."""

from pathlib import Path
from typing import Any

import onnx

from seamask.files import replacing
from seamask_serving.errors import PlanError
from seamask_serving.graph import MAX_BATCH, PIXELS
from seamask_serving.plans.fp16 import to_fp16

TUNED_BATCH = 7  # a frame from each of seven cameras


def build(trt: Any, model: onnx.ModelProto, timing_cache: Path, compute_capability: Any = None) -> bytes:
    """The FP16 plan of a float graph. Only TensorRT-RTX takes a `compute_capability` in place of a GPU."""
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(to_fp16(model).SerializeToString()):
        raise PlanError(f"TensorRT cannot read the graph: {parser.get_error(0)}")

    config = builder.create_builder_config()
    if compute_capability is not None:
        config.num_compute_capabilities = 1
        config.set_compute_capability(compute_capability, 0)
    frame = tuple(network.get_input(0).shape)[1:]
    profile = builder.create_optimization_profile()
    profile.set_shape(PIXELS, *((batch, *frame) for batch in (1, TUNED_BATCH, MAX_BATCH)))
    config.add_optimization_profile(profile)

    timings = config.create_timing_cache(timing_cache.read_bytes() if timing_cache.exists() else b"")
    if timings is None or not config.set_timing_cache(timings, ignore_mismatch=False):  # damaged
        timings = config.create_timing_cache(b"")
        config.set_timing_cache(timings, ignore_mismatch=False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise PlanError("TensorRT could not build a plan; its log, above, says why")
    with replacing(timing_cache) as partial:
        partial.write_bytes(bytes(config.get_timing_cache().serialize()))
    return bytes(plan)

"""Puts a current, checked plan and its side file into a folder. `provide.py` runs this."""

import sys
from pathlib import Path

import onnx
import tensorrt_bindings as trt

from seamask.errors import SeamaskError
from seamask.terminal import err, out
from seamask_serving.machine import find_gpu
from seamask_serving.plans import builder, cache
from seamask_serving.plans.check import check_plan
from seamask_serving.plans.engine import Engine


def main(graph: Path, weights_sha256: str, cache_folder: Path, target: Path) -> None:
    origin = cache.Origin(trt.__version__, str(find_gpu()), weights_sha256, cache.sha256(graph.read_bytes()))

    def build(timing_cache: Path) -> bytes:
        out.print(f"Building a plan of {graph} with TensorRT {origin.tensorrt} for {origin.gpu}. It takes minutes.")
        model = onnx.load(graph)
        plan = builder.build(trt, model, timing_cache)
        height, width = (side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim[1:3])
        check_plan(Engine(trt, plan), graph, (height, width))
        return plan

    cache.write(target, origin, cache.read(graph.parent, origin) or cache.get(cache_folder, origin, build))


try:
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
except (SeamaskError, OSError) as error:
    err.print(f"Error: {error}", style="red")
    sys.exit(1)

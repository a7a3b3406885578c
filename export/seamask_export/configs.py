"""Triton's configs for an ensemble and its three steps, built as protobuf messages."""

from collections.abc import Iterable, Sequence

import onnx
from tritonclient.grpc import model_config_pb2 as triton
from tritonclient.utils import np_to_triton_dtype

from seamask import contract
from seamask.contract import ModelInfo, Tensor
from seamask_serving import graph
from seamask_serving.repository import FLOAT_GRAPH, INT8_GRAPH
from seamask_serving.runtimes import ONNXRUNTIME, TENSORRT, Runtime

MAX_QUEUE = 64  # requests waiting at each step
MAX_QUEUE_WAIT_S = 60  # a request's own timeout can only shorten it

GEOMETRY = Tensor(graph.GEOMETRY, "INT32", (4,))
THRESHOLD = Tensor(graph.THRESHOLD, "FP32", (1,))
WARM_UP_FROM_FILE = (contract.IMAGE, GEOMETRY)  # zeros are not valid for these


class Configs:
    def __init__(self, name: str, info: ModelInfo, model: onnx.ModelProto) -> None:
        self.name, self.info = name, info
        self.pixels, self.slots = _tensors(model.graph.input), _tensors(model.graph.output)

    def preprocess(self) -> triton.ModelConfig:
        config = self._python_step(contract.PREPROCESS, contract.INPUTS, [*self.pixels, GEOMETRY, THRESHOLD])
        config.max_batch_size = 1  # Triton fails a whole batch if one request's BYTES has a wrong length
        return config

    def backbone_heads(self, runtime: Runtime, file: str) -> triton.ModelConfig:
        inputs = [*self.pixels, THRESHOLD] if file == INT8_GRAPH else self.pixels
        config = self._step(contract.BACKBONE_HEADS, runtime.backend, inputs, self.slots)
        config.default_model_filename = file
        if runtime == ONNXRUNTIME:  # the container's native backend may use a GPU
            config.instance_group[0].kind = triton.ModelInstanceGroup.KIND_AUTO
        if runtime == TENSORRT:
            config.instance_group[0].kind = triton.ModelInstanceGroup.KIND_GPU
            config.instance_group[0].gpus.append(0)  # the one that the plan is built on
            tuning = config.optimization
            tuning.input_pinned_memory.enable = tuning.output_pinned_memory.enable = tuning.cuda.graphs = True
            for batch in range(1, graph.MAX_BATCH + 1):  # by itself it would capture only 1 and the maximum
                tuning.cuda.graph_spec.add(batch_size=batch).input[graph.PIXELS].dim.extend(self.pixels[0].dims)
        return config

    def postprocess(self) -> triton.ModelConfig:
        return self._python_step(contract.POSTPROCESS, [*self.slots, GEOMETRY, THRESHOLD], contract.OUTPUTS)

    def ensemble(self, file: str = FLOAT_GRAPH) -> triton.ModelConfig:
        """Takes one image a request: its answers differ in length, so they cannot share a tensor."""
        config = _config(self.name, 1, contract.INPUTS, contract.OUTPUTS)
        config.platform = "ensemble"
        for step in (self.preprocess(), self.backbone_heads(ONNXRUNTIME, file), self.postprocess()):
            config.ensemble_scheduling.step.add(
                model_name=step.name,
                model_version=-1,
                input_map={tensor.name: tensor.name for tensor in step.input},
                output_map={tensor.name: tensor.name for tensor in step.output},
            )
        return self._with_info(config)

    def _python_step(self, suffix: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> triton.ModelConfig:
        return self._with_info(self._step(suffix, "python", inputs, outputs))

    def _step(
        self, suffix: str, backend: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> triton.ModelConfig:
        config = _config(self.name + suffix, graph.MAX_BATCH, inputs, outputs)
        config.backend = backend
        config.instance_group.add(count=1, kind=triton.ModelInstanceGroup.KIND_CPU)
        # No batching delay: a lone frame goes at once, and batches form from what waits while the step is busy.
        queue = config.dynamic_batching.default_queue_policy
        queue.max_queue_size = MAX_QUEUE
        queue.default_timeout_microseconds = MAX_QUEUE_WAIT_S * 1_000_000
        queue.allow_timeout_override = True
        warm_up = config.model_warmup.add(name="blank", batch_size=1)
        for tensor in inputs:
            if not tensor.optional:
                data = {"input_data_file": tensor.name} if tensor in WARM_UP_FROM_FILE else {"zero_data": True}
                sample = triton.ModelWarmup.Input(data_type=_data_type(tensor), dims=tensor.dims, **data)
                warm_up.inputs[tensor.name].CopyFrom(sample)
        return config

    def _with_info(self, config: triton.ModelConfig) -> triton.ModelConfig:
        for name, text in contract.to_parameters(self.info).items():
            config.parameters[name].string_value = text
        return config


def _config(name: str, max_batch: int, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> triton.ModelConfig:
    config = triton.ModelConfig(name=name, max_batch_size=max_batch)
    for tensor in inputs:
        config.input.add(name=tensor.name, data_type=_data_type(tensor), dims=tensor.dims, optional=tensor.optional)
    for tensor in outputs:
        config.output.add(name=tensor.name, data_type=_data_type(tensor), dims=tensor.dims)
    return config


def _data_type(tensor: Tensor) -> str:
    return "TYPE_STRING" if tensor.datatype == "BYTES" else f"TYPE_{tensor.datatype}"


def _tensors(values: Iterable[onnx.ValueInfoProto]) -> list[Tensor]:
    return [
        Tensor(
            value.name,
            np_to_triton_dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)),
            tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim[1:]),
        )
        for value in values
    ]

"""Runs a plan on the GPU, to check it. Triton's own backend is what serves it."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from cuda.bindings import runtime as cuda
from numpy.typing import NDArray

from seamask_serving.errors import PlanError
from seamask_serving.graph import PIXELS, Slots


class Engine:
    def __init__(self, trt: Any, plan: bytes) -> None:
        self._trt, self._logger = trt, trt.Logger(trt.Logger.WARNING)
        self._runtime = trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine and self._engine.create_execution_context()
        if self._context is None:
            raise PlanError("TensorRT cannot load the plan that it built; its log, above, says why")

    def __call__(self, pixels: NDArray[np.uint8]) -> Slots[NDArray[Any]]:
        context, kinds = self._context, cuda.cudaMemcpyKind
        context.set_input_shape(PIXELS, pixels.shape)
        arrays: dict[str, NDArray[Any]] = {PIXELS: np.ascontiguousarray(pixels)}
        for name in Slots._fields:
            dtype = self._trt.nptype(self._engine.get_tensor_dtype(name))
            arrays[name] = np.empty(tuple(context.get_tensor_shape(name)), dtype)
        with ExitStack() as held:
            (stream,) = _checked(cuda.cudaStreamCreate())
            held.callback(cuda.cudaStreamDestroy, stream)
            pointers = {}
            for name, array in arrays.items():
                (pointers[name],) = _checked(cuda.cudaMalloc(array.nbytes))
                held.callback(cuda.cudaFree, pointers[name])
                context.set_tensor_address(name, int(pointers[name]))
            source = arrays.pop(PIXELS)
            _checked(cuda.cudaMemcpy(pointers[PIXELS], source.ctypes.data, source.nbytes, kinds.cudaMemcpyHostToDevice))
            if not context.execute_async_v3(int(stream)):
                raise PlanError("TensorRT could not run the plan; its log, above, says why")
            _checked(cuda.cudaStreamSynchronize(stream))
            for name, array in arrays.items():
                _checked(cuda.cudaMemcpy(array.ctypes.data, pointers[name], array.nbytes, kinds.cudaMemcpyDeviceToHost))
        return Slots(**arrays)


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0] != cuda.cudaError_t.cudaSuccess:
        raise PlanError(f"CUDA failed with {result[0].name}")
    return result[1:]

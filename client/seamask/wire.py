"""The contract as gRPC messages: requests built, answers read, and failures turned into typed errors."""

import operator
import re
import struct
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc import service_pb2
from tritonclient.utils import deserialize_bytes_tensor, triton_to_np_dtype

from seamask import contract, errors
from seamask.instances import Instances
from seamask.rle import Rle

NO_CONNECTION = re.compile("failed to connect|connections to all backends failing|errors resolving")
NO_HOST = re.compile("errors resolving|timed out|No route", re.IGNORECASE)
OVERLOAD = re.compile("Exceeds maximum queue size|status: 429|reset reason: overflow")  # Triton's, and a gateway's


def serialize_image(data: bytes) -> bytes:
    """Triton's form of a BYTES element: its length, then itself."""
    return struct.pack("<I", len(data)) + data


def build_request(
    data: bytes, model: str, threshold: float | None, output_size: tuple[int, int] | None, timeout_s: float
) -> service_pb2.ModelInferRequest:
    contents = {contract.IMAGE: serialize_image(data)}
    if threshold is not None:
        contract.check_threshold(threshold)
        contents[contract.SCORE_THRESHOLD] = struct.pack("<f", threshold)
    if output_size is not None:
        contents[contract.OUTPUT_SIZE] = _packed_size(output_size)
    request = service_pb2.ModelInferRequest(model_name=model, raw_input_contents=contents.values())
    for tensor in contents:
        request.inputs.add(name=tensor.name, datatype=tensor.datatype, shape=(1, *tensor.dims))
    # The call's deadline only stops the wait. This also drops the request from the server's queues.
    request.parameters["timeout"].int64_param = max(1, round(timeout_s * 1e6))
    return request


def _packed_size(size: tuple[int, int]) -> bytes:
    try:
        height, width = map(operator.index, size)
    except (TypeError, ValueError):
        raise errors.BadRequestError(f"output_size must be two whole numbers, height and width, not {size!r}") from None
    contract.check_output_size(height, width)
    return struct.pack("<2i", height, width)


def read_response(response: service_pb2.ModelInferResponse) -> Instances:
    raw = dict(zip((output.name for output in response.outputs), response.raw_output_contents, strict=True))
    row = {tensor: _read_tensor(tensor, raw[tensor.name]) for tensor in contract.OUTPUTS}
    height, width = row[contract.IMAGE_SIZE].tolist()
    return Instances(
        xyxy=row[contract.BOXES],
        confidence=row[contract.SCORES],
        class_id=row[contract.CLASS_IDS],
        class_name=np.array([name.decode() for name in row[contract.CLASS_NAMES]], np.str_),
        rle=[Rle(size=[height, width], counts=counts.decode()) for counts in row[contract.MASKS]],
        image_size=(height, width),
        truncated=bool(row[contract.TRUNCATED][0]),
    )


def _read_tensor(tensor: contract.Tensor, raw: bytes) -> NDArray[Any]:
    """tritonclient's `InferResult` does the same, in several times as long."""
    if tensor.datatype == "BYTES":
        strings: NDArray[Any] = deserialize_bytes_tensor(raw)
        return strings
    return np.frombuffer(raw, triton_to_np_dtype(tensor.datatype)).reshape(tensor.dims).copy()


def was_dropped(failure: grpc.RpcError) -> bool:
    """Whether a replica had the call. If not, none is connected, and another try would fail the same way."""
    return not NO_CONNECTION.search(failure.details() or "")


def reached_host(failure: grpc.RpcError) -> bool:
    return not NO_HOST.search(failure.details() or "")


def typed_error(failure: grpc.RpcError, url: str, timeout_s: float) -> errors.SeamaskError:
    """Triton gives UNAVAILABLE for several causes, which only its message tells apart."""
    code, message = failure.code(), failure.details() or ""
    if code == grpc.StatusCode.INVALID_ARGUMENT and contract.BAD_IMAGE in message:
        return errors.BadImageError(message.partition(contract.BAD_IMAGE)[2])
    unloading = "no available versions" in message or "not at ready state" in message
    if not unloading and (code == grpc.StatusCode.NOT_FOUND or "Request for unknown model" in message):
        return errors.ModelNotFoundError(message)
    if code == grpc.StatusCode.INVALID_ARGUMENT:
        return errors.BadRequestError(message)
    if code == grpc.StatusCode.DEADLINE_EXCEEDED or "timeout expired" in message:
        return errors.RequestTimeoutError(
            f"{url} gave no answer in time (timeout_s={timeout_s:g}); allow longer, or lower its load"
        )
    if OVERLOAD.search(message):
        return errors.OverloadedError(f"{url} is overloaded: its queue is full; drop this frame, or send fewer at once")
    if unloading or code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.UNIMPLEMENTED):
        return errors.ServerUnavailableError(
            f"no seamask server is ready at {url}; start one with `seamask serve`, "
            f"and check that this is its gRPC port ({message})"
        )
    return errors.SeamaskError(f"{url} failed with {code.name}: {message}")

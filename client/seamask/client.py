"""The gRPC client."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from seamask import contract, images, wire
from seamask.contract import ModelInfo
from seamask.errors import (
    BadRequestError,
    ModelNotFoundError,
    RequestTimeoutError,
    SeamaskError,
    ServerUnavailableError,
)
from seamask.instances import Instances

MAX_TIMEOUT_S = 24 * 3600


class Client:
    """A connection to one server, made on first use and again after a loss. Threads may share it."""

    def __init__(self, url: str = contract.DEFAULT_URL, timeout_s: float = 10.0) -> None:
        """`url` is the server's gRPC address as HOST:PORT. `timeout_s` applies to each call that gives none."""
        if url.startswith(("http://", "https://", "grpc://")):
            raise BadRequestError(f"give the server's gRPC address as HOST:PORT, with no scheme, not {url!r}")
        self.url, self.timeout_s = url, _checked(timeout_s)
        options = {
            "grpc.max_receive_message_length": -1,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,  # gRPC's own two minutes would outlast a restart
            "grpc.use_local_subchannel_pool": 1,  # so a new client does not inherit another's back-off
            "grpc.enable_http_proxy": int(not url.startswith(("localhost:", "127.", "[::1]"))),
        }
        self._channel = grpc.insecure_channel(url, list(options.items()))
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)

    def segment(
        self,
        image: images.ImageSource,
        model: str,
        *,
        threshold: float | None = None,
        output_size: tuple[int, int] | None = None,
        timeout_s: float | None = None,
    ) -> Instances:
        """The objects in `image`: a path, encoded bytes, a PIL image or a BGR array.

        `threshold` is the lowest score to return, by default the model's own. `output_size` is the height and width
        to answer in, by default the image's.
        """
        timeout_s = self.timeout_s if timeout_s is None else _checked(timeout_s)
        request = wire.build_request(images.encode(image), model, threshold, output_size, timeout_s)
        return wire.read_response(self._call_model(self._stub.ModelInfer, request, model, timeout_s))

    def info(self, model: str) -> ModelInfo:
        """The ensemble's parameters: its classes, default threshold, weights' hash and what it was trained on."""
        request = service_pb2.ModelConfigRequest(name=model)
        config = self._call_model(self._stub.ModelConfig, request, model, self.timeout_s).config
        try:
            return contract.from_parameters({name: value.string_value for name, value in config.parameters.items()})
        except KeyError:
            raise self._no_such_model(model, self.timeout_s) from None

    def models(self) -> list[str]:
        """The names of the models that are ready."""
        return self._models(self.timeout_s)

    def wait_until_ready(self, timeout_s: float = 60.0) -> None:
        """Return once the server has loaded its models. Raises ServerUnavailableError if that takes too long."""
        deadline = time.monotonic() + _checked(timeout_s)
        while (left_s := deadline - time.monotonic()) > 0:
            with suppress(ServerUnavailableError, RequestTimeoutError):
                if self._call(self._stub.ServerReady, service_pb2.ServerReadyRequest(), left_s).ready:
                    return
            time.sleep(min(0.05, left_s))
        raise ServerUnavailableError(
            f"no seamask server was ready at {self.url} within {timeout_s:g} s; start one with `seamask serve`"
        )

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Callable[..., Any], request: object, timeout_s: float) -> Any:
        try:
            return method(request, timeout=timeout_s)
        except grpc.RpcError as failure:
            raise wire.typed_error(failure, self.url, timeout_s) from None

    def _call_model(self, method: Callable[..., Any], request: object, model: str, timeout_s: float) -> Any:
        if model and not model.endswith(contract.STEP_SUFFIXES):
            with suppress(ModelNotFoundError):
                return self._call(method, request, timeout_s)
        raise self._no_such_model(model, timeout_s)

    def _models(self, timeout_s: float) -> list[str]:
        index = self._call(self._stub.RepositoryIndex, service_pb2.RepositoryIndexRequest(ready=True), timeout_s)
        return sorted({row.name for row in index.models if not row.name.endswith(contract.STEP_SUFFIXES)})

    def _no_such_model(self, model: str, timeout_s: float) -> SeamaskError:
        names = ", ".join(self._models(timeout_s)) or "none"
        return ModelNotFoundError(f"{self.url} has no seamask model {model!r}; its models are: {names}")


def _checked(timeout_s: float) -> float:
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise BadRequestError(f"timeout_s must be above 0 and at most {MAX_TIMEOUT_S}, not {timeout_s}")
    return timeout_s

"""What a client does, written once as coroutines. `AsyncClient` awaits them; in `Client` they never suspend."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import grpc
import numpy as np
from PIL import Image
from tritonclient.grpc import service_pb2

from seamask import contract, images, wire
from seamask.connection import Connection
from seamask.contract import ModelInfo
from seamask.errors import (
    BadRequestError,
    ModelNotFoundError,
    RequestTimeoutError,
    SeamaskError,
    ServerUnavailableError,
)
from seamask.images import ImageSource
from seamask.instances import Instances
from seamask.tls import Tls

DEFAULT_TIMEOUT_S = 10.0
MAX_TIMEOUT_S = 24 * 3600
IN_FLIGHT = 7
# Until a stopping replica closes its connections, round robin may pick it several times in a row.
RETRIES = 24
RETRY_PAUSE_S = 0.01
# All of a client's calls share a budget, which answers refill. So a server that answers nothing is not hammered.
RETRY_BUDGET, RETRIES_PER_ANSWER = 200, 4
WORTH_HALVING = 2_000_000  # pixels; for fewer, asking the model's input size costs more than it can save

Result = TypeVar("Result")


class Job(Protocol):
    def done(self) -> bool: ...
    def cancel(self) -> bool: ...


class Calls(ABC):
    def __init__(
        self,
        url: str | Sequence[str] = contract.DEFAULT_URL,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        *,
        tls: Tls | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`url` is a gRPC address as HOST:PORT, or several. `timeout_s` applies to each call that gives none."""
        self._connection = Connection(url, tls, headers)
        self.url, self.timeout_s = self._connection.url, _checked(timeout_s)
        self._spare_retries = RETRY_BUDGET

    @abstractmethod
    async def _send(self, method: str, request: object, timeout_s: float) -> Any: ...

    @abstractmethod
    async def _pause(self, seconds: float) -> None: ...

    @abstractmethod
    async def _blocking(self, function: Callable[..., Result], *arguments: Any) -> Result: ...

    @abstractmethod
    async def _outcome(self, job: Any) -> Instances: ...

    async def segment(
        self,
        image: ImageSource,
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
        left_s = timeout_s
        if isinstance(image, np.ndarray | Image.Image):
            image = await self._blocking(images.view, image)
            if image.height * image.width >= WORTH_HALVING:
                started = time.monotonic()
                output_size = (image.height, image.width) if output_size is None else output_size
                height, width = (await self._info(model, timeout_s))["input_size"]
                left_s -= time.monotonic() - started
                image = await self._blocking(images.halved, image, (height, width))
        data = images.encode(image) if isinstance(image, bytes) else await self._blocking(images.encode, image)
        request = wire.build_request(data, model, threshold, output_size, left_s)
        response = await self._call_model("ModelInfer", request, model, left_s)
        self._spare_retries = min(RETRY_BUDGET, self._spare_retries + RETRIES_PER_ANSWER)
        return wire.read_response(response)

    async def info(self, model: str) -> ModelInfo:
        """The ensemble's parameters: its classes, default threshold, weights' hash and what it was trained on."""
        return await self._info(model, self.timeout_s)

    async def models(self) -> list[str]:
        """The names of the models that are ready."""
        return await self._models(self.timeout_s)

    async def wait_until_ready(self, timeout_s: float = 60.0) -> None:
        """Return once a server has loaded its models. Raises ServerUnavailableError if that takes too long."""
        deadline = time.monotonic() + _checked(timeout_s)
        while (left_s := deadline - time.monotonic()) > 0:
            with suppress(ServerUnavailableError, RequestTimeoutError):
                if (await self._call("ServerReady", service_pb2.ServerReadyRequest(), left_s)).ready:
                    return
            await self._pause(min(0.05, left_s))
        raise ServerUnavailableError(
            f"no seamask server was ready at {self.url} within {timeout_s:g} s; start one with `seamask serve`"
        )

    async def _in_order(
        self,
        sources: Iterable[ImageSource] | AsyncIterable[ImageSource],
        start: Callable[[ImageSource], Job],
        in_flight: int,
    ) -> AsyncGenerator[Instances, None]:
        """The outcome of `start` on each source, with at most `in_flight` taken and not yet given back."""
        if in_flight < 1:
            raise BadRequestError(f"in_flight must be 1 or more, not {in_flight}")
        if isinstance(sources, str | bytes):
            raise BadRequestError("segment_many takes an iterable of images; for one, call segment")
        jobs: deque[Job] = deque()
        try:
            async for source in sources if isinstance(sources, AsyncIterable) else _as_async(sources):
                jobs.append(start(images.snapshot(source)))
                while jobs and (len(jobs) == in_flight or jobs[0].done()):
                    yield await self._outcome(jobs.popleft())
            while jobs:
                yield await self._outcome(jobs.popleft())
        finally:
            for job in jobs:
                job.cancel()

    async def _call(self, method: str, request: object, timeout_s: float) -> Any:
        """A call that a replica dropped goes to the next. Overload is never retried: that would add to it."""
        deadline, retries = time.monotonic() + timeout_s, RETRIES
        while True:
            try:
                return await self._send(method, request, deadline - time.monotonic())
            except grpc.RpcError as failure:
                error = wire.typed_error(failure, self.url, timeout_s)
                dropped, reached = wire.was_dropped(failure), wire.reached_host(failure)
            if reached and not dropped:
                await self._blocking(self._connection.check_tls, timeout_s)
            # A replica that is stopping, or that an upgrade has not reached, may lack the model.
            worth_it = dropped and isinstance(error, ServerUnavailableError | ModelNotFoundError)
            if not (worth_it and retries and self._spare_retries > 0):
                raise error
            retries -= 1
            self._spare_retries -= 1
            await self._pause(RETRY_PAUSE_S)

    async def _call_model(self, method: str, request: object, model: str, timeout_s: float) -> Any:
        if model and not model.endswith(contract.STEP_SUFFIXES):
            with suppress(ModelNotFoundError):
                return await self._call(method, request, timeout_s)
        raise self._no_such_model(model, await self._models(timeout_s))

    async def _info(self, model: str, timeout_s: float) -> ModelInfo:
        request = service_pb2.ModelConfigRequest(name=model)
        config = (await self._call_model("ModelConfig", request, model, timeout_s)).config
        try:
            return contract.from_parameters({name: value.string_value for name, value in config.parameters.items()})
        except KeyError:
            raise self._no_such_model(model, await self._models(timeout_s)) from None

    async def _models(self, timeout_s: float) -> list[str]:
        index = await self._call("RepositoryIndex", service_pb2.RepositoryIndexRequest(ready=True), timeout_s)
        return sorted({row.name for row in index.models if not row.name.endswith(contract.STEP_SUFFIXES)})

    def _no_such_model(self, model: str, names: Sequence[str]) -> SeamaskError:
        listed = ", ".join(names) or "none"
        return ModelNotFoundError(f"{self.url} has no seamask model {model!r}; its models are: {listed}")


def finish(steps: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine that never suspends."""
    try:
        steps.send(None)
    except StopIteration as stop:
        result: Result = stop.value
        return result
    raise AssertionError("a blocking call suspended")


async def _as_async(items: Iterable[Result]) -> AsyncGenerator[Result, None]:
    for item in items:
        yield item


def _checked(timeout_s: float) -> float:
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise BadRequestError(f"timeout_s must be above 0 and at most {MAX_TIMEOUT_S}, not {timeout_s}")
    return timeout_s

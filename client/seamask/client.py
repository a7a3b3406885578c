"""The blocking client."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Self

import grpc
from tritonclient.grpc import service_pb2_grpc

from seamask.calls import DEFAULT_TIMEOUT_S, IN_FLIGHT, Calls, Result, finish
from seamask.contract import DEFAULT_URL, ModelInfo
from seamask.images import ImageSource
from seamask.instances import Instances
from seamask.tls import Tls


class Client:
    """A connection to a server or its replicas, made on first use and again after a loss. Threads may share it."""

    def __init__(
        self,
        url: str | Sequence[str] = DEFAULT_URL,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        *,
        tls: Tls | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`url` is a gRPC address as HOST:PORT, or several. `timeout_s` applies to each call that gives none."""
        self._calls = _BlockingCalls(url, timeout_s, tls=tls, headers=headers)
        self.url = self._calls.url

    def segment(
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
        return finish(
            self._calls.segment(image, model, threshold=threshold, output_size=output_size, timeout_s=timeout_s)
        )

    def segment_many(
        self,
        images: Iterable[ImageSource],
        model: str,
        *,
        in_flight: int = IN_FLIGHT,
        threshold: float | None = None,
        output_size: tuple[int, int] | None = None,
        timeout_s: float | None = None,
    ) -> Iterator[Instances]:
        """`segment` on each image, `in_flight` at a time, in order. An error is raised in its image's turn."""
        one = partial(self.segment, model=model, threshold=threshold, output_size=output_size, timeout_s=timeout_s)
        with ThreadPoolExecutor(max(1, in_flight)) as pool, suppress(StopAsyncIteration):
            answers = self._calls._in_order(images, partial(pool.submit, one), in_flight)
            try:
                while True:
                    yield finish(answers.__anext__())
            finally:
                finish(answers.aclose())

    def info(self, model: str) -> ModelInfo:
        """The ensemble's parameters: its classes, default threshold, weights' hash and what it was trained on."""
        return finish(self._calls.info(model))

    def models(self) -> list[str]:
        """The names of the models that are ready."""
        return finish(self._calls.models())

    def wait_until_ready(self, timeout_s: float = 60.0) -> None:
        """Return once a server has loaded its models. Raises ServerUnavailableError if that takes too long."""
        finish(self._calls.wait_until_ready(timeout_s))

    def close(self) -> None:
        self._calls.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _BlockingCalls(Calls):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.channel = self._connection.open(grpc)
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)

    async def _send(self, method: str, request: object, timeout_s: float) -> Any:
        return getattr(self._stub, method)(request, timeout=timeout_s, metadata=self._connection.metadata)

    async def _pause(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _blocking(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)

    async def _outcome(self, job: Future[Instances]) -> Instances:
        return job.result()

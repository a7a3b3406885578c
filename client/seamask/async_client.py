"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from typing import Any, Self

import grpc
from tritonclient.grpc import service_pb2_grpc

from seamask.calls import IN_FLIGHT, Calls, Result
from seamask.images import ImageSource
from seamask.instances import Instances


class AsyncClient(Calls):
    """`Client`, with calls to await. It belongs to the event loop that first uses it."""

    _channel: Any = None

    def segment_many(
        self,
        images: Iterable[ImageSource] | AsyncIterable[ImageSource],
        model: str,
        *,
        in_flight: int = IN_FLIGHT,
        threshold: float | None = None,
        output_size: tuple[int, int] | None = None,
        timeout_s: float | None = None,
    ) -> AsyncGenerator[Instances, None]:
        """`segment` on each image, `in_flight` at a time, in order. An error is raised in its image's turn."""

        def start(image: ImageSource) -> asyncio.Task[Instances]:
            one = self.segment(image, model, threshold=threshold, output_size=output_size, timeout_s=timeout_s)
            return asyncio.create_task(one)

        return self._in_order(images, start, in_flight)

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, method: str, request: object, timeout_s: float) -> Any:
        if not self._channel:
            self._channel = self._connection.open(grpc.aio)
            self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        return await getattr(self._stub, method)(request, timeout=timeout_s, metadata=self._connection.metadata)

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _blocking(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.to_thread(function, *arguments)

    async def _outcome(self, job: asyncio.Task[Instances]) -> Instances:
        return await job

"""What each step of an ensemble did, from Triton's own counters."""

from collections import Counter
from dataclasses import dataclass

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from seamask import contract, wire
from seamask.connection import Connection

TIMEOUT_S = 10
COMPUTE = ("compute_input", "compute_infer", "compute_output")

Counters = dict[str, Counter[str | int]]  # for each step, totals by name and batches by size


@dataclass(frozen=True)
class Step:
    queue_ms: float  # a frame's mean wait
    compute_ms: float  # the mean time of a frame's batch
    batches: dict[int, int]  # how many there were of each size

    @property
    def mean_batch(self) -> float:
        return sum(size * count for size, count in self.batches.items()) / max(1, sum(self.batches.values()))


def read_counters(server: Connection, model: str) -> Counters:
    counters: Counters = {}
    with server.open(grpc) as channel:
        ask = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelStatistics
        for suffix in contract.STEP_SUFFIXES:
            request = service_pb2.ModelStatisticsRequest(name=model + suffix)
            try:
                (stats,) = ask(request, timeout=TIMEOUT_S, metadata=server.metadata).model_stats
            except grpc.RpcError as failure:
                raise wire.typed_error(failure, server.url, TIMEOUT_S) from None
            totals = stats.inference_stats
            counters[suffix[1:]] = Counter(
                {row.batch_size: row.compute_infer.count for row in stats.batch_stats}
                | {"frames": totals.success.count, "queue_ns": totals.queue.ns}
                | {"compute_ns": sum(getattr(totals, part).ns for part in COMPUTE)}
            )
    return counters


def steps_between(before: Counters, after: Counters) -> dict[str, Step]:
    steps = {}
    for name in after:
        done = after[name] - before[name]
        queue_ms, compute_ms = (done[total] / 1e6 / max(1, done["frames"]) for total in ("queue_ns", "compute_ns"))
        batches = sorted((size, count) for size, count in done.items() if isinstance(size, int))
        steps[name] = Step(queue_ms, compute_ms, dict(batches))
    return steps

"""A whole load test, on a server that is there or on its own."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.table import Table

from seamask.connection import Connection
from seamask.remote import Remote
from seamask.terminal import err, out
from seamask_serving import runtimes
from seamask_serving.bench.analyzer import Analyzer, BenchError, Load
from seamask_serving.bench.frames import default_frames, read_frames
from seamask_serving.bench.options import DEFAULT_P99_MS, Options, Scenario
from seamask_serving.bench.report import HEADER, LEGEND, Capacity, Report
from seamask_serving.bench.scenarios import Result, Tester, loads
from seamask_serving.launcher import serving
from seamask_serving.machine import describe_machine
from seamask_serving.repository import STARTERS, select


def bench(options: Options, remote: Remote, folder: Path) -> bool:
    """False if a `p99_ms` was asked for, and the steady cameras missed it."""
    folder.mkdir(parents=True, exist_ok=True)
    report = measure(options, remote)
    table = Table(*HEADER, box=None)
    for row in report.rows():
        table.add_row(*row)
    out.print(f"\n{report.method}\n")
    out.print(table, width=max(out.width, 140), crop=False)
    out.print("", LEGEND, *report.notes(), sep="\n")
    report.save(folder)
    out.print(f"Saved bench.json and bench.png in {folder}")

    steady = [each for each in report.results if each.batching and each.load == Load(options.streams, options.fps)]
    missed = [each for each in steady if options.p99_ms and not each.meets(options.p99_ms)]
    for each in missed:
        why = each.timing.void or f"p99 was {each.timing.p99_ms:.0f} ms"
        err.print(f"{each.model} missed --p99-ms {options.p99_ms:g} with {each.load}: {why}", style="red")
    return not missed


def measure(options: Options, remote: Remote) -> Report:
    frames, description = read_frames(options.frames) if options.frames else default_frames()
    scenarios = options.scenarios | {Scenario.STEADY} if options.p99_ms else options.scenarios
    if scenarios == {Scenario.NO_BATCHING}:
        scenarios |= {Scenario.FLAT_OUT}
    both_ways = Scenario.NO_BATCHING in scenarios
    if both_ways and remote.url:
        err.print("Batching cannot be switched off on a server that is already running, so only its own is measured.")
    results: list[Result] = []
    capacities = []
    with tempfile.TemporaryDirectory() as scratch:
        analyzer = Analyzer(frames, Path(scratch), options.seconds)
        for batching in (True, False) if both_ways and not remote.url else (True,):
            with _server(options, remote, batching) as (server, models, where):
                for model in models:
                    tester = Tester(analyzer, server, model, batching)
                    for load in loads(
                        scenarios if batching else scenarios - {Scenario.SWEEP}, options.streams, options.fps
                    ):
                        tester.run(load)
                    if batching and Scenario.CAPACITY in scenarios:
                        limit = options.p99_ms or DEFAULT_P99_MS
                        cameras = tester.capacity(options.streams, options.fps, limit)
                        capacities.append(Capacity(model, options.fps, limit, cameras))
                    results += tester.results.values()
    return Report(f"perf_analyzer on {where}; {description}; {options.seconds:g} s a run.", results, capacities)


@contextmanager
def _server(options: Options, remote: Remote, batching: bool) -> Iterator[tuple[Connection, Sequence[str], str]]:
    """Where it is, its models, and a description."""
    if not remote.url:
        runtime = runtimes.named(options.runtime) if options.runtime else None
        models = select(options.repository or STARTERS, options.models, runtime)
        where = f"the server's own machine ({describe_machine()}), with {models[0].runtime.name}"
        with serving(models, batching=batching) as server:
            yield Connection(server.url, None, None), [model.name for model in models], where
        return
    connection = Connection(**remote.settings())
    if options.repository or options.runtime:
        raise BenchError("--repository and --runtime are for bench's own server; leave them out with --url")
    if len(connection.addresses) > 1 or remote.tls_server_name:
        raise BenchError("perf_analyzer takes one address, under the name that its certificate has")
    with remote.client(timeout_s=10) as client:
        names = [*dict.fromkeys(options.models or client.models())]
        for name in names:
            client.info(name)
    yield connection, names, f"{describe_machine()}, against {remote.url}"

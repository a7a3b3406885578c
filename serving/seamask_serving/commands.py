"""The server's subcommands."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from seamask.extras import needs_extra
from seamask.remote import Remote, with_remote
from seamask.terminal import lossy_output
from seamask.terminal import out as console
from seamask_serving.bench.options import Options, Scenario


def _port(use: str) -> Any:
    return typer.Option(min=0, max=65535, help=f"The port for {use}; 0 picks a free one.")


def serve(
    repository: Annotated[
        Path | None, typer.Option(help="A folder written by export; by default the starters.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Load only this model. May be repeated.")] = None,
    runtime: Annotated[
        str | None, typer.Option(help="tensorrt, openvino, onnxruntime or pytorch; by default the fastest.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Without mutual TLS, anyone there may call.")
    ] = "127.0.0.1",
    grpc_port: Annotated[int, _port("gRPC")] = 8001,
    http_port: Annotated[int, _port("HTTP")] = 8000,
    metrics_port: Annotated[int, _port("Prometheus metrics")] = 8002,
    tls_cert: Annotated[Path | None, typer.Option(help="The server's PEM certificate. Switches HTTP off.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key.")] = None,
    tls_client_ca: Annotated[Path | None, typer.Option(help="Admit only clients that this authority signed.")] = None,
    max_connection_age: Annotated[
        int | None,
        typer.Option(min=1, max=86_400, help="Seconds after which a client reconnects, to find new replicas."),
    ] = None,
) -> None:
    """Run NVIDIA's Triton server until Ctrl-C or SIGTERM."""
    from seamask.tls import Tls
    from seamask_serving import runtimes
    from seamask_serving.addresses import Addresses
    from seamask_serving.launcher import serving
    from seamask_serving.repository import STARTERS, select

    models = select(repository or STARTERS, model or (), runtimes.named(runtime) if runtime else None)
    tls = Tls(tls_client_ca, tls_cert, tls_key) if tls_client_ca or tls_cert or tls_key else None
    addresses = Addresses(host, grpc_port, http_port, metrics_port, tls, max_connection_age)
    with lossy_output():
        with suppress(KeyboardInterrupt), serving(models, addresses) as server:
            for loaded in models:
                console.print(f"Loaded {loaded.describe()}")
            console.print(f"Ready: {server.addresses.describe()}. Ctrl-C stops it.")
            server.keep_running()
        console.print("Stopped.")


@with_remote
def bench(
    remote: Remote,
    frames: Annotated[
        Path | None,
        typer.Argument(metavar="[FRAMES_OR_VIDEO]", help="A photo, a folder or a video; by default the data folder's."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="May be repeated; by default all.")] = None,
    streams: Annotated[int, typer.Option(min=1, max=1000, help="How many cameras.")] = Options.streams,
    fps: Annotated[float, typer.Option(min=0.05, max=1000, help="Each camera's rate.")] = Options.fps,
    p99_ms: Annotated[float | None, typer.Option(min=0.001, help="Fail if these cameras' p99 is above this.")] = None,
    scenario: Annotated[list[Scenario] | None, typer.Option(help="May be repeated; by default all.")] = None,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="The length of each run.")] = Options.seconds,
    out: Annotated[Path, typer.Option(help="The folder for bench.json and bench.png.")] = Path("out"),
    repository: Annotated[Path | None, typer.Option(help="For its own server; by default the starters.")] = None,
    runtime: Annotated[str | None, typer.Option(help="For its own server; by default the fastest.")] = None,
) -> None:
    """Load-test a server with NVIDIA's perf_analyzer. Without --url it starts its own."""
    with needs_extra("serve"):
        from seamask_serving.bench.run import bench

    scenarios = frozenset(scenario or Scenario)
    options = Options(frames, tuple(model or ()), scenarios, streams, fps, p99_ms, seconds, repository, runtime)
    if not bench(options, remote, out):
        raise typer.Exit(1)


def demo(
    image: Annotated[Path | None, typer.Argument(help="By default a photo from the data folder, or a drawing.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="A starter. May be repeated; by default all.")] = None,
    out: Annotated[Path, typer.Option(help="The picture to save.")] = Path("seamask-demo.jpg"),
) -> None:
    """Start a server, outline the ships and algae in one image, save the picture and stop."""
    with needs_extra("serve"):
        from seamask_serving.demo import run_demo

    run_demo(image, model or (), out)

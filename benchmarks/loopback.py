"""`python benchmarks/loopback.py [COMMAND]...`: every command, or those named, in a network that has only loopback.

The kernel counts each try to reach another address, and each question to a name server on loopback.
The exit status is 1 if a command fails or tries either.
"""

import fcntl
import os
import re
import shlex
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import publish, table
from overload import launched

from seamask_serving.repository import MODEL_VERSION, STARTERS, WEIGHTS_FILE
from seamask_serving.seascape import draw_seascape

ISOLATED = ["unshare", "--map-root-user", "--net"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# In this order, because each works on what the earlier ones wrote.
COMMANDS = {
    "demo": "sea.jpg --model ships",
    "segment": "sea.jpg --model ships --url {url}",
    "watch": "sea.jpg --model ships --url {url} --video --metrics-port 0",
    "plot": "out",
    "bench": "sea.jpg --model ships --url {url} --streams 1 --fps 2 --seconds 3 --scenario steady",
    "dataset synthesize": "--out scenes --count 4 --val-count 2",
    "dataset import": "scenes --out boxes --as-boxes",
    "dataset stats": "scenes",
    "dataset select": "boxes --rename *=algae --out selected",
    "dataset merge": "scenes boxes --out merged",
    "dataset dedupe": "merged",
    "dataset split": "scenes --out split",
    "dataset label": "boxes --out outlined",
    "train": "solov2-gala-lite scenes --steps 1 --out run",
    "evaluate": "run scenes",
    "export": "{weights} --name copy --photos scenes/val --repository models",
}


def tries() -> int:
    """In this network, since it was made."""
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {a[0] + name: n for a, b in zip(rows[::2], rows[1::2], strict=True) for name, n in zip(a, b, strict=True)}
    ipv6 = Path("/proc/net/snmp6").read_text() if Path("/proc/net/snmp6").exists() else ""
    others = re.findall(r"(?:Ip6OutNoRoutes|Udp6NoPorts)\s+(\d+)", ipv6)
    return sum(map(int, [counts["Ip:OutNoRoutes"], counts["Udp:NoPorts"], *others]))


@contextmanager
def counted(name: str, counts: dict[str, int]) -> Iterator[None]:
    before = tries()
    yield
    counts[name] = tries() - before


def run_commands(names: list[str]) -> bool:
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    counts: dict[str, int] = {}
    statuses = {"serve": 0}
    weights = STARTERS / "ships_backbone_heads" / MODEL_VERSION / WEIGHTS_FILE
    with tempfile.TemporaryDirectory() as scratch, counted("serve", counts), launched(["ships"]) as (_, url):
        draw_seascape().save(Path(scratch, "sea.jpg"))
        for name in names:
            words = shlex.split(f"{name} {COMMANDS[name]}")
            words = [word.format(url=url.replace("127.0.0.1", "localhost"), weights=weights) for word in words]
            with counted(name, counts):
                command = [Path(sys.executable).with_name("seamask"), *words]
                statuses[name] = subprocess.run(command, cwd=scratch, stdout=sys.stderr).returncode
    counts["serve"] -= sum(counts[name] for name in names)
    failed = [f"`{name}`" for name, status in statuses.items() if status]
    outgoing = [f"`{name}` ({count})" for name, count in counts.items() if count]
    rows = [("Run", ", ".join(f"`{name}`" for name in statuses))]
    rows += [("Failed", ", ".join(failed) or "none"), ("Tried another address", ", ".join(outgoing) or "none")]
    publish("loopback", table(("With only loopback", "Commands"), rows))
    return not (failed or outgoing)


def fill_caches() -> None:
    from seamask_serving.bench.analyzer import find_binary
    from seamask_training.curation.commands import SAM
    from seamask_training.curation.sam import Sam
    from seamask_training.models.families import build_model
    from seamask_training.presets import get_preset

    find_binary(), Sam(SAM), build_model(get_preset("solov2-gala-lite").architecture, 1, pretrained=True)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        sys.exit(not run_commands(sys.argv[1:] or list(COMMANDS)))
    if not sys.argv[1:]:
        fill_caches()
    os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, *sys.argv])

"""Requests that a real Triton must refuse: quickly, with the cause, and with no harm to any other."""

import resource
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import grpc
import numpy as np
import psutil
import pytest
from helpers import encoded, seascape
from PIL import Image
from tritonclient.grpc import service_pb2_grpc

from seamask import BadImageError, contract, images, wire

SMALL = images.load(seascape()).reduce(4)
SPARE_MB = 100


def request(data=None, raw=None, shape=(1, 1), **optional):
    """With none of the SDK's own checks."""
    message = wire.build_request(seascape() if data is None else data, "ships", None, None, 60)
    message.inputs[0].shape[:] = shape
    if raw is not None:
        message.raw_input_contents[0] = raw
    for tensor in contract.INPUTS:
        if tensor.name in optional:
            message.inputs.add(name=tensor.name, datatype=tensor.datatype, shape=(1, *tensor.dims))
            message.raw_input_contents.append(optional[tensor.name].tobytes())
    return message


def half(data):
    return data[: len(data) // 2]


BAD = [
    (request(b""), "empty"),
    (request(b"\r\n<!DOCTYPE html><title>502 Bad Gateway</title>"), "HTML"),
    (request(b'{"error": "unauthorized"}'), "unauthorized"),
    *((request(encoded(SMALL, kind)), name) for kind, name in [("GIF", "GIF"), ("AVIF", "AVIF"), ("PDF", "PDF")]),
    (request(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"), "HEIC"),
    *((request(half(encoded(SMALL, kind))), "cut short") for kind in contract.IMAGE_FORMATS),
    (request(half(seascape()) + b"\xff\xd9"), "cut short"),
    (request(half(seascape()) + seascape()), "cut short"),
    *((request(score_threshold=np.float32(each)), "from 0 to 1") for each in (np.nan, np.inf, -0.1, 50)),
    *((request(output_size=np.int32(each)), "output_size") for each in ([0, 0], [-5, 9], [60_000] * 2, [2**31 - 1, 1])),
    (request(raw=wire.serialize_image(seascape()) * 2, shape=(2, 1)), "batch-size"),
    (request(raw=wire.serialize_image(seascape()) * 2, shape=(1, 2)), "shape"),
    *[(request(raw=half(wire.serialize_image(seascape()))), "incomplete")] * 8,  # one could spoil its whole batch
]


def test_each_is_an_invalid_argument_and_its_neighbours_are_answered(server, client):
    expected = client.segment(seascape(), "ships").to_coco()
    with grpc.insecure_channel(server.url) as channel, ThreadPoolExecutor(8) as pool:
        infer = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer
        jobs = [[pool.submit(infer, each, timeout=60) for each in (bad, request())] for bad, _ in BAD]
    for (refused, answered), (_, cause) in zip(jobs, BAD, strict=True):
        failure = refused.exception()
        assert failure, cause
        assert (failure.code(), cause in failure.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True), failure
        assert wire.read_response(answered.result()).to_coco() == expected


@cache
def black_png(side):
    """Whole and valid, at a bit a pixel."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(bytes((1 + side // 8) * side), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, rows, b"IEND")))


def claiming(kind, side):
    """A small file whose header says that it is huge."""
    data, height, width = encoded(SMALL, kind), SMALL.height, SMALL.width
    layout = {"JPEG": ">2H", "BMP": "<2I", "WEBP": "<2H"}[kind]
    true = struct.pack(layout, *((height, width) if kind == "JPEG" else (width, height)))
    return data.replace(true, struct.pack(layout, side, side), 1)


def peak_mb(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


@contextmanager
def capped_decoders(server):
    """Each preprocess instance may take SPARE_MB more than it has, and must in fact take far less."""
    steps = psutil.Process(server.process.pid).children(recursive=True)
    decoders = [each for each in steps if any("ships_preprocess" in word for word in each.cmdline())]
    assert decoders
    limits = {each: each.rlimit(resource.RLIMIT_AS) for each in decoders}
    try:
        for each, (_, hard) in limits.items():
            each.rlimit(resource.RLIMIT_AS, (each.memory_info().vms + SPARE_MB * 2**20, hard))
        before = sum(map(peak_mb, decoders))
        yield
        assert sum(map(peak_mb, decoders)) - before < 30
    finally:
        for each, limit in limits.items():
            each.rlimit(resource.RLIMIT_AS, limit)


@pytest.mark.parametrize(
    ("kind", "side"), [("PNG", 30_000), ("PNG", 13_000), ("JPEG", 60_000), ("BMP", 30_000), ("WEBP", 16_000)]
)
def test_a_huge_image_is_refused_from_its_header(server, client, kind, side):
    data = black_png(side) if kind == "PNG" else claiming(kind, side)
    with capped_decoders(server):
        started = time.monotonic()
        with pytest.raises(BadImageError, match="160,000,000 pixels"):
            client.segment(data, "ships")
        assert time.monotonic() - started < 2
        assert len(client.segment(seascape(), "ships")) == 2


def test_too_many_bytes_are_refused_before_they_are_read(client, tmp_path):
    with (path := tmp_path / "huge.tif").open("wb") as file:
        file.truncate(contract.MAX_IMAGE_BYTES + 1)
    with pytest.raises(BadImageError, match="536,870,912"):
        client.segment(path, "ships")


def test_a_photo_of_100_megapixels_is_answered(client):
    size = (13_440, 7_560)
    photo = images.load(seascape()).convert("L").resize(size, Image.Resampling.NEAREST)
    exif = Image.Exif()
    exif[271] = "a camera"
    assert client.segment(encoded(photo, exif=exif), "ships").image_size == size[::-1]

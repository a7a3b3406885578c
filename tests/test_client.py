import hashlib
import io
import shutil
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import encoded, iou, seascape
from PIL import ExifTags, Image

import seamask
from seamask import Client, calls
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, read_config, select, write_config


def test_every_kind_of_image_gives_the_same_ships(client, tmp_path):
    path = tmp_path / "sea.png"
    picture = Image.open(io.BytesIO(seascape()))
    picture.save(path, compress_level=1)
    expected = client.segment(path, "ships")
    assert len(expected) == 2
    for image in (str(path), path.read_bytes(), picture, np.asarray(picture)[..., ::-1]):
        assert client.segment(image, model="ships").to_coco() == expected.to_coco()


def test_a_rotated_photo_is_answered_as_displayed(client):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encoded(Image.open(io.BytesIO(seascape())).rotate(90, expand=True), exif=exif, quality=95)
    upright = client.segment(seascape(), "ships")
    for image in (data, Image.open(io.BytesIO(data))):
        found = client.segment(image, "ships")
        assert found.draw(image).size == (1920, 1080)
        assert max(iou(mask, upright.rle[0]) for mask in found.rle) > 0.9


def test_the_threshold_is_the_models_own_and_is_honoured_down_to_the_floor(client, data):
    frame = data / "shore-cameras" / "camera3" / "01.jpg"
    scores = {each: client.segment(frame, "ships", threshold=each).confidence for each in (None, 0, 0.05, 1)}
    assert scores[0].tolist() == scores[0.05].tolist()
    assert 0.05 <= scores[0].min() < 0.1
    assert scores[None].tolist() == scores[0][scores[0] >= client.info("ships")["score_threshold"]].tolist()
    assert not scores[1].size


def test_info_describes_the_weights(client, starter_weights):
    info = client.info("ships")
    assert (info["classes"], info["input_size"], info["slots"]) == (["ship"], [544, 960], 64)
    assert info["weights_sha256"] == hashlib.sha256(starter_weights.read_bytes()).hexdigest()
    assert "photos of ships" in info["trained_on"]


@pytest.mark.parametrize("model", ["boats", "ships_preprocess", ""])
def test_an_unknown_model_lists_those_that_exist(client, model):
    for call in (lambda: client.segment(seascape(), model), lambda: client.info(model)):
        with pytest.raises(seamask.ModelNotFoundError, match=r"its models are: .*ships$"):
            call()


@pytest.mark.parametrize(("image", "cause"), [(b"junk", "not a JPEG"), ("missing.jpg", "cannot read missing.jpg")])
def test_a_bad_image_has_its_own_error(client, image, cause):
    with pytest.raises(seamask.BadImageError, match=cause):
        client.segment(image, "ships")


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 2},
        {"threshold": np.nan},
        {"timeout_s": 0},
        {"timeout_s": np.inf},
        *({"output_size": size} for size in [(0, 5), (540.0, 960.0), (540, 960, 3), 540]),
    ],
)
def test_bad_arguments_are_refused(client, options):
    with pytest.raises(seamask.BadRequestError):
        client.segment(seascape(), "ships", **options)


def test_no_server_there():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{reserved.getsockname()[1]}") as client:
            for call in (lambda: client.segment(seascape(), "ships"), lambda: client.wait_until_ready(0.2)):
                with pytest.raises(seamask.ServerUnavailableError, match="seamask serve"):
                    call()


def test_a_silent_peer_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.2) as client,
        pytest.raises(seamask.RequestTimeoutError),
    ):
        client.segment(seascape(), "ships")


def test_a_timeout_does_not_spoil_the_next_call(client):
    with pytest.raises(seamask.RequestTimeoutError):
        client.segment(seascape(), "ships", timeout_s=0.002)
    assert len(client.segment(seascape(), "ships")) == 2


def count_sends(client, monkeypatch):
    """A list that gets the name of each call that really goes out."""
    sent, send = [], client._calls._send
    monkeypatch.setattr(client._calls, "_send", lambda method, *rest: sent.append(method) or send(method, *rest))
    return sent


def test_retries_stop_when_they_never_help_and_answers_bring_them_back(server, monkeypatch):
    monkeypatch.setattr(calls, "RETRY_PAUSE_S", 0)
    with Client(server.url, 60) as client:
        sent = count_sends(client, monkeypatch)
        for answers in [0] * 30 + [1]:
            for _ in range(answers):
                client.segment(seascape(), "ships")
            with pytest.raises(seamask.ModelNotFoundError):
                client.segment(b"junk", "boats")
    assert sent.count("ModelInfer") == 32 + calls.RETRY_BUDGET + calls.RETRIES_PER_ANSWER


@pytest.mark.parametrize("config", ["ships_preprocess/config.pbtxt", "ships_backbone_heads/configs/openvino.pbtxt"])
def test_a_full_queue_at_any_step_is_overload_and_is_not_retried(config, tmp_path, monkeypatch):
    path = shutil.copytree(STARTERS, tmp_path / "models") / config
    step = read_config(path)
    step.dynamic_batching.default_queue_policy.max_queue_size = 1
    write_config(path, step)
    with serving(select(tmp_path / "models", ["ships"])) as server, Client(server.url, 60) as client:
        sent = count_sends(client, monkeypatch)
        with ThreadPoolExecutor(40) as pool:
            jobs = [pool.submit(client.segment, seascape(), "ships") for _ in range(80)]
        assert set(Counter(type(job.exception()) for job in jobs)) == {type(None), seamask.OverloadedError}
        assert len(sent) == len(jobs)
        assert len(client.segment(seascape(), "ships")) == 2

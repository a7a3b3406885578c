import os
from pathlib import Path

import pytest
from helpers import write_shapes
from hypothesis import settings

from seamask import Client, images
from seamask_serving.demo import data_folder
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, WEIGHTS_FILE, select

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = data_folder().resolve()
    if not (folder / "ships").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no photos in {folder}; set SEAMASK_DATA")
    return folder


@pytest.fixture(scope="session")
def ship_photos(data):
    return images.find_images(data / "ships" / "val")


@pytest.fixture(scope="session")
def server():
    """A real Triton with the starters, on its default runtime."""
    with serving(select(STARTERS)) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, timeout_s=60) as connected:
        yield connected


@pytest.fixture(scope="session")
def starter_weights() -> Path:
    return STARTERS / "ships_backbone_heads" / "1" / WEIGHTS_FILE


@pytest.fixture
def shapes(tmp_path):
    """A small dataset of drawn shapes in two classes."""
    return write_shapes(tmp_path / "shapes")

import os
import shutil
from pathlib import Path

import pytest
import trustme
from helpers import ROOT, write_shapes
from hypothesis import settings

from seamask import Client, images
from seamask_serving.demo import data_folder
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, WEIGHTS_FILE, select

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    folder = data_folder().resolve()
    if not (folder / "ships").is_dir():
        missing(f"no photos in {folder}; set SEAMASK_DATA")
    return folder


@pytest.fixture(scope="session")
def tool():
    def find(name):
        return shutil.which(name, path=ROOT / ".tools" / "bin") or missing(f"no {name}; run `make .tools`")

    return find


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder like a Kubernetes TLS secret, with a client's certificate and a stranger's beside it."""
    folder, ours, theirs = tmp_path_factory.mktemp("my certificates"), trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca.crt")
    theirs.cert_pem.write_to_path(folder / "other-ca.crt")
    for name, authority in (("tls", ours), ("client", ours), ("stranger", theirs)):
        issued = authority.issue_cert("localhost", "127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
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

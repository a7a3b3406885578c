import multiprocessing
import os
import shutil
from pathlib import Path

import onnx
import pytest
from helpers import encoded, seamask, seascape

from seamask import Client
from seamask_export import graph
from seamask_export.configs import Configs
from seamask_export.export import export
from seamask_export.repository import check_free, publish
from seamask_serving import parity
from seamask_serving.errors import RepositoryError
from seamask_serving.launcher import serving
from seamask_serving.repository import FLOAT_GRAPH, STARTERS, select
from seamask_serving.runtimes import ONNXRUNTIME, RUNTIMES
from seamask_serving.seascape import draw_seascape

STARTER_FILES = STARTERS / "ships_backbone_heads" / "1"
FLOAT_ONLY = {ONNXRUNTIME: STARTER_FILES / FLOAT_GRAPH}


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "ships.jpg").write_bytes(seascape())
    (tmp_path / "photos" / "sea.jpg").write_bytes(encoded(draw_seascape(ships=False)))
    return tmp_path / "photos"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_is_served_and_says_when_its_slots_run_out(starter_weights, photos, ship_photos, tmp_path):
    for photo in ship_photos[:10]:
        shutil.copy(photo, photos)
    repository = tmp_path / "my models"
    command = ["export", starter_weights, "--name", "one", "--repository", repository, "--photos", photos]
    printed = seamask(*command, "--slots", 1, "--threshold", 0.3)
    assert all(f"Checked the {kind} graph against torch" in printed for kind in ("float", "INT8", "FP16"))
    with serving(select(repository)) as server, Client(server.url) as client:
        found = client.segment(seascape(), "one")
        assert client.info("one")["score_threshold"] == 0.3
    assert (len(found), found.truncated) == (1, True)
    with pytest.raises(RepositoryError, match="--replace"):
        export(starter_weights, "one", repository, RUNTIMES, photos=photos)


def test_a_graph_that_differs_from_torch_is_not_written(starter_weights, photos, tmp_path, monkeypatch):
    wrong = onnx.load(STARTER_FILES / FLOAT_GRAPH)
    name = next(node for node in wrong.graph.node if node.op_type == "Conv").input[1]
    kernel = next(tensor for tensor in wrong.graph.initializer if tensor.name == name)
    kernel.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(kernel)[:, ::-1].copy(), name))
    monkeypatch.setattr(graph, "to_onnx", lambda *_: wrong)
    with pytest.raises(parity.ParityError, match="float graph differs"):
        export(starter_weights, "swapped", tmp_path / "models", RUNTIMES, photos=photos)
    assert not (tmp_path / "models").exists()


def starter_configs(name="ships"):
    return Configs(name, select(STARTERS, ["ships"])[0].info, onnx.load(STARTER_FILES / FLOAT_GRAPH))


@pytest.mark.parametrize("failing_move", [0, 3, 6])
def test_a_failed_replacement_puts_the_old_model_back(failing_move, tmp_path, monkeypatch):
    repository = shutil.copytree(STARTERS, tmp_path / "models")
    before, rename, moves = contents(repository), Path.rename, iter(range(99))

    def unreliable(source, target):
        if next(moves) == failing_move:
            raise OSError("the disk is full")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises(OSError, match="full"):
        publish(repository, starter_configs(), FLOAT_ONLY, replace=True)
    assert contents(repository) == before


def test_the_next_export_undoes_a_killed_replacement(tmp_path):
    repository = shutil.copytree(STARTERS, tmp_path / "models")
    before = contents(repository)
    renames, rename = iter(range(99)), Path.rename

    def replace_until_killed():
        Path.rename = lambda *paths: os._exit(9) if next(renames) == 6 else rename(*paths)
        publish(repository, starter_configs(), FLOAT_ONLY, replace=True)

    process = multiprocessing.get_context("fork").Process(target=replace_until_killed)
    process.start()
    process.join()
    assert process.exitcode == 9
    with pytest.raises(RepositoryError, match="already has"):
        check_free(repository, "ships")
    assert contents(repository) == before


def test_starters_join_an_export_and_replace_nothing(tmp_path):
    publish(tmp_path, starter_configs(), FLOAT_ONLY, replace=False)
    own = contents(tmp_path / "ships_backbone_heads")
    publish(tmp_path, starter_configs("mine"), FLOAT_ONLY, replace=False, with_starters=True)
    assert {model.name for model in select(tmp_path)} == {"mine", *(model.name for model in select(STARTERS))}
    assert contents(tmp_path / "ships_backbone_heads") == own
    assert contents(tmp_path / "algae_backbone_heads") == contents(STARTERS / "algae_backbone_heads")


def test_the_committed_repository_is_what_export_writes(tmp_path):
    files = dict(zip(RUNTIMES, ("model.plan", "model.int8.onnx", "model.onnx", "weights.safetensors"), strict=True))
    publish(tmp_path, starter_configs(), {each: STARTER_FILES / file for each, file in files.items()}, replace=False)
    for folder in tmp_path.iterdir():
        written = contents(folder)
        assert written == {name: contents(STARTERS / folder.name)[name] for name in written}

"""Every preset, from a training step to a served graph."""

from dataclasses import replace

import onnx
import pytest
import torch
from helpers import iou

from seamask import Client
from seamask_export import graph
from seamask_export.configs import Configs
from seamask_export.repository import publish
from seamask_serving.frames import Frame
from seamask_serving.launcher import serving
from seamask_serving.repository import FLOAT_GRAPH, STARTERS, select
from seamask_serving.runtimes import ONNXRUNTIME
from seamask_training import predictor, scoring
from seamask_training.data.dataset import read_split
from seamask_training.models.families import build_model
from seamask_training.presets import ABLATIONS, PRESETS
from seamask_training.scenes.batches import Batch, Batches
from seamask_training.scenes.composer import Augmentation, Composer
from seamask_training.scenes.scene import Scene

SIZE = (192, 256)
CLASSES = ["box", "wedge"]
DATA_DEPENDENT = {"NonZero", "Unique", "NonMaxSuppression", "If", "Loop", "RoiAlign", "DeformConv"}
LITE = [name for name in PRESETS if name.endswith("-lite")]


def stepped(preset, shapes):
    """A model after one training step, and that step's pixels."""
    torch.manual_seed(0)
    split, model = read_split(shapes, "train"), build_model(preset.architecture, len(CLASSES))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1  # so that one step gives it usable statistics
        if isinstance(module, torch.nn.Conv2d) and module.out_channels == len(CLASSES) and module.bias is not None:
            torch.nn.init.zeros_(module.bias)  # so that it finds something
    batch = Batches(Composer(split.photos, [], split.classes, SIZE, Augmentation()), [(2, SIZE)], seed=0)[0, 0]
    optimizer = replace(preset.recipe, learning_rate=1e-5).build_optimizer(model.named_parameters())
    terms = model.train().losses(batch.pixels, batch.labels())
    sum(terms.values()).backward()
    optimizer.step()
    assert all(term.isfinite() and term > 0 for term in terms.values())
    assert not [key for key, value in model.named_parameters() if value.requires_grad and value.grad is None]
    return model.eval(), batch.pixels


@pytest.mark.parametrize("name", PRESETS)
def test_a_training_step_then_an_export(name, shapes, tmp_path):
    model, pixels = stepped(PRESETS[name], shapes)
    proto = graph.to_onnx(model, SIZE)
    assert {node.domain for node in proto.graph.node} == {""}
    assert not {node.op_type for node in proto.graph.node} & DATA_DEPENDENT
    assert [node.op_type for node in proto.graph.node if "pixels" in node.input and node.op_type != "Shape"] == ["Cast"]
    assert b"seamask_training" not in proto.SerializeToString()

    onnx.save(proto, tmp_path / FLOAT_GRAPH)
    info = select(STARTERS)[0].info | {"classes": CLASSES, "input_size": list(SIZE)}
    publish(tmp_path / "models", Configs("new", info, proto), {ONNXRUNTIME: tmp_path / FLOAT_GRAPH}, replace=False)
    with serving(select(tmp_path / "models")) as server, Client(server.url) as client:
        for image in pixels.numpy():
            served = client.segment(image[..., ::-1], "new", threshold=0.05)
            expected = predictor.predict(model, Frame(image, SIZE, SIZE), CLASSES)
            assert served.confidence[:3] == pytest.approx(expected.confidence[:3], abs=2e-3)
            assert max(iou(mask, expected.rle[0]) for mask in served.rle) > 0.98


@pytest.mark.parametrize("name", ABLATIONS)
def test_an_ablation_trains_and_is_no_other_preset(name, shapes):
    assert list((PRESETS | ABLATIONS).values()).count(ABLATIONS[name]) == 1
    stepped(ABLATIONS[name], shapes)


@pytest.mark.parametrize("name", LITE)
def test_images_with_no_object_teach_only_the_classes(name):
    model = build_model(PRESETS[name].architecture, 1).train()
    pixels = torch.randint(0, 255, (2, *SIZE, 3), dtype=torch.uint8)
    terms = model.losses(pixels, Batch.of([Scene.blank(SIZE)] * 2).labels())
    sum(terms.values()).backward()
    assert terms.pop("focal") > 0
    terms.pop("class_maps", None)
    assert all(term == 0 for term in terms.values())
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)


@pytest.mark.parametrize("name", LITE)
def test_a_model_overfits_a_few_photos(name, data):
    torch.manual_seed(0)
    size, split = (128, 128), read_split(data / "ships", "train")
    photos, classes = split.photos[:4], split.classes
    scenes = [Scene.of_photo(photo, classes, size) for photo in photos]
    batch = Batch.of(scenes)
    model = build_model(PRESETS[name].architecture, 1)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=150)

    def mask_ap():
        found = [predictor.predict(model.eval(), photo.frame(size), classes) for photo in photos]
        return scoring.metrics([scoring.Case(p.outlines, f) for p, f in zip(photos, found, strict=True)], classes)["AP"]

    assert mask_ap() < 0.1
    model.train()
    for _ in range(schedule.total_steps):
        optimizer.zero_grad()
        sum(model.losses(batch.pixels, batch.labels()).values()).backward()
        optimizer.step()
        schedule.step()
    assert mask_ap() > 0.7

"""Every preset, from a training step to a graph."""

import numpy as np
import onnx
import pytest
import torch

from seamask_export import graph
from seamask_serving.runtimes import ONNXRUNTIME
from seamask_training import predictor, scoring
from seamask_training.data.batches import Batches
from seamask_training.data.composer import Augmentation, Composer
from seamask_training.data.dataset import read_split
from seamask_training.data.scene import Scene
from seamask_training.models.families import build_model
from seamask_training.presets import PRESETS

SIZE = (128, 192)
DATA_DEPENDENT = {"NonZero", "Unique", "NonMaxSuppression", "If", "Loop", "RoiAlign", "DeformConv"}
LITE = [name for name in PRESETS if name.endswith("-lite")]


@pytest.mark.parametrize("name", PRESETS)
def test_a_training_step_then_an_export(name, shapes, tmp_path):
    torch.manual_seed(0)
    preset, split = PRESETS[name], read_split(shapes, "train")
    model = build_model(preset.architecture, len(split.classes))
    composer = Composer(split.photos, [], split.classes, SIZE, Augmentation())
    pixels, labels = Batches(composer, [(3, SIZE)], seed=0)[0]
    optimizer = preset.recipe.build_optimizer(model.named_parameters())
    terms = model.train().losses(pixels, labels)
    sum(terms.values()).backward()
    optimizer.step()
    assert all(term.isfinite() and term > 0 for term in terms.values())
    assert not [key for key, value in model.named_parameters() if value.requires_grad and value.grad is None]

    proto = graph.to_onnx(model, SIZE)
    assert {node.domain for node in proto.graph.node} == {""}
    assert not {node.op_type for node in proto.graph.node} & DATA_DEPENDENT
    assert [node.op_type for node in proto.graph.node if "pixels" in node.input and node.op_type != "Shape"] == ["Cast"]
    assert b"seamask_training" not in proto.SerializeToString()
    onnx.save(proto, tmp_path / "model.onnx")
    actual = ONNXRUNTIME.load(tmp_path / "model.onnx", 2)(pixels.numpy())
    expected = predictor.run(model, pixels.numpy())
    assert [(each.shape, each.dtype) for each in actual] == [(each.shape, each.dtype) for each in expected]
    assert actual.slot_scores.shape == (3, preset.architecture.slots)
    assert np.allclose(actual.overflow_score, expected.overflow_score, rtol=1e-3)
    assert np.allclose(actual.slot_scores.max(1), expected.slot_scores.max(1), rtol=1e-2)


@pytest.mark.parametrize("name", LITE)
def test_images_with_no_object_teach_only_the_classes(name):
    model = build_model(PRESETS[name].architecture, 1).train()
    pixels = torch.randint(0, 255, (2, *SIZE, 3), dtype=torch.uint8)
    terms = model.losses(pixels, [Scene.blank(SIZE).labels()] * 2)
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
    pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes]))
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
        sum(model.losses(pixels, [scene.labels() for scene in scenes]).values()).backward()
        optimizer.step()
        schedule.step()
    assert mask_ap() > 0.7

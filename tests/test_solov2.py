import math
from dataclasses import replace

import pytest
import torch
from torchvision.ops import sigmoid_focal_loss

from seamask_training.models import losses
from seamask_training.models.attention import ATTENTION
from seamask_training.models.segmenter import Labels
from seamask_training.models.solov2 import decode, loss
from seamask_training.models.solov2.config import Solov2Config
from seamask_training.models.solov2.model import Solov2
from seamask_training.presets import PRESETS


def millions(config):
    return sum(parameter.numel() for parameter in Solov2(config, classes=6).parameters()) / 1e6


def test_the_paper_preset_has_the_papers_parameters():
    config = PRESETS["solov2-gala-paper"].architecture
    assert millions(config) == pytest.approx(30.94, rel=0.03)
    assert millions(config) - millions(replace(config, attention="none")) == pytest.approx(0.02, abs=0.006)


@pytest.mark.parametrize("name", ATTENTION)
def test_each_attention_reweighs_its_input_and_learns(name):
    torch.manual_seed(0)
    block, x = ATTENTION[name](64), torch.randn(2, 64, 5, 7, requires_grad=True)
    y = block(x)
    y.square().sum().backward()
    assert y.shape == x.shape
    assert torch.equal(y, x) == (name == "none")
    assert all(parameter.grad.any() for parameter in block.parameters())
    assert torch.allclose(block(x[:1]), y[:1], atol=1e-6)


def labels_of(*boxes):
    masks = torch.zeros(len(boxes), 64, 64)
    for mask, (x0, y0, x1, y1) in zip(masks, boxes, strict=True):
        mask[y0 // 4 : y1 // 4, x0 // 4 : x1 // 4] = 1
    return Labels(torch.zeros(len(boxes), dtype=torch.int64), torch.tensor(boxes).float(), masks)


def test_objects_get_the_cells_at_their_centre_on_the_levels_of_their_scale():
    config = Solov2Config(scale_ranges=((1, 56), (28, 300)))
    labels = labels_of((16, 32, 32, 48), (28, 28, 228, 228), (124, 124, 164, 164))
    owners, second = loss.assign([labels, labels], [(16, 16), (4, 4)], [(16, 16), (64, 64)], config)
    assert (second == owners + 3 * (owners >= 0)).all()  # objects are counted through the batch
    fine, coarse = owners[:256].reshape(16, 16), owners[256:].reshape(4, 4)
    assert list(zip(*(fine == 0).nonzero(), strict=True)) == [(2, 1)]
    assert 1 not in fine
    assert coarse[1:3, 1:3].tolist() == [[1, 1], [1, 2]]  # the smaller object takes the cell that both want
    assert (coarse >= 0).sum() == 4


def test_focal_loss_equals_torchvisions():
    logits, targets = torch.linspace(-4, 4, 20), (torch.arange(20) % 3 == 0).float()
    assert torch.allclose(losses.focal_loss(logits, targets), sigmoid_focal_loss(logits, targets))


def test_dice_loss_measures_overlap():
    truth = torch.tensor([[[1.0, 1, 0, 0]]]).expand(3, 1, 4)
    predicted = torch.tensor([[[1.0, 1, 0, 0]], [[0, 1, 1, 0]], [[0, 0, 1, 1]]])
    assert losses.dice_loss(predicted, truth).tolist() == pytest.approx([0, 0.5, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("masks", "scores", "classes", "expected"),
    [
        (["1100", "1100"], [0.8, 0.9], [0, 0], [0.8 * math.exp(-2), 0.9]),
        (["1100", "1100"], [0.9, 0.9], [0, 0], [0.9, 0.9 * math.exp(-2)]),
        (["1100", "1100"], [0.9, 0.8], [0, 1], [0.9, 0.8]),
        (["1100", "0011", "0000"], [0.9, 0.8, 0.7], [0, 0, 0], [0.9, 0.8, 0]),
        # The third overlaps only the second, which the first has suppressed as much.
        (["1100", "0110", "0011"], [0.9, 0.8, 0.7], [0, 0, 0], [0.9, 0.8 * math.exp(-2 / 9), 0.7]),
    ],
)
def test_matrix_nms(masks, scores, classes, expected):
    pixels = torch.tensor([[[float(bit) for bit in mask] for mask in masks]])
    decayed = decode.matrix_nms(pixels, torch.tensor([scores]), torch.tensor([classes]), sigma=2)
    assert decayed[0].tolist() == pytest.approx(expected)


def test_a_region_holds_its_mask_with_a_margin():
    masks = torch.zeros(1, 2, 10, 20)
    masks[0, 0, 2:5, 15:] = 1
    full, empty = decode.mask_regions(masks)[0].tolist()
    assert full == [116, 12, 160, 44]
    assert empty[0] <= empty[2]


def test_crop_samples_the_region():
    logits = torch.arange(48.0).reshape(1, 1, 6, 8)
    cropped = decode.crop(logits, torch.tensor([[[8.0, 4, 24, 16]]]), (3, 4))
    assert torch.allclose(cropped, logits[..., 1:4, 2:6], atol=1e-4)

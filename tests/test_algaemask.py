import math

import pytest
import torch
from torchvision import ops

from seamask_training.models.algaemask import fcos, loss
from seamask_training.models.algaemask.config import AlgaeMaskConfig, Stage
from seamask_training.models.algaemask.mask_head import roi_levels
from seamask_training.models.algaemask.osa import DualAttention, OsaBlock
from seamask_training.models.algaemask.sampling import deform_conv, roi_align
from seamask_training.models.algaemask.sepc import Sepc
from seamask_training.models.algaemask.targets import assign
from seamask_training.models.cells import cell_places
from seamask_training.models.segmenter import Labels
from seamask_training.presets import ALGAEMASK_LITE


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_boxes(*shape, size=(96, 160)):
    return (torch.rand(*shape, 2, 2) * torch.tensor(size[::-1])).sort(dim=-2).values.flatten(-2)


@pytest.mark.parametrize(("stride", "size"), [(1, (6, 9)), (2, (6, 10)), (2, (7, 9))])
def test_deformable_convolution_equals_torchvisions(stride, size):
    x, weight = torch.randn(2, 3, *size, requires_grad=True), torch.randn(4, 3, 3, 3)
    offsets = (2 * torch.randn(2, 18, *(math.ceil(side / stride) for side in size))).requires_grad_()
    ours, theirs = deform_conv(x, offsets, weight, stride), ops.deform_conv2d(x, offsets, weight, None, stride, 1)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(result.square().sum(), (x, offsets)) for result in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("samples", [1, 2])
def test_roi_align_equals_torchvisions_on_each_boxs_level(samples):
    strides = (8, 16, 32)
    maps = [torch.randn(2, 3, 96 // stride, 160 // stride) for stride in strides]
    boxes, choice = random_boxes(2, 12), torch.arange(24).reshape(2, 12) % 3
    boxes[0, :3], boxes[1, :3] = torch.tensor([0.0, 0, 160, 96]), 0  # the whole image, and padding
    each = [
        ops.roi_align(level, list(boxes), 14, 1 / stride, samples, True)
        for level, stride in zip(maps, strides, strict=True)
    ]
    expected = torch.stack(each)[choice.flatten(), torch.arange(24)]
    torch.testing.assert_close(roi_align(maps, strides, boxes, choice, 14, samples), expected, atol=1e-4, rtol=1e-4)


def test_box_nms_equals_torchvisions():
    boxes, classes = random_boxes(3, 80), torch.randint(2, (3, 80))
    for image_boxes, image_classes, alive in zip(boxes, classes, fcos.box_nms(boxes, classes, 0.3), strict=True):
        kept = ops.batched_nms(image_boxes, torch.linspace(1, 0, 80), image_classes, 0.3)
        assert alive.nonzero()[:, 0].tolist() == sorted(kept.tolist())
        assert len(kept) < 70


def test_levels_follow_equation_25():
    boxes = random_boxes(500)
    boxes[0] = torch.tensor([0.0, 0, 160, 96])
    levels = torch.ceil(5 - torch.log2(96 * 160 / ops.box_area(boxes))).clamp(3, 5)
    assert (roi_levels(boxes, (96, 160)) + 3).tolist() == levels.tolist()


def test_dual_attention_follows_equations_3_to_9():
    block, x = DualAttention(4, scaled=False), torch.randn(1, 4, 2, 3)
    block.alpha.data.fill_(0.7), block.beta.data.fill_(-0.4)
    b, c, d, f = (y[0].flatten(1) for y in (block.query(x), block.key(x), block.value(x), x))
    position = torch.stack([d @ (b[:, j] @ c).softmax(0) for j in range(6)], dim=1)
    channel = torch.stack([(f @ f[j]).softmax(0) @ f for j in range(4)])
    torch.testing.assert_close(block(x)[0].flatten(1), (0.7 * position + f) + (-0.4 * channel + f))


@pytest.mark.parametrize(
    ("block", "inputs", "residual"), [("osa", 8, False), ("osa-v3", 8, True), ("osa-v3", 6, False)]
)
def test_only_later_blocks_with_equal_channels_have_a_residual(block, inputs, residual):
    module, x = OsaBlock(inputs, Stage(block, 4, 8), False).eval(), torch.rand(1, inputs, 3, 3)
    torch.nn.init.zeros_(module.fuse[0].weight)
    assert torch.equal(module(x), x if residual else torch.zeros(1, 8, 3, 3))


@pytest.mark.parametrize("level", range(3))
def test_sepc_mixes_each_level_with_its_neighbours_only(level):
    levels = [torch.randn(2, 4, side, side, requires_grad=True) for side in (16, 8, 4)]
    gradients = torch.autograd.grad(Sepc(4, 4)(levels)[level].square().sum(), levels, allow_unused=True)
    assert [each is not None for each in gradients] == [abs(other - level) <= 1 for other in range(3)]


def labels_of(*boxes):
    masks = torch.zeros(len(boxes), 64, 128)
    for mask, (x0, y0, x1, y1) in zip(masks, boxes, strict=True):
        mask[y0 // 4 : y1 // 4, x0 // 4 : x1 // 4] = 1
    return Labels(torch.zeros(len(boxes), dtype=torch.int64), torch.tensor(boxes).float(), masks)


def places(config):
    strides = [8 * 2**level for level in range(len(config.level_limits) + 1)]
    return cell_places([torch.zeros(1, 1, 256 // stride, 512 // stride) for stride in strides], strides)[0]


def test_a_box_goes_to_central_cells_on_the_level_of_its_size():
    config, labels = AlgaeMaskConfig(), labels_of((8, 8, 48, 48), (112, 48, 432, 240))
    found = assign(labels, places(config), config)
    strides = places(config)[found.cells, 2]
    assert [strides[found.objects == index].tolist() for index in (0, 1)] == [[8] * 9, [32] * 9]
    assert torch.equal(found.boxes, labels.boxes[found.objects])
    assert found.centreness.max() == 1


@pytest.mark.parametrize("box", [(20, 124, 500, 132), (100, 60, 104, 64), (0, 0, 512, 256)])
def test_lite_finds_a_cell_for_a_streak_a_speck_and_a_whole_frame(box):
    assert assign(labels_of(box), places(ALGAEMASK_LITE), ALGAEMASK_LITE).centreness.max() > 0.3


def test_mask_iou_counts_what_lies_outside_the_box():
    half = loss.Proposals(torch.tensor([[32.0, 32, 96, 96]]), torch.tensor([0]))
    terms = loss.mask_losses(
        torch.full((1, 16, 16), 20.0), torch.tensor([0.9]), [half], [labels_of((32, 32, 160, 96))], False
    )
    assert (terms["mask"], terms["mask_iou"]) == pytest.approx((0, (0.9 - 0.5) ** 2), abs=1e-4)
